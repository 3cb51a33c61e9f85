"""Lungs and heart on a film's upright square."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from hilum_core.arrays import Mask


class Organ(IntEnum):
    """Values in a label map; 0 is anything else. Sides are the patient's."""

    RIGHT_LUNG = 1
    LEFT_LUNG = 2
    HEART = 3


@dataclass(frozen=True)
class Anatomy:
    """A label map. The lungs stop at the heart and at the diaphragm."""

    labels: NDArray[np.uint8]

    def mask(self, organ: Organ) -> Mask:
        """Where one organ lies."""
        return np.asarray(self.labels == int(organ))

    @property
    def lungs(self) -> Mask:
        """Where either lung lies."""
        return self.mask(Organ.RIGHT_LUNG) | self.mask(Organ.LEFT_LUNG)

    @property
    def both_lungs_found(self) -> bool:
        """False after a pneumonectomy or a white-out, when measures of the lungs would mislead."""
        smaller, larger = sorted(
            np.count_nonzero(self.mask(lung)) for lung in (Organ.RIGHT_LUNG, Organ.LEFT_LUNG)
        )
        return bool(smaller > 0.25 * larger)
