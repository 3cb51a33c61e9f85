import imagecodecs
import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from hilum_core.limits import Limits
from tests.dicom_factory import write_dicom
from tests.reading.samples import (
    assert_shows,
    film,
    read,
    refusal,
    rgb,
    write_bytes,
    write_picture,
)

SHOWN = film(8) / 255


def photograph():
    """Sky, grass and brick, in muted colours under uneven light."""
    colours = np.repeat([[130, 160, 200], [120, 170, 110], [190, 140, 120]], 32, axis=0)
    return (colours[:, None] * np.linspace(0.5, 1.2, 80)[:, None]).astype(np.uint8)


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA", "P"])
def test_eight_bit_png(tmp_path, mode):
    Image.fromarray(film(8)).convert(mode).save(tmp_path / "a.png")
    assert_shows(read(tmp_path / "a.png"), SHOWN)


@pytest.mark.parametrize(("colours", "alpha"), [(1, 0), (1, 1), (3, 0), (3, 1)])
def test_sixteen_bit_png_keeps_its_precision(tmp_path, colours, alpha):
    pixels = np.dstack([film()] * colours + [np.full_like(film(), 65535)] * alpha)
    path = write_bytes(tmp_path / "a.png", imagecodecs.png_encode(pixels))
    np.testing.assert_array_equal(read(path).pixels, film())


def test_transparent_pixels_are_black(tmp_path):
    alpha = np.full_like(film(8), 255)
    alpha[:40] = 0
    path = write_picture(tmp_path / "a.png", np.dstack([rgb(film(8)), alpha]))
    assert_shows(read(path), SHOWN * (alpha > 0))


@pytest.mark.parametrize("name", ["a.jpg", "a.webp"])
@pytest.mark.parametrize("pixels", [film(8), rgb(film(8))], ids=["grey", "rgb"])
def test_lossy_picture(tmp_path, name, pixels):
    assert_shows(read(write_picture(tmp_path / name, pixels, quality=98)), SHOWN, 0.03)


def test_format_is_told_by_content_not_by_name(dcm):
    assert_shows(read(write_picture(dcm, film(8), format="PNG")), SHOWN)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied(tmp_path, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    path = write_picture(tmp_path / "a.jpg", film(8), exif=exif)
    with Image.open(path) as image:
        np.testing.assert_array_equal(read(path).pixels, ImageOps.exif_transpose(image))


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.webp"])
@pytest.mark.parametrize("kept", [0.2, 0.95])
def test_truncated_picture_is_an_error(tmp_path, name, kept):
    data = write_picture(tmp_path / name).read_bytes()
    assert refusal(write_bytes(tmp_path / name, data[: int(len(data) * kept)])) == "truncated_file"


def test_truncated_jpeg_that_was_given_an_end_marker_is_an_error(tmp_path):
    data = write_picture(tmp_path / "a.jpg").read_bytes()
    path = write_bytes(tmp_path / "a.jpg", data[: len(data) // 2] + b"\xff\xd9")
    assert refusal(path) == "truncated_file"


@pytest.mark.parametrize("name", ["a.png", "a.webp"])
def test_animation_is_refused(tmp_path, name):
    second = Image.fromarray(255 - film(8))
    path = write_picture(tmp_path / name, film(8), save_all=True, append_images=[second])
    assert refusal(path) == "multi_frame"


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.webp"])
def test_picture_past_the_limit_is_refused(tmp_path, name):
    path = write_picture(tmp_path / name, np.zeros((1100, 1000), np.uint8))
    assert refusal(path, Limits(frame_megapixels=1)) == "too_large"


def test_photograph_is_not_a_radiograph(tmp_path, dcm):
    assert refusal(write_picture(tmp_path / "a.png", photograph())) == "not_a_radiograph"
    assert refusal(write_dicom(dcm, photograph())) == "not_a_radiograph"


@pytest.mark.parametrize("gammas", [(1.6, 1.1, 0.7), (0.8, 1.0, 1.4)], ids=["blue", "sepia"])
def test_tinted_scan_of_a_film_passes(tmp_path, gammas):
    tinted = (rgb(SHOWN) ** np.array(gammas) * 255).astype(np.uint8)
    assert_shows(read(write_picture(tmp_path / "a.jpg", tinted)), SHOWN, 0.08)


def test_film_with_small_coloured_arrows_passes(tmp_path):
    marked = rgb(film(8))
    marked[10:14, 5:40], marked[60:90, 20:24] = (255, 0, 0), (255, 255, 0)
    pixels = read(write_picture(tmp_path / "a.png", marked)).pixels
    np.testing.assert_array_equal(pixels[20:60], film(8)[20:60])
