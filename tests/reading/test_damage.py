import logging
import random
import threading
import traceback
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydicom import uid

from hilum_core.errors import InputError
from hilum_core.limits import Limits
from hilum_core.reading import study_digest
from hilum_core.reading.silence import silenced
from tests.dicom_factory import item, write_dicom
from tests.reading.samples import film, read, studies_of, write_picture, write_zip

SYNTAXES = [
    uid.ImplicitVRLittleEndian,
    uid.ExplicitVRBigEndian,
    uid.DeflatedExplicitVRLittleEndian,
    uid.RLELossless,
    uid.JPEGExtended12Bit,
    uid.JPEGLosslessSV1,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
    uid.HTJ2KLossless,
]


def damaged(data, dice):
    if dice.random() < 0.25:
        return data[: dice.randrange(len(data))]
    data = bytearray(data)
    for _ in range(dice.randint(1, 6)):
        data[dice.randrange(len(data))] = dice.choice([0, 255, dice.randrange(256)])
    return data


def test_damaged_bytes_only_ever_give_an_input_error(tmp_path):
    tags = dict.fromkeys(("SOPInstanceUID", "SeriesInstanceUID", "StudyInstanceUID"), "1.2")
    tags["VOILUTSequence"] = [item(LUTDescriptor=[4, 0, 16], LUTData=[0, 1, 2, 3])]
    paths = [write_dicom(tmp_path / s, film(12, (24, 20)), syntax=s, **tags) for s in SYNTAXES]
    paths += [write_picture(tmp_path / f"a.{x}", film(8, (24, 20))) for x in ("png", "jpg", "webp")]
    paths.append(write_zip(tmp_path / "a.zip", {"a": paths[0]}))
    limits = Limits(frame_megapixels=1, unzipped_mb=1)
    dice, outcomes = random.Random(0), Counter()
    for path in paths:
        whole = path.read_bytes()
        for _ in range(30):
            path.write_bytes(damaged(whole, dice))
            try:
                for study in studies_of(path, limits=limits):
                    assert study.identity.model_dump_json()
                    assert study_digest(study)
                    assert study.instances or "rejected" in {i.severity for i in study.issues}
                outcomes[read(path, limits).pixels.ndim] += 1
            except InputError as error:
                outcomes[error.code] += 1
    assert outcomes.keys() >= {2, "truncated_file", "undecodable_pixels"}


def test_tag_values_reach_no_log_warning_or_exception(dcm, caplog):
    value = "SECRET"
    write_dicom(dcm, film(), StudyInstanceUID=value, SOPInstanceUID=value, PatientID=value * 20)
    dcm.write_bytes(dcm.read_bytes().replace(b"DS\x0a\x000.15\\0.15", b"DS\x0a\x00SECRET\\15"))
    colour = film(8)[..., None].repeat(3, axis=2)
    broken = write_dicom(dcm.with_name("b.dcm"), colour, PhotometricInterpretation=value)
    with caplog.at_level(logging.DEBUG), warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda path: (studies_of(path), read(path)), [dcm] * 8))
        with pytest.raises(InputError) as caught:
            read(broken)
    assert warned == []
    assert value not in caplog.text + "".join(traceback.format_exception(caught.value))


def test_other_threads_keep_their_warnings_and_logs_while_one_reads(caplog):
    reading, done = threading.Event(), threading.Event()

    def hold():
        with silenced():
            reading.set()
            done.wait(10)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(hold)
        reading.wait(10)
        logging.getLogger("pydicom").warning("heard")
        with pytest.raises(UserWarning):
            warnings.warn("heard", stacklevel=1)
        done.set()
    assert "heard" in caplog.text
