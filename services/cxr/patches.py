"""Where CovIx's patches lie, and how they reach the network."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from pydantic import BaseModel

from hilum_core.arrays import Floats, Mask

# InceptionV3's last features: one cell for each 32 px, the first centred on pixel 37.
_STRIDE_PX, _FIRST_CENTRE_PX = 32, 37

# Roberts' R2 sequence: any run of it covers the unit square evenly, with no random seed.
_PLASTIC_NUMBER = 1.324717957244746
_EVEN_POINTS = (0.5 + np.arange(20_000)[:, None] * _PLASTIC_NUMBER ** np.array([-1.0, -2.0])) % 1


class Patches(BaseModel, frozen=True):
    """The patch member's settings."""

    count: int
    size_px: int
    film_px: int
    dense: bool
    """Pool each patch's window from one pass over the film, in place of a pass for each crop."""

    def centres(self, lungs: Mask) -> NDArray[np.float64]:
        """Points spread evenly over the lungs, as [row, column] from 0 to 1."""
        rows, columns = (_EVEN_POINTS * lungs.shape).astype(int).T
        inside = _EVEN_POINTS[lungs[rows, columns]]
        return np.resize(inside if len(inside) else _EVEN_POINTS, (self.count, 2))

    def inputs(self, film: Floats, lungs: Mask) -> tuple[Floats, Floats]:
        """Images for the trunk, and weights [image, patch, cell] that pool its features.

        `film` is standardised, shaped [1, 1, film_px, film_px].
        """
        corners = self.centres(lungs) * self.film_px - self.size_px / 2
        corners = corners.clip(0, self.film_px - self.size_px).astype(int)
        if self.dense:
            rows, columns = (self._overlaps(starts) for starts in corners.T)
            return film, (rows[:, :, None] * columns[:, None, :]).reshape(1, self.count, -1)
        crops = sliding_window_view(film[0, 0], (self.size_px, self.size_px))[*corners.T]
        cells = _cells(self.size_px) ** 2
        return crops[:, None], np.full((self.count, 1, cells), 1 / cells, np.float32)

    def _overlaps(self, starts: NDArray[np.int_]) -> Floats:
        """Along one axis, the share of each window that falls on each cell."""
        edges = _FIRST_CENTRE_PX + _STRIDE_PX * (np.arange(_cells(self.film_px) + 1) - 0.5)
        edges[[0, -1]] = 0, self.film_px
        inside = edges.clip(starts[:, None], starts[:, None] + self.size_px)
        return (np.diff(inside) / self.size_px).astype(np.float32)


def _cells(size_px: int) -> int:
    return (size_px - 2 * _FIRST_CENTRE_PX - 1) // _STRIDE_PX + 1
