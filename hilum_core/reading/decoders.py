"""A pydicom decoder plug-in that reads the JPEG family with imagecodecs."""

from functools import cache, partial

import imagecodecs
from pydicom import uid
from pydicom.pixels.decoders.base import Decoder, DecodeRunner

from hilum_core.errors import InputError
from hilum_core.reading.codestream import decode_whole_jpeg

_FAMILIES = (uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLSLossless, uid.JPEG2000)


@cache
def decoder_for(family: uid.UID) -> Decoder:
    """A decoder of Hilum's own, so that pydicom's shared ones stay as they are."""
    decoder = Decoder(family)
    decoder.add_plugin("imagecodecs", (__name__, decode_frame.__name__))
    return decoder


def is_available(syntax: str) -> bool:
    """Tell pydicom which syntaxes the plug-in reads."""
    return syntax in _FAMILIES


def decode_frame(frame: bytes, runner: DecodeRunner) -> bytes:
    """Decode to interleaved samples, and leave colour conversion to pydicom."""
    if runner.transfer_syntax == uid.JPEG2000:
        return imagecodecs.jpeg2k_decode(frame, planar=False).tobytes()
    if runner.transfer_syntax == uid.JPEGLSLossless:
        return imagecodecs.jpegls_decode(frame).tobytes()
    as_stored = "RGB" if runner.samples_per_pixel == 3 else None
    decode = partial(imagecodecs.jpeg8_decode, colorspace=as_stored, outcolorspace=as_stored)
    try:
        return decode_whole_jpeg(frame, decode, precision=runner.bits_stored).tobytes()
    except InputError as error:
        # pydicom replaces a plug-in's exception with one of its own.
        runner.get_option("refusals").append(error)
        raise
