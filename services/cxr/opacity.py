"""Measures of an opacity map within the lungs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from hilum_core.anatomy import Anatomy, Organ
from hilum_core.arrays import Floats, Mask
from hilum_core.film import Film, resize
from hilum_core.report import Opacity

MAP_PX = 128

Side = Literal["right", "left"]
_LUNGS: dict[Side, Organ] = {"right": Organ.RIGHT_LUNG, "left": Organ.LEFT_LUNG}
_ZONES = ("upper", "middle", "lower")


def on_map(mask: Mask) -> Mask:
    """A mask at the map's size."""
    return np.asarray(resize(mask * np.uint8(255), MAP_PX) > 127)


def peak(heat: Floats) -> tuple[int, int]:
    """The row and column of the map's highest point."""
    return divmod(int(heat.argmax()), MAP_PX)


def measure(heat: Floats, anatomy: Anatomy, film: Film, *, threshold: float) -> Opacity:
    """The share of each lung, and each third of its height, where the map reaches `threshold`."""
    covered = heat >= threshold
    lungs = {side: on_map(anatomy.mask(organ)) for side, organ in _LUNGS.items()}
    row, column = peak(heat)
    return Opacity(
        lungs_percent={side: _percent(covered[lung]) for side, lung in lungs.items()},
        zones_percent={
            f"{side}_{name}": _percent(covered[zone])
            for side, lung in lungs.items()
            for name, zone in zip(_ZONES, _zones(lung), strict=True)
        },
        peak_xy=film.source_xy((row + 0.5) / MAP_PX, (column + 0.5) / MAP_PX),
        validated=False,
    )


def _zones(lung: Mask) -> Iterator[Mask]:
    for rows in np.array_split(np.flatnonzero(lung.any(axis=1)), len(_ZONES)):
        zone = np.zeros_like(lung)
        zone[rows] = lung[rows]
        yield zone


def _percent(covered: Mask) -> float:
    return round(100 * int(covered.sum()) / max(covered.size, 1), 1)


@dataclass(frozen=True)
class Pattern:
    """How the opacity map is spread over the lungs. Its values elsewhere play no part."""

    bilateral: float
    """The less affected lung over the more affected."""
    peripheral: float
    """The opacity's centre, from a lung's inner edge (0) to its outer (1), less the lung's own."""
    basal: float
    """Likewise from the apex (0) to the base (1)."""
    extent: float
    """The logarithm of the map's mean."""
    density: float
    """The logarithm of the map's highest value."""

    @classmethod
    def of(cls, heat: Floats, anatomy: Anatomy) -> Self:
        """Describe a film in which both lungs were found."""
        right, left = (on_map(anatomy.mask(organ)) for organ in _LUNGS.values())
        # Mirrored, the right lung's outer edge lies at high columns, as the left's does.
        lungs = ((heat[:, ::-1], right[:, ::-1]), (heat, left))
        each = [side[lung] + 1e-6 for side, lung in lungs]
        weights = np.concatenate(each)
        across = np.concatenate([_across(lung) for _, lung in lungs])
        down = np.concatenate([_down(lung) for _, lung in lungs])
        lesser, greater = sorted(float(values.mean()) for values in each)
        return cls(
            bilateral=lesser / greater,
            peripheral=float(np.average(across, weights=weights) - across.mean()),
            basal=float(np.average(down, weights=weights) - down.mean()),
            extent=float(np.log(weights.mean())),
            density=float(np.log(weights.max())),
        )


def _across(lung: Mask) -> NDArray[np.float64]:
    return np.asarray((lung.cumsum(axis=1) / lung.sum(axis=1, keepdims=True).clip(1))[lung])


def _down(lung: Mask) -> NDArray[np.float64]:
    rows = np.nonzero(lung)[0]
    return np.asarray((rows - rows.min()) / max(np.ptp(rows), 1))
