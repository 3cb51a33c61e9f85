"""CovIx's InceptionV3: a trunk, and the heads that its members put on it."""

from copy import deepcopy

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from hilum.training.networks.pooling import burden, soft_peak

MID_CHANNELS, TOP_CHANNELS = 768, 2048


class Trunk(nn.Module):
    """InceptionV3's features at strides 16 (`mid`) and 32 (`top`), for an image of any size."""

    def __init__(self, *, pretrained: bool) -> None:
        super().__init__()
        self.inception = timm.create_model(
            "inception_v3.tv_in1k",
            pretrained=pretrained,
            in_chans=1,
            features_only=True,
            out_indices=(3, 4),
        )

    def freeze_before(self, layer: str) -> None:
        """Leave the layers before the one named as they are."""
        for name, module in self.inception.named_children():
            if name == layer:
                return
            module.requires_grad_(False)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """ImageNet's weights expect a deviation near a half."""
        mid, top = self.inception(image * 0.5)
        return mid, top


def dense_head(outputs: int) -> nn.Sequential:
    """The paper's head on average-pooled features."""
    return nn.Sequential(
        nn.Linear(TOP_CHANNELS, 1024), nn.ReLU(), nn.Dropout(0.2), nn.Linear(1024, outputs)
    )


class WholeImageHead(nn.Module):
    """Classes and findings, each helped by the peak of a map that learns from readers' boxes.

    With `from_map` set, the map alone gives the odds of opacity, and the dense layers share out
    the rest between normal and abnormal.
    """

    from_map = False

    def __init__(self, findings: int) -> None:
        super().__init__()
        self.dense = dense_head(3 + findings)
        self.mid = nn.Conv2d(MID_CHANNELS, 96, 1)
        self.top = nn.Conv2d(TOP_CHANNELS, 96, 1)
        self.maps = nn.Conv2d(96, 1 + findings, 3, padding=1)
        nn.init.constant_(self.maps.bias, -3)  # type: ignore[arg-type]

    def forward(self, mid: Tensor, top: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Logits of normal, abnormal and opacity; of the findings; of the maps, opacity first.

        Unpadded convolutions lose a ring of cells at each halving. With the rings put back, the
        maps span the whole image to within 3 px.
        """
        inner = (mid.shape[2] - 2, mid.shape[3] - 2)
        context = functional.interpolate(self.top(top), inner, mode="bilinear", align_corners=True)
        maps = self.maps(functional.relu(self.mid(mid) + _ringed(context)))
        logits = self.dense(top.mean((2, 3))) + functional.pad(soft_peak(maps), (2, 0))
        classes = logits[:, :3]
        if self.from_map:
            classes = torch.cat([classes[:, :2].log_softmax(dim=1), burden(maps[:, :1])], dim=1)
        return classes, logits[:, 3:], _ringed(maps)


class PatchHead(nn.Module):
    """Class logits for each patch, pooled from features by a weight for each cell."""

    def __init__(self) -> None:
        super().__init__()
        self.dense = dense_head(3)

    def forward(self, top: Tensor, windows: Tensor) -> Tensor:
        """`windows` is shaped [image, patch, cell]; the result, [image, patch, class]."""
        logits: Tensor = self.dense(torch.bmm(windows, top.flatten(2).transpose(1, 2)))
        return logits


def _ringed(cells: Tensor) -> Tensor:
    return functional.pad(cells, (1, 1, 1, 1), mode="replicate")


COVIX_OUTPUTS = (
    *(
        f"{member}_{output}"
        for member in ("low", "high")
        for output in ("classes", "findings", "opacity")
    ),
    "patch_classes",
)


class CovixHeads(nn.Module):
    """The three members' heads, on features. Each starts from a trained whole-image head."""

    def __init__(self, trained: WholeImageHead) -> None:
        super().__init__()
        self.low, self.high, self.patch = deepcopy(trained), deepcopy(trained), PatchHead()
        self.patch.dense[0] = deepcopy(trained.dense[0])

    def forward(
        self,
        low_mid: Tensor,
        low_top: Tensor,
        high_mid: Tensor,
        high_top: Tensor,
        patch_top: Tensor,
        windows: Tensor,
    ) -> tuple[Tensor, ...]:
        """`COVIX_OUTPUTS`, in order."""
        outputs = []
        for classes, findings, maps in (self.low(low_mid, low_top), self.high(high_mid, high_top)):
            outputs += [classes, findings, maps[:, 0]]
        return *outputs, self.patch(patch_top, windows)


class Covix(nn.Module):
    """The ensemble, on images. Shared, the three trunks are one and the same."""

    def __init__(self, trunk: Trunk, head: WholeImageHead, *, shared: bool) -> None:
        super().__init__()
        self.low, self.high, self.patch = (trunk if shared else deepcopy(trunk) for _ in range(3))
        self.heads = CovixHeads(head)

    def forward(
        self, low: Tensor, high: Tensor, patch: Tensor, windows: Tensor
    ) -> tuple[Tensor, ...]:
        """`COVIX_OUTPUTS`, in order."""
        features = *self.low(low), *self.high(high), self.patch(patch)[1]
        outputs: tuple[Tensor, ...] = self.heads(*features, windows)
        return outputs
