import numpy as np
import pytest
from pydicom import uid

from tests.dicom_factory import item, write_dicom
from tests.reading.samples import assert_shows, codes, film, read

FILM = film()
SHOWN = FILM / 4095
GAMMA = np.sqrt(np.arange(4096) / 4095)


def table(data, *, count=4096, first=0, bits=16):
    return [item(LUTDescriptor=[count, first, bits], LUTData=data)]


def words(curve, top=65535, order="<"):
    return np.rint(curve * top).astype(f"{order}u2")


def windowed(values, centre, width):
    return np.clip((values - (centre - 0.5)) / (width - 1) + 0.5, 0, 1)


def test_no_window_at_all_keeps_every_shade(dcm):
    radiograph = read(write_dicom(dcm, film(16)))
    np.testing.assert_array_equal(radiograph.pixels, film(16))


@pytest.mark.parametrize("shape", [None, "INVERSE"])
def test_monochrome1_is_inverted_once_after_the_window(dcm, shape):
    write_dicom(
        dcm,
        FILM,
        PhotometricInterpretation="MONOCHROME1",
        PresentationLUTShape=shape,
        WindowCenter=1500,
        WindowWidth=2800,
    )
    assert_shows(read(dcm), 1 - windowed(FILM, 1500, 2800))
    assert codes(read(dcm)) == []


def test_eight_bit_monochrome1_is_inverted(dcm):
    write_dicom(dcm, 255 - film(8), PhotometricInterpretation="MONOCHROME1")
    np.testing.assert_array_equal(read(dcm).pixels, film(8))


@pytest.mark.parametrize(
    ("photometric", "shape", "expected"),
    [("MONOCHROME1", "IDENTITY", 1 - SHOWN), ("MONOCHROME2", "INVERSE", SHOWN)],
)
def test_photometric_interpretation_outranks_presentation_shape(dcm, photometric, shape, expected):
    write_dicom(dcm, FILM, PhotometricInterpretation=photometric, PresentationLUTShape=shape)
    assert_shows(read(dcm), expected)
    [issue] = read(dcm).issues
    assert issue.code == "presentation_shape_ignored"
    assert (issue.severity, issue.source) == ("repaired", "a.dcm")


def test_first_of_several_windows_is_used(dcm):
    write_dicom(dcm, FILM, WindowCenter=[1500, 2000], WindowWidth=[2800, 4000])
    assert_shows(read(dcm), windowed(FILM, 1500, 2800))


def test_voi_table_outranks_several_windows(dcm):
    write_dicom(
        dcm,
        FILM,
        VOILUTSequence=table(words(GAMMA).tolist()),
        WindowCenter=[1500, 2000],
        WindowWidth=[2800, 4000],
    )
    assert_shows(read(dcm), GAMMA[FILM])


def test_sigmoid_window(dcm):
    write_dicom(dcm, FILM, WindowCenter=1500, WindowWidth=2000, VOILUTFunction="SIGMOID")
    assert_shows(read(dcm), 1 / (1 + np.exp(-4 * (FILM - 1500.0) / 2000)))


def test_exact_linear_window_on_fractional_values(dcm):
    tags = {"WindowCenter": 0.5, "WindowWidth": 1, "VOILUTFunction": "LINEAR_EXACT"}
    assert_shows(read(write_dicom(dcm, FILM, RescaleSlope="0.0002", **tags)), FILM * 0.0002)


@pytest.mark.parametrize(
    "syntax", [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, uid.ExplicitVRBigEndian]
)
def test_voi_table_stored_as_bytes(dcm, syntax):
    data = words(GAMMA, order="<" if syntax.is_little_endian else ">").tobytes()
    write_dicom(dcm, FILM, syntax=syntax, VOILUTSequence=table(data))
    assert_shows(read(dcm), GAMMA[FILM])


@pytest.mark.parametrize("declared_bits", [8, 16])
def test_voi_table_of_one_byte_an_entry(dcm, declared_bits):
    data = words(GAMMA, 255).astype(np.uint8).tobytes()
    write_dicom(dcm, FILM, VOILUTSequence=table(data, bits=declared_bits))
    assert_shows(read(dcm), GAMMA[FILM], 0.003)


def test_voi_table_narrower_than_declared(dcm):
    write_dicom(dcm, FILM, VOILUTSequence=table(words(GAMMA, 1023).tobytes(), bits=16))
    assert_shows(read(dcm), GAMMA[FILM], 0.001)


def test_voi_table_shorter_than_declared(dcm):
    write_dicom(dcm, FILM, VOILUTSequence=table(words(GAMMA).tobytes(), count=0))
    assert_shows(read(dcm), GAMMA[FILM])


def test_voi_table_that_starts_below_zero(dcm):
    signed = FILM.astype(np.int16) - 2048
    write_dicom(dcm, signed, VOILUTSequence=table(words(GAMMA).tobytes(), first=65536 - 2048))
    assert_shows(read(dcm), GAMMA[FILM])


def test_modality_lut_sequence_comes_before_the_window(dcm):
    entries = words(GAMMA, 20_000)
    write_dicom(
        dcm,
        FILM,
        ModalityLUTSequence=table(entries.tobytes()),
        WindowCenter=12_000,
        WindowWidth=16_000,
    )
    assert_shows(read(dcm), windowed(entries[FILM], 12_000, 16_000))


@pytest.mark.parametrize("window", [{}, {"WindowCenter": 2048, "WindowWidth": 4096}])
def test_negative_rescale_slope(dcm, window):
    write_dicom(dcm, 4095 - FILM, RescaleSlope=-1, RescaleIntercept=4095, **window)
    assert_shows(read(dcm), SHOWN)


@pytest.mark.parametrize(
    "tags",
    [
        {"WindowCenter": 0, "WindowWidth": 0},
        {"WindowCenter": 2000, "WindowWidth": -100},
        {"WindowCenter": 2000},
        {"WindowCenter": 128, "WindowWidth": 256},
        {"WindowCenter": 1500, "WindowWidth": 2},
        {"WindowCenter": 50_000, "WindowWidth": 1000},
        {"WindowCenter": 2000, "WindowWidth": 1e9},
        {"WindowCenter": "nan", "WindowWidth": "inf"},
        {"WindowCenter": 9000, "WindowWidth": 10, "VOILUTFunction": "SIGMOID"},
        {"VOILUTSequence": table(bytes(8192))},
        {"VOILUTSequence": table(None)},
    ],
)
def test_absurd_window_is_ignored_and_listed(dcm, tags):
    radiograph = read(write_dicom(dcm, FILM, **tags))
    assert_shows(radiograph, SHOWN)
    assert codes(radiograph) == ["window_ignored"]


def test_broken_voi_table_gives_way_to_the_window(dcm):
    write_dicom(dcm, FILM, VOILUTSequence=table(None), WindowCenter=1500, WindowWidth=2800)
    assert_shows(read(dcm), windowed(FILM, 1500, 2800))


def test_wide_collimation_border_does_not_discredit_the_window(dcm):
    bordered = np.pad(FILM, 50)
    write_dicom(dcm, bordered, WindowCenter=1600, WindowWidth=2800)
    assert_shows(read(dcm), windowed(bordered, 1600, 2800))


@pytest.mark.parametrize(
    "tags",
    [{"RescaleSlope": 0}, {"RescaleSlope": "1e308"}, {"ModalityLUTSequence": table(bytes(8192))}],
)
def test_broken_modality_lut_is_ignored_and_listed(dcm, tags):
    radiograph = read(write_dicom(dcm, FILM, **tags))
    assert_shows(radiograph, SHOWN)
    assert codes(radiograph) == ["modality_lut_ignored"]


def test_blank_image_is_read_and_left_to_quality_control(dcm):
    write_dicom(dcm, np.full((8, 6), 700, np.uint16), WindowCenter=2048, WindowWidth=4096)
    assert np.ptp(read(dcm).pixels) == 0
