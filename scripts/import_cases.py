"""The ONNX files for check_import.py: networks that are built, trained for a few steps and exported."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from ultralytics import YOLO
from ultralytics.cfg import get_cfg
from ultralytics.nn.modules import DFL, Conv, Focus
from ultralytics.nn.tasks import DetectionModel
from ultralytics.utils.tal import dist2bbox, make_anchors

# Not square, so that a mix-up of the axes shows.
HEIGHT, WIDTH = 128, 160
NAMES = ["hard hat", "driver's door", "Müller", 'a "b"', "e"]
STEPS = 24


def made_up_batch(photo: np.ndarray) -> dict[str, Tensor]:
    """Four parts of the photo, each with one rectangle whose colour tells its class."""
    whole = torch.from_numpy(cv2.resize(photo, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA))
    whole = whole.permute(2, 0, 1).flip(0) / 255
    images = torch.stack([whole[:, y : y + 96, 2 * x : 2 * x + 96] for y, x in torch.randint(32, (4, 2))])
    classes = torch.randint(len(NAMES), (4, 1))
    boxes = torch.cat([0.3 + 0.4 * torch.rand(4, 2), 0.2 + 0.4 * torch.rand(4, 2)], 1)
    for image, label, box in zip(images, classes, boxes * 96, strict=True):
        left, top, right, bottom = torch.cat([box[:2] - box[2:] / 2, box[:2] + box[2:] / 2]).int()
        image[:, top:bottom, left:right] = ((label + 1) >> torch.arange(3) & 1).view(3, 1, 1)
    return {"img": images, "cls": classes.float(), "bboxes": boxes, "batch_idx": torch.arange(4.0)}


def train(network: nn.Module, photo: np.ndarray, loss: Callable[[dict[str, Tensor]], Tensor]) -> None:
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 0.2  # or the statistics would still be those of the start
    optimizer = torch.optim.Adam(network.parameters(), 0.002)
    network.train()
    for _ in range(STEPS):
        optimizer.zero_grad()
        loss(made_up_batch(photo)).sum().backward()
        optimizer.step()
    network.eval()


def export_ultralytics(
    family: str, variants: dict[str, dict[str, Any]], photo: np.ndarray, folder: Path
) -> None:
    torch.manual_seed(1)
    network = DetectionModel(f"{family}.yaml", nc=len(NAMES), verbose=False)
    network.args = get_cfg()
    network.names = dict(enumerate(NAMES))
    train(network, photo, lambda batch: network.loss(batch)[0])
    network.args, network.task, network.criterion = vars(network.args), "detect", None
    network.pt_path = str(folder / "exported.pt")
    model = YOLO(f"{family}.yaml")
    model.model = network
    for name, options in variants.items():
        exported = model.export(format="onnx", imgsz=(HEIGHT, WIDTH), device="cpu", **options)
        Path(exported).replace(folder / f"{name}.onnx")


class SmallDetector(nn.Module):
    """Two scales under one of the heads that the ultralytics package no longer builds."""

    def __init__(self, style: str) -> None:
        super().__init__()
        self.style = style
        activation = {"anchors": nn.Hardswish(), "centre": nn.SiLU(), "distances": nn.LeakyReLU(0.1)}[style]
        self.fine = nn.Sequential(
            Focus(3, 8, 3), Conv(8, 16, 3, 2, act=activation), Conv(16, 16, 3, 2, act=nn.Mish())
        )
        self.coarse = Conv(16, 24, 3, 2, act=activation)
        # A batch norm after a concatenation, as in YOLOv5's BottleneckCSP, cannot be folded.
        self.joined = nn.Sequential(nn.BatchNorm2d(40), nn.LeakyReLU(0.1), Conv(40, 16))
        channels = len(NAMES) + {"anchors": 5, "centre": 5, "distances": 64}[style]
        self.heads = nn.ModuleList(
            nn.Conv2d(c, channels * (3 if style == "anchors" else 1), 1) for c in (16, 24)
        )
        self.dfl = DFL(16)

    def maps(self, images: Tensor) -> list[Tensor]:
        fine = self.fine(images / 255 if self.style == "centre" else images)
        coarse = self.coarse(fine)
        fine = self.joined(torch.cat([fine, nn.functional.interpolate(coarse, scale_factor=2)], 1))
        return [head(x) for head, x in zip(self.heads, (fine, coarse), strict=True)]

    def forward(self, images: Tensor) -> Tensor:
        maps = self.maps(images)
        if self.style == "anchors":
            return torch.cat([self.decode_anchors(x, 8 << i) for i, x in enumerate(maps)], 1)
        cells = torch.cat([x.flatten(2) for x in maps], 2)
        points, strides = make_anchors(maps, torch.tensor([8, 16]), 0.5 if self.style == "distances" else 0)
        if self.style == "distances":
            bins, classes = cells.split([64, len(NAMES)], 1)
            boxes = dist2bbox(self.dfl(bins), points.T.unsqueeze(0), dim=1) * strides.T
            return torch.cat([boxes, classes.sigmoid()], 1)
        rows = torch.cat([cells[:, :4], cells[:, 4:].sigmoid()], 1).permute(0, 2, 1)
        rows[..., :2] = (rows[..., :2] + points) * strides  # in place, which is exported as a scatter
        rows[..., 2:4] = rows[..., 2:4].exp() * strides
        return rows

    @staticmethod
    def decode_anchors(x: Tensor, stride: int) -> Tensor:
        images, _, rows, columns = x.shape
        y = x.view(images, 3, 5 + len(NAMES), rows, columns).permute(0, 1, 3, 4, 2).sigmoid()
        grid = torch.stack(torch.meshgrid(torch.arange(columns), torch.arange(rows), indexing="xy"), 2)
        anchors = torch.tensor([[1.25, 1.625], [2.0, 3.75], [4.1, 2.9]]).view(3, 1, 1, 2) * stride
        centres, sizes = (y[..., :2] * 2 - 0.5 + grid) * stride, (y[..., 2:4] * 2) ** 2 * anchors
        return torch.cat([centres, sizes, y[..., 4:]], 4).view(images, -1, 5 + len(NAMES))


def export_small(style: str, options: dict[str, Any], photo: np.ndarray, path: Path) -> None:
    torch.manual_seed(1)
    network = SmallDetector(style)
    scale = 255 if style == "centre" else 1
    # Any loss will do that moves the weights and the statistics.
    train(
        network,
        photo,
        lambda batch: torch.stack([(x.std() - 2) ** 2 for x in network.maps(scale * batch["img"])]),
    )
    torch.onnx.export(
        network, (torch.rand(2, 3, HEIGHT, WIDTH),), path, input_names=["images"], verbose=False, **options
    )
