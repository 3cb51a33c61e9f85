import numpy as np
import pytest

from hilum_core.film import Film, standardise


@pytest.fixture
def pixels():
    """Textured, and unlike itself under any turn."""
    rows, columns = np.mgrid[:300, :200]
    waves = 900 * np.sin(rows / 11) * np.cos(columns / 7) + 1500 * np.sin((rows + columns) / 23)
    return (5000 + 9 * rows + 4 * columns + waves).astype(np.uint16)


@pytest.mark.parametrize("shade", [0, 6000, 65535])
def test_border_of_any_shade_is_trimmed_to_the_pixel(pixels, shade):
    film = Film.from_pixels(np.pad(pixels, ((40, 7), (0, 90)), constant_values=shade))
    assert (film.rows, film.columns) == (slice(40, 340), slice(0, 200))


@pytest.mark.parametrize(("shade", "noise"), [(0, 300), (2000, 300), (60000, 2000)])
def test_noisy_border_is_trimmed_too(pixels, shade, noise):
    bordered = np.random.default_rng(0).normal(shade, noise, (500, 400)).clip(0, 65535)
    bordered[90:390, 120:320] = pixels
    film = Film.from_pixels(bordered.astype(np.uint16))
    assert (film.rows, film.columns) == (slice(90, 390), slice(120, 320))


def test_side_marker_in_the_border_does_not_stop_the_trim(pixels):
    bordered = np.pad(pixels, 100)
    bordered[30:40, 30:40] = 65535
    assert Film.from_pixels(bordered).rows == slice(100, 400)


def test_white_frame_around_a_black_border_goes_too(pixels):
    film = Film.from_pixels(np.pad(np.pad(pixels, 50), 20, constant_values=65535))
    assert (film.rows, film.columns) == (slice(70, 370), slice(70, 270))


def test_blank_image_keeps_its_size_and_gives_finite_input():
    film = Film.from_pixels(np.full((300, 200), 7, np.uint8))
    assert film.aspect == 1.5
    assert not standardise(film.equalised(64), 32).any()


def test_tone_curve_leaves_the_input_alone(pixels):
    curved = (65535 * (pixels / pixels.max()) ** 2.2).astype(np.uint16)
    plain, other = (Film.from_pixels(p).equalised(128).astype(int) for p in (pixels, curved))
    assert np.abs(plain - other).max() <= 3


@pytest.mark.parametrize("turns", range(4))
def test_corrected_film_matches_its_clean_twin(pixels, turns):
    askew = Film.from_pixels(np.rot90(~pixels, -turns).copy())
    corrected = askew.corrected(quarter_turns=turns, negative=True)
    assert corrected.aspect == pytest.approx(1.5)
    np.testing.assert_allclose(
        corrected.square(100), Film.from_pixels(pixels).square(100), atol=1e-3
    )


@pytest.mark.parametrize("turns", range(4))
def test_labels_and_points_map_back_onto_the_source(pixels, turns):
    source = np.pad(pixels, 30)
    film = Film.from_pixels(source).corrected(quarter_turns=turns, negative=False)
    drawn = np.zeros(source.shape, np.uint8)
    drawn[60:90, 150:190] = 1
    square = film.from_source(drawn, 100)
    np.testing.assert_array_equal(film.to_source(square), drawn)
    x, y = film.source_xy(*(np.argwhere(square).mean(axis=0) + 0.5) / 100)
    assert (x, y) == pytest.approx((170, 75), abs=1)


def test_tall_pixels_count_in_the_aspect(pixels):
    assert Film.from_pixels(pixels[::2], pixel_aspect=2).aspect == 1.5


def test_input_has_mean_zero_and_deviation_one(pixels):
    image = standardise(Film.from_pixels(pixels).equalised(128), 224)
    assert image.shape == (1, 224, 224)
    assert (image.mean(), image.std()) == pytest.approx((0, 1), abs=1e-4)
