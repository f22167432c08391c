"""PyTorch's turn. It runs channels-last, with the fastest of PyTorch's SGDs, on one batch that
is made once."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from losses import multibox_loss, random_boxes, ssd300_priors, yolo_loss
from nets import NETS, count_learnable, mask_rcnn
from timing import median_ms, read_job, report
from torch import nn

Loss = Callable[[], torch.Tensor]


def crowd_target(job: dict[str, Any]) -> dict[str, torch.Tensor]:
    masks = torch.zeros(len(job["boxes"]), job["height"], job["width"], dtype=torch.uint8)
    for mask, (left, top, right, bottom) in zip(masks, job["boxes"], strict=True):
        mask[top:bottom, left:right] = 1
    labels = torch.ones(len(masks), dtype=torch.long)
    return {"boxes": torch.tensor(job["boxes"]).float(), "labels": labels, "masks": masks}


def widened(outputs: Iterable[torch.Tensor]) -> list[torch.Tensor]:
    """Losses are in float32 at either precision."""
    return [output.float() for output in outputs]


def yolo11n_and_loss(images: torch.Tensor) -> tuple[nn.Module, Loss]:
    """Ultralytics' own model and loss. As in Lungo's noise, the first image has eight boxes."""
    from ultralytics.cfg import get_cfg
    from ultralytics.nn.tasks import DetectionModel

    net = DetectionModel("yolo11n.yaml", verbose=False)
    net.args = get_cfg()
    near, far = torch.rand(8, 2) * 0.45, 1 - torch.rand(8, 2) * 0.45
    boxes = torch.cat([(near + far) / 2, far - near], 1)
    batch = {"img": images, "batch_idx": torch.zeros(8), "cls": torch.zeros(8, 1), "bboxes": boxes}
    return net, lambda: net(batch)[0].sum() / len(images)


def net_and_loss(job: dict[str, Any]) -> tuple[nn.Module, Loss]:
    images = torch.empty(job["batch"], job["channels"], job["height"], job["width"])
    images = images.uniform_(-1, 1).to(memory_format=torch.channels_last)
    if job["model"] == "mask_rcnn_r50_fpn":
        net = mask_rcnn(job["height"], job["width"], job["frozen_variance"])
        targets = [crowd_target(job)] * job["batch"]
        return net, lambda: sum(net(list(images), targets).values())
    if job["model"] == "yolo11":
        return yolo11n_and_loss(images)
    net = NETS[job["model"]]()
    boxes = random_boxes()
    if job["model"] == "ssd300_vgg16":
        priors = ssd300_priors(images.device)
        return net, lambda: multibox_loss(*widened(net(images)), priors=priors, boxes=boxes)
    if job["model"] == "yolov3":
        return net, lambda: yolo_loss(widened(net(images)), boxes, job["height"])
    labels = torch.zeros(job["batch"], dtype=torch.long)
    return net, lambda: nn.functional.cross_entropy(net(images), labels)


def watch_positives(net: nn.Module) -> list[int]:
    """Gains the count of RoIs that a mask head is given, in each pass."""
    counts: list[int] = []
    for name, module in net.named_modules():
        if name == "roi_heads.mask_head":
            module.register_forward_pre_hook(lambda _, inputs: counts.append(len(inputs[0])))
    return counts


def finished(action: Callable[[], object]) -> Callable[[], None]:
    def run() -> None:
        action()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()

    return run


def fastest_sgd(net: nn.Module, settings: dict[str, float]) -> torch.optim.SGD:
    """The net must have gradients. One candidate lives at a time, to keep the peak honest."""

    def make(kind: dict[str, bool]) -> torch.optim.SGD:
        return torch.optim.SGD(net.parameters(), **settings, **kind)

    kinds = [{"fused": True}, {"foreach": True}, {"foreach": False}]
    return make(min(kinds, key=lambda kind: median_ms(finished(make(kind).step), 3)))


def main() -> None:
    job = read_job()
    torch.manual_seed(0)
    torch.set_num_threads(job["threads"])
    if job["device"] != "cpu":
        torch.cuda.set_device(job["device"])
        torch.backends.cudnn.benchmark = True
        torch.set_float32_matmul_precision("high")  # TF32, as in Lungo.
    with torch.device(job["device"]):  # Left on, it would slow each of the step's calls.
        net, float32_loss = net_and_loss(job)
    loss = torch.autocast(torch.device(job["device"]).type, torch.bfloat16, job["bf16"])(
        float32_loss
    )
    net.to(memory_format=torch.channels_last)
    positives = watch_positives(net)
    if job["compiled"]:
        getattr(net, "backbone", net).compile()  # The rest of Mask R-CNN has shapes that vary.
    loss().backward()
    sgd = fastest_sgd(net, job["sgd"])
    losses = []

    def step() -> None:
        sgd.zero_grad(set_to_none=True)
        value = loss()
        value.backward()
        sgd.step()
        losses.append(value.detach())

    step()
    step_ms = median_ms(finished(step), job["steps"])
    report(step_ms, count_learnable(net), losses[-1].item(), positives[-1] if positives else None)


if __name__ == "__main__":
    main()
