"""From a map to one number."""

from torch import Tensor


def soft_peak(logits: Tensor) -> Tensor:
    """A smooth maximum over each map's cells: one small lesion is enough to raise it."""
    cells = logits.flatten(2).float()
    return (cells.softmax(dim=2) * cells).sum(dim=2)
