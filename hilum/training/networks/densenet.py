"""NCID's ensemble of DenseNet121s, cut where the members stop sharing weights."""

from collections.abc import Sequence
from copy import deepcopy

import timm
import torch
from torch import Tensor, nn

from hilum.training.networks.pooling import burden, soft_peak

_FEATURES = 1024


class FindingsHead(nn.Module):
    """A logit for each finding, from the pooled features and from the peak of its map."""

    def __init__(self, findings: int) -> None:
        super().__init__()
        self.pooled = nn.Linear(_FEATURES, findings)
        self.maps = nn.Conv2d(_FEATURES, findings, 1)
        nn.init.constant_(self.maps.bias, -3)  # type: ignore[arg-type]

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The findings' logits, and their maps'."""
        maps = self.maps(features)
        return self.pooled(features.mean((2, 3))) + soft_peak(maps), maps


class PneumoniaHead(nn.Module):
    """NCID's dense layers on the pooled features, plus the peak of an opacity map.

    With `from_map` set, the map alone answers.
    """

    from_map = False
    _related: Sequence[int] = ()

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        layers: list[nn.Module] = [nn.Dropout(0.2)]
        for inputs, outputs in zip((_FEATURES, *widths), widths, strict=False):
            layers += [nn.Linear(inputs, outputs), nn.ReLU()]
        self.dense = nn.Sequential(*layers, nn.Linear(widths[-1], 1))
        self.opacity = nn.Conv2d(_FEATURES, 1, 1)
        nn.init.constant_(self.opacity.bias, -3)  # type: ignore[arg-type]

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The film's logit, and the map's logits."""
        opacity = self.opacity(features)
        if self.from_map:
            logit = burden(opacity)
        else:
            logit = self.dense(features.mean((2, 3))) + soft_peak(opacity)
        if self._related:
            logit = logit + self.findings(features)[0][:, self._related].mean(dim=1, keepdim=True)
        return logit, opacity

    def consult(self, findings: FindingsHead, related: Sequence[int]) -> None:
        """Add these findings' mean logit. They were learnt from other labels, on more films."""
        self.findings, self._related = deepcopy(findings), related


class PretrainedDenseNet(nn.Module):
    """The network that learns the findings, and from which each member starts."""

    def __init__(self, findings: int, head_widths: Sequence[int], *, pretrained: bool) -> None:
        super().__init__()
        model = timm.create_model("densenet121.ra_in1k", pretrained=pretrained, in_chans=1)
        self.features: nn.Sequential = model.features
        self.head = PneumoniaHead(head_widths)
        self.classes = nn.Linear(_FEATURES, 3)
        self.findings = FindingsHead(findings)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Logits of pneumonia, of the classes, of the findings, and of all maps, opacity first."""
        features = self.features(image)
        (pneumonia, opacity), (findings, maps) = self.head(features), self.findings(features)
        classes = self.classes(features.mean((2, 3)))
        return pneumonia, classes, findings, torch.cat([opacity, maps], dim=1)

    def split(self, before: str) -> tuple[nn.Sequential, nn.Sequential]:
        """The layers before the one named, to be shared, and a copy of the rest: a member."""
        place = [name for name, _ in self.features.named_children()].index(before)
        layers = list(self.features)
        return nn.Sequential(*layers[:place]), deepcopy(nn.Sequential(*layers[place:], self.head))


class Ensemble(nn.Module):
    """Each member's logit, shaped [film, member]."""

    def __init__(self, shared: nn.Sequential, members: Sequence[nn.Module]) -> None:
        super().__init__()
        self.shared = shared
        self.members = nn.ModuleList(members)

    def forward(self, image: Tensor) -> Tensor:
        """Run the shared blocks once, then each member."""
        features = self.shared(image)
        return torch.cat([member(features)[0] for member in self.members], dim=1)
