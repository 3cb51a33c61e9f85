"""An asymmetric synthetic film, and short ways to call the reading layer."""

import zipfile

import numpy as np
import pytest
from PIL import Image

from hilum_core.errors import InputError
from hilum_core.limits import Limits
from hilum_core.reading import gather, group_studies, read_radiograph
from hilum_core.study import Instance, Source

LIMITS = Limits()


def film(bits=12, shape=(96, 80)):
    """A slope with a bright spot off its centre: no turn, mirror or negative gives it back."""
    y, x = np.mgrid[: shape[0], : shape[1]] / np.reshape(shape, (2, 1, 1))
    image = 0.5 * y + 0.2 * x + np.exp(-((y - 0.25) ** 2 + (x - 0.7) ** 2) / 0.01)
    scaled = np.rint((image - image.min()) / np.ptp(image) * (2**bits - 1))
    return scaled.astype(np.uint8 if bits <= 8 else np.uint16)


def rgb(grey):
    return np.dstack([grey] * 3)


def read(path, limits=LIMITS):
    return read_radiograph(Instance(Source(path.name, path)), limits=limits)


def refusal(path, limits=LIMITS):
    with pytest.raises(InputError) as caught:
        read(path, limits)
    return caught.value.code


def unit(pixels):
    return pixels / np.iinfo(pixels.dtype).max


def assert_shows(radiograph, expected, tolerance=1e-4):
    """`expected` runs from 0, black, to 1, white."""
    assert radiograph.pixels.flags.c_contiguous
    assert radiograph.pixels.dtype in (np.uint8, np.uint16)
    np.testing.assert_allclose(unit(radiograph.pixels), expected, rtol=0, atol=tolerance)


def codes(holder):
    return [issue.code for issue in holder.issues]


def write_picture(path, pixels=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(film(8, (300, 250)) if pixels is None else pixels).save(path, **options)
    return path


def write_bytes(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def write_zip(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content if isinstance(content, bytes) else content.read_bytes())
    return path


def without_file_meta(path):
    data = path.read_bytes()
    return data[144 + int.from_bytes(data[140:144], "little") :]


def gathered(*paths, limits=LIMITS):
    sources = [Source(path.name, path) for path in paths]
    return gather(sources, scratch=paths[0].parent / "scratch", limits=limits)


def studies_of(*paths, limits=LIMITS):
    """Also checks that every file lands in exactly one study."""
    sources = gathered(*paths, limits=limits)
    studies = group_studies(sources, limits=limits)
    housed = [source.name for study in studies for source in study.sources]
    assert sorted(housed) == sorted(source.name for source in sources)
    return studies
