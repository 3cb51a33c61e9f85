"""NCID's ensemble of DenseNet121s, cut where the members stop sharing weights."""

from collections.abc import Sequence
from copy import deepcopy

import timm
import torch
from torch import Tensor, nn

from hilum.training.networks.pooling import soft_peak

_FEATURES = 1024


class PneumoniaHead(nn.Module):
    """NCID's dense layers on the pooled features, plus the peak of an opacity map."""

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
        return self.dense(features.mean((2, 3))) + soft_peak(opacity), opacity


class PretrainedDenseNet(nn.Module):
    """The network that learns the findings, and from which each member starts."""

    def __init__(self, findings: int, head_widths: Sequence[int], *, pretrained: bool) -> None:
        super().__init__()
        model = timm.create_model("densenet121.ra_in1k", pretrained=pretrained, in_chans=1)
        self.features: nn.Sequential = model.features
        self.head = PneumoniaHead(head_widths)
        self.classes = nn.Linear(_FEATURES, 3)
        self.findings = nn.Linear(_FEATURES, findings)
        self.finding_maps = nn.Conv2d(_FEATURES, findings, 1)
        nn.init.constant_(self.finding_maps.bias, -3)  # type: ignore[arg-type]

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Logits of pneumonia, of the classes, of the findings, and of all maps, opacity first."""
        features = self.features(image)
        pooled, maps = features.mean((2, 3)), self.finding_maps(features)
        pneumonia, opacity = self.head(features)
        findings = self.findings(pooled) + soft_peak(maps)
        return pneumonia, self.classes(pooled), findings, torch.cat([opacity, maps], dim=1)

    def split(self, before: str) -> tuple[nn.Sequential, nn.Sequential]:
        """The layers before the one named, to be shared, and a copy of the rest: a member."""
        place = [name for name, _ in self.features.named_children()].index(before)
        layers = list(self.features)
        return nn.Sequential(*layers[:place]), deepcopy(nn.Sequential(*layers[place:], self.head))


class Ensemble(nn.Module):
    """Each member's logit, shaped [film, member]."""

    def __init__(self, shared: nn.Module, members: Sequence[nn.Module]) -> None:
        super().__init__()
        self.shared = shared
        self.members = nn.ModuleList(members)

    def forward(self, image: Tensor) -> Tensor:
        """Run the shared blocks once, then each member."""
        features = self.shared(image)
        return torch.cat([member(features)[0] for member in self.members], dim=1)
