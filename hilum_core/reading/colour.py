"""Grey from colour: for films that were stored or scanned as RGB, but not for photographs."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from hilum_core.reading import faults

_SAMPLES_A_SIDE = 96
_BRIGHTNESS_BANDS = 16
_OFF_TINT_LEVELS = 14
"""Of 255: how far a pixel's colour may lie from the tint of the pixels as bright as it."""
_MOST_OFF_TINT_SHARE = 0.12
_VIVID_LEVELS = 128
"""Of 255, between a pixel's strongest and weakest channel: more than a film's tint."""
_MOST_VIVID_SHARE = 0.3


def greyed(rgb: NDArray[Any]) -> NDArray[Any]:
    """The luminance of an 8 or 16-bit RGB image. Raises `InputError` if it is truly colourful."""
    if _is_colourful(rgb):
        raise faults.COLOURFUL.error()
    return cv2.cvtColor(np.ascontiguousarray(rgb), cv2.COLOR_RGB2GRAY)


def _is_colourful(rgb: NDArray[Any]) -> bool:
    """On a tinted film, colour follows from brightness. In a photograph it does not."""
    rows, columns = (max(1, side // _SAMPLES_A_SIDE) for side in rgb.shape[:2])
    sample = rgb[::rows, ::columns].reshape(-1, 3).astype(np.float32)
    sample *= 255 / max(float(sample.max()), 255)
    brightness = sample.mean(axis=1)
    chroma = sample - brightness[:, None]
    bands = (brightness * _BRIGHTNESS_BANDS / 256).astype(int)
    for band in np.unique(bands):
        chroma[bands == band] -= np.median(chroma[bands == band], axis=0)
    off_tint = np.ptp(chroma, axis=1) > _OFF_TINT_LEVELS
    vivid = np.ptp(sample, axis=1) > _VIVID_LEVELS
    return bool(off_tint.mean() > _MOST_OFF_TINT_SHARE or vivid.mean() > _MOST_VIVID_SHARE)
