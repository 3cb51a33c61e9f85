"""From a map to one number."""

from torch import Tensor

_TYPICAL_LOG_SHARE = -2.5


def soft_peak(logits: Tensor) -> Tensor:
    """A smooth maximum over each map's cells: one small lesion is enough to raise it."""
    cells = logits.flatten(2).float()
    return (cells.softmax(dim=2) * cells).sum(dim=2)


def burden(logits: Tensor) -> Tensor:
    """The logarithm of each map's mean odds, which grows with both extent and certainty.

    With a few thousand films, dense layers on pooled features learn each film's class by heart.
    A map held to readers' boxes does not, so the served opacity logit comes from the map alone.
    """
    odds = logits.flatten(2).float().clamp(max=30).exp()
    return (odds.mean(dim=2) + 1e-9).log() - _TYPICAL_LOG_SHARE
