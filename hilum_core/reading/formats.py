"""What kind of file this is: by its first bytes, and failing that by its name."""

import re
import zlib
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path, PurePosixPath

from pydicom.datadict import dictionary_has_tag

from hilum_core.reading import faults

_HEAD_BYTES = 1024
_PICTURE = re.compile(rb"\x89PNG\r\n\x1a\n|\xff\xd8\xff|RIFF....WEBP", re.DOTALL)
_PICTURE_NAME = re.compile(r".*\.(png|jpe?g|webp|gif|bmp|tiff?|heic|avif|jp2|jxl)")
_SCAN_NAME = re.compile(r".*\.(dcm|dicom|dic|ima|nii|nii\.gz)|(i|im|img|image)?[_-]?\d[\d._-]*")
_VIEWER_NAME = re.compile(r".*\.(exe|dll|jar|html?)")
_ZIPPED_DOCUMENT_NAME = re.compile(r".*\.(jar|war|apk|docx|xlsx|pptx|odt|ods|odp|epub|xps)")
_DISC_INDEXES = ("dicomdir", "autorun.inf")


class Format(Enum):
    """The kinds of file that are told apart."""

    DICOM = auto()
    PICTURE = auto()
    NIFTI = auto()
    ZIP = auto()
    EMPTY = auto()
    OTHER = auto()


def sniff(path: Path) -> Format:
    """The format of an ordinary file. Pipes and devices, which may never end, are not opened."""
    with faults.failing_as(faults.UNREADABLE):
        if not path.is_file():
            raise faults.UNREADABLE.error()
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
    if not head:
        return Format.EMPTY
    if head[128:132] == b"DICM":
        return Format.DICOM
    if _PICTURE.match(head):
        return Format.PICTURE
    if head.startswith((b"PK\3\4", b"PK\5\6")):
        return Format.ZIP
    if _is_nifti(head):
        return Format.NIFTI
    return Format.DICOM if _is_bare_dicom(head) else Format.OTHER


def _is_nifti(head: bytes) -> bool:
    if head.startswith(b"\x1f\x8b"):
        with suppress(zlib.error):
            head = zlib.decompressobj(16 + zlib.MAX_WBITS).decompress(head, _HEAD_BYTES)
    return head[344:348] in (b"n+1\0", b"ni1\0") or head[4:8] in (b"n+2\0", b"ni2\0")


def _is_bare_dicom(head: bytes) -> bool:
    """Without a preamble, a data set begins with a known element of group 0002 or 0008."""
    if head.startswith(b"DICM"):
        return True
    if head[:2] not in (b"\2\0", b"\x08\0", b"\0\x08"):
        return False
    element = int.from_bytes(head[2:4], "little" if head[0] else "big")
    return element == 0 or dictionary_has_tag(max(head[:2]) << 16 | element)


def _base(name: str) -> str:
    return PurePosixPath(name).name.lower()


def is_litter(name: str) -> bool:
    """Whether an operating system leaves such files about, unasked."""
    return (
        _base(name).startswith(".")
        or _base(name) in ("thumbs.db", "desktop.ini")
        or "__MACOSX" in name.split("/")
    )


def is_named_like_a_picture(name: str) -> bool:
    """Whether the name is that of a picture, in a format that Hilum reads or not."""
    return bool(_PICTURE_NAME.fullmatch(_base(name)))


def is_named_like_an_image(name: str) -> bool:
    """Whether the name is that of a picture or of a scanner's file."""
    return is_named_like_a_picture(name) or bool(_SCAN_NAME.fullmatch(_base(name)))


def is_zipped_document(name: str) -> bool:
    """Whether the name is that of a program or document that is a zip only inside."""
    return bool(_ZIPPED_DOCUMENT_NAME.fullmatch(_base(name)))


def is_disc_index(name: str) -> bool:
    """Whether such a file marks the top folder of a patient's disc."""
    return _base(name) in _DISC_INDEXES


def is_viewer(name: str) -> bool:
    """Whether the name is that of a program or a web page."""
    return bool(_VIEWER_NAME.fullmatch(_base(name)))
