"""The zoo's nets in PyTorch, with the same layers and weight counts."""

from collections.abc import Callable
from functools import partial

import torch
import torchvision
from torch import nn

Unit = torchvision.ops.Conv2dNormActivation
DarkUnit = partial(Unit, activation_layer=partial(nn.LeakyReLU, 0.1))
PlainUnit = partial(Unit, norm_layer=None)
SSD_CLASSES = 21
YOLO_VALUES = 85


def lenet() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(1, 20, 5),
        nn.MaxPool2d(2),
        nn.Conv2d(20, 50, 5),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(800, 500),
        nn.ReLU(inplace=True),
        nn.Linear(500, 10),
    )


def mobilenet_layers() -> list[nn.Module]:
    stages = [(64, 1), (128, 2), (128, 1), (256, 2), (256, 1), (512, 2)]
    stages += [(512, 1)] * 5 + [(1024, 2), (1024, 1)]
    inputs = 32
    layers = [Unit(3, inputs, 3, stride=2)]
    for outputs, stride in stages:
        layers += [Unit(inputs, inputs, 3, stride, groups=inputs), Unit(inputs, outputs, 1)]
        inputs = outputs
    return layers


def mobilenet_v1() -> nn.Module:
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(1024, 1000)]
    return nn.Sequential(*mobilenet_layers(), *head)


class Ssd(nn.Module):
    """Each stage gives a map with so many channels and priors. It returns offsets and scores."""

    def __init__(self, stages: list[tuple[list[nn.Module], int, int]], kernel: int) -> None:
        super().__init__()
        self.stages = nn.ModuleList(nn.Sequential(*layers) for layers, _, _ in stages)
        self.first_scale: nn.Parameter | None = None
        self.offsets, self.scores = (
            nn.ModuleList(
                nn.Conv2d(channels, priors * values, kernel, padding=kernel // 2)
                for _, channels, priors in stages
            )
            for values in (4, SSD_CLASSES)
        )

    def forward(self, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        maps = []
        for stage in self.stages:
            x = stage(x)
            maps.append(x)
        if self.first_scale is not None:
            maps[0] = nn.functional.normalize(maps[0]) * self.first_scale

        def predict(heads: nn.ModuleList, values: int) -> torch.Tensor:
            rows = [head(one).permute(0, 2, 3, 1) for head, one in zip(heads, maps, strict=True)]
            return torch.cat([row.reshape(len(x), -1, values) for row in rows], 1)

        scores = predict(self.scores, SSD_CLASSES)
        return predict(self.offsets, 4), scores if self.training else scores.softmax(2)


def extra(
    unit: Callable[..., nn.Module], inputs: int, outputs: int, stride: int
) -> list[nn.Module]:
    return [unit(inputs, outputs // 2, 1), unit(outputs // 2, outputs, 3, stride, stride - 1)]


def ssd300_vgg16() -> nn.Module:
    vgg = list(torchvision.models.vgg16().features)
    vgg[16].ceil_mode = True
    dense = [nn.MaxPool2d(3, 1, 1), PlainUnit(512, 1024, dilation=6), PlainUnit(1024, 1024, 1)]
    stages = [(vgg[:23], 512, 4), (vgg[23:30] + dense, 1024, 6)]
    for channels, stride, priors in ((512, 2, 6), (256, 2, 6), (256, 1, 4), (256, 1, 4)):
        stages.append((extra(PlainUnit, stages[-1][1], channels, stride), channels, priors))
    net = Ssd(stages, kernel=3)
    net.first_scale = nn.Parameter(torch.full((512, 1, 1), 20.0))
    return net


def ssd_mobilenet() -> nn.Module:
    layers = mobilenet_layers()
    stages = [(layers[:23], 512, 3), (layers[23:], 1024, 6)]
    for channels in (512, 256, 256, 128):
        stages.append((extra(Unit, stages[-1][1], channels, 2), channels, 6))
    return Ssd(stages, kernel=1)


class Residual(nn.Sequential):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + super().forward(x)


def dark_stage(channels: int, units: int) -> list[nn.Module]:
    half = channels // 2
    residuals = [
        Residual(DarkUnit(channels, half, 1), DarkUnit(half, channels)) for _ in range(units)
    ]
    return [DarkUnit(half, channels, stride=2), *residuals]


class Yolov3(nn.Module):
    """It returns the three heads, coarsest first."""

    def __init__(self) -> None:
        super().__init__()
        first = [DarkUnit(3, 32), *dark_stage(64, 1), *dark_stage(128, 2), *dark_stage(256, 8)]
        stages = (first, dark_stage(512, 8), dark_stage(1024, 4))
        self.stages = nn.ModuleList(nn.Sequential(*stage) for stage in stages)
        self.necks, self.heads = nn.ModuleList(), nn.ModuleList()
        for inputs, narrow in ((1024, 512), (768, 256), (384, 128)):
            neck = [DarkUnit(inputs, narrow, 1)]
            for _ in range(2):
                neck += [DarkUnit(narrow, 2 * narrow), DarkUnit(2 * narrow, narrow, 1)]
            self.necks.append(nn.Sequential(*neck))
            last = nn.Conv2d(2 * narrow, 3 * YOLO_VALUES, 1)
            self.heads.append(nn.Sequential(DarkUnit(narrow, 2 * narrow), last))
        self.merges = nn.ModuleList(
            nn.Sequential(DarkUnit(wide, wide // 2, 1), nn.Upsample(scale_factor=2))
            for wide in (512, 256)
        )

    def forward(self, x: torch.Tensor) -> list[torch.Tensor]:
        maps = []
        for stage in self.stages:
            x = stage(x)
            maps.append(x)
        heads = []
        for level in range(3):
            if level > 0:
                x = torch.cat([self.merges[level - 1](x), maps[2 - level]], 1)
            x = self.necks[level](x)
            heads.append(self.heads[level](x))
        return heads


def mask_rcnn(height: int, width: int, frozen_variance: float) -> nn.Module:
    """With BatchNorm, the stem and the first stage frozen."""
    detection = torchvision.models.detection
    backbone = detection.backbone_utils.resnet_fpn_backbone(
        backbone_name="resnet50", weights=None, trainable_layers=3
    )
    for name, values in backbone.named_buffers():
        if name.endswith("running_var"):
            values.fill_(frozen_variance)
    return detection.MaskRCNN(backbone, num_classes=91, min_size=height, max_size=width)


class Yolo11n(nn.Module):
    """Ultralytics' own, up to its head's boxes and scores."""

    def __init__(self) -> None:
        from ultralytics.nn.tasks import DetectionModel

        super().__init__()
        self.net = DetectionModel("yolo11n.yaml", verbose=False)

    def forward(self, x: torch.Tensor) -> list[torch.Tensor]:
        heads = self.net(x) if self.training else self.net(x)[1]
        return [heads["boxes"], heads["scores"]]


NETS: dict[str, Callable[[], nn.Module]] = {
    "lenet": lenet,
    "resnet50": torchvision.models.resnet50,
    "mobilenet_v1": mobilenet_v1,
    "ssd300_vgg16": ssd300_vgg16,
    "ssd_mobilenet": ssd_mobilenet,
    "yolov3": Yolov3,
    "yolo11": Yolo11n,
}


def count_learnable(net: nn.Module) -> int:
    """As `lungo check` does, with the scales and shifts of a frozen BatchNorm."""
    buffers = [values for name, values in net.named_buffers() if name.endswith(("weight", "bias"))]
    # Ultralytics' `dfl` only numbers the bins of a box.
    weights = [values for name, values in net.named_parameters() if ".dfl." not in name]
    return sum(values.numel() for values in [*weights, *buffers])
