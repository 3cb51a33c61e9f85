"""Fingerprints of content, blind to names, order and wrapping."""

import hashlib
from contextlib import suppress

from hilum_core.errors import InputError
from hilum_core.reading import faults
from hilum_core.reading.dicom_file import read_meta
from hilum_core.reading.formats import Format, sniff
from hilum_core.reading.silence import silenced
from hilum_core.study import Source, Study


def study_digest(study: Study) -> str:
    """The SHA-256, in hex, of a study's instances; of its sources, if it has none."""
    sources = [instance.source for instance in study.instances] or study.sources
    with silenced():
        fingerprints = sorted({fingerprint(source) for source in sources})
    # A study that was refused must not be taken for the same files once they are accepted.
    kind = b"instances" if study.instances else b"sources"
    return hashlib.sha256(kind + b"".join(fingerprints)).hexdigest()


def fingerprint(source: Source) -> bytes:
    """A hash of the content, or of the name if the content cannot be had.

    DICOM's preamble and file meta are left out: each system that stores a file writes its own.
    """
    with suppress(InputError), faults.failing_as(faults.UNREADABLE):
        is_dicom = sniff(source.path) is Format.DICOM
        with source.path.open("rb") as file:
            if is_dicom:
                read_meta(file)
            return hashlib.file_digest(file, "sha256").digest()
    return hashlib.sha256(b"name" + source.name.encode(errors="replace")).digest()
