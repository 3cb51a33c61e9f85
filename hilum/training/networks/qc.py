"""CovIx's body-part and projection classifiers, and a distance from the training films."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from hilum.training.networks.inception import MID_CHANNELS, TOP_CHANNELS, Trunk

QC_OUTPUTS = ("kind", "turns", "traits", "distance")
_COMPONENTS = 96


def pooled(mid: Tensor, top: Tensor) -> Tensor:
    """A trunk's features, averaged; then top less bottom, and left less right, for orientation."""
    half = mid.shape[2] // 2
    rows, columns = mid.mean(dim=3), mid.mean(dim=2)
    tilts = [
        line[..., :half].mean(dim=2) - line[..., -half:].mean(dim=2) for line in (rows, columns)
    ]
    return torch.cat([rows.mean(dim=2), top.mean((2, 3)), *tilts], dim=1).float()


class Distance(nn.Module):
    """Mahalanobis distance under probabilistic PCA: a few components, and even noise elsewhere."""

    centre: Tensor
    spread: Tensor
    components: Tensor
    precisions: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(MID_CHANNELS))
        self.register_buffer("spread", torch.ones(MID_CHANNELS))
        self.register_buffer("components", torch.zeros(MID_CHANNELS, _COMPONENTS))
        self.register_buffer("precisions", torch.ones(_COMPONENTS + 1))

    def fit(self, features: Tensor) -> None:
        """Learn the spread of upright frontal films."""
        self.centre, spread = features.mean(dim=0), features.std(dim=0)
        self.spread = spread + 0.1 * spread.mean()  # A channel that is nearly dead says little.
        variances, vectors = torch.linalg.eigh(((features - self.centre) / self.spread).T.cov())
        self.components = vectors[:, -_COMPONENTS:]
        kept = torch.cat([variances[-_COMPONENTS:], variances[:-_COMPONENTS].mean()[None]])
        self.precisions = 1 / kept.clamp(min=1e-3)

    def forward(self, features: Tensor) -> Tensor:
        """Near 1 for a typical film."""
        scaled = (features - self.centre) / self.spread
        along = (scaled @ self.components) ** 2
        rest = (scaled**2).sum(dim=1, keepdim=True) - along.sum(dim=1, keepdim=True)
        return (
            (torch.cat([along, rest], dim=1) * self.precisions).sum(dim=1) / MID_CHANNELS
        ).sqrt()


def _classifier(width: int, outputs: int) -> nn.Sequential:
    inputs = 3 * MID_CHANNELS + TOP_CHANNELS
    return nn.Sequential(
        nn.BatchNorm1d(inputs, eps=1e-3),
        nn.Dropout(0.2),
        nn.Linear(inputs, width),
        nn.ReLU(),
        nn.Linear(width, outputs),
    )


class QcNetwork(nn.Module):
    """With a trunk for each classifier it takes an image; with none, a shared trunk's features."""

    def __init__(self, trunks: Sequence[Trunk] = ()) -> None:
        super().__init__()
        self.trunks = nn.ModuleList(trunks)
        self.body_part = _classifier(192, 3 + 4 + 3)
        self.projection = _classifier(64, 1)
        self.distance = Distance()

    def features(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        """Pooled features for the body-part classifier, and for the projection classifier."""
        if self.trunks:
            return tuple(pooled(*trunk(*inputs)) for trunk in self.trunks)
        return (pooled(*inputs),) * 2

    def judge(self, body_part: Tensor, projection: Tensor) -> tuple[Tensor, ...]:
        """`QC_OUTPUTS`, in order."""
        kind, turns, traits = self.body_part(body_part).split((3, 4, 3), dim=1)
        traits = torch.cat([self.projection(projection), traits], dim=1)
        return kind, turns, traits, self.distance(body_part[:, :MID_CHANNELS])

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        """`QC_OUTPUTS`, in order."""
        return self.judge(*self.features(*inputs))
