#!/usr/bin/env python3
"""Prints the golden values of tests/math/aligned_loss_test.cpp, from Ultralytics' v8DetectionLoss.

Both sides make their inputs from the same stream of numbers. Needs `pip install ultralytics`.
"""

from collections.abc import Iterator
from itertools import islice
from types import SimpleNamespace

import torch
import ultralytics
from ultralytics.utils.loss import v8DetectionLoss

WIDTH, HEIGHT, STRIDES, CLASSES = 128, 96, (8, 16, 32), 3
OBJECTS = (9, 0, 3)  # in each image


def stream() -> Iterator[float]:
    state = 1
    while True:
        state = (state * 1664525 + 1013904223) % 2**32
        yield (state >> 8) / 2**24


def make_labels(numbers: Iterator[float]) -> dict[str, torch.Tensor]:
    rows = []
    for image, count in enumerate(OBJECTS):
        for index in range(count):
            x, y, w, h = islice(numbers, 4)
            least = 0.1 if index == 0 else 0.2  # the first is narrower than two cells
            spread = 0.02 if index == 0 else 0.3
            box = [0.25 + x / 2, 0.25 + y / 2, least + spread * w, least + spread * h]
            rows.append([image, index % CLASSES, *box])
    table = torch.tensor(rows)
    return {"batch_idx": table[:, 0], "cls": table[:, 1], "bboxes": table[:, 2:]}


def make_scale(numbers: Iterator[float], stride: int, reg_max: int) -> torch.Tensor:
    shape = torch.Size((len(OBJECTS), HEIGHT // stride, WIDTH // stride, 4 * reg_max + CLASSES))
    raw = torch.tensor(list(islice(numbers, shape.numel()))).view(shape)
    boxes, classes = raw.split([4 * reg_max, CLASSES], -1)
    boxes = 4 * boxes - torch.arange(4 * reg_max) % reg_max / 2 if reg_max > 1 else 0.5 + 2 * boxes
    return torch.cat([boxes, 6 * classes - 5], -1).requires_grad_()


def golden_row(reg_max: int, weighted: bool) -> str:
    numbers = stream()
    labels = make_labels(numbers)
    scales = [make_scale(numbers, stride, reg_max) for stride in STRIDES]
    model = SimpleNamespace(
        parameters=lambda: iter(scales),
        args=SimpleNamespace(box=7.5, cls=0.5, dfl=1.5),
        model=[SimpleNamespace(stride=torch.tensor(STRIDES, dtype=torch.float), nc=CLASSES, reg_max=reg_max)],
        class_weights=torch.tensor([0.5, 1, 1.5]) if weighted else None,
    )
    cells = torch.cat([scale.flatten(1, 2) for scale in scales], 1).transpose(1, 2)
    boxes, scores = cells.split([4 * reg_max, CLASSES], 1)
    outputs = {"boxes": boxes, "scores": scores, "feats": [scale.permute(0, 3, 1, 2) for scale in scales]}
    parts = v8DetectionLoss(model)(outputs, labels)[0]
    parts.sum().backward()

    # The deltas, by their length and by their product with one more run of the stream.
    deltas = -torch.cat([gradient.flatten() for scale in scales if (gradient := scale.grad) is not None])
    direction = torch.tensor(list(islice(numbers, len(deltas)))) - 0.5
    values = [parts[0] + parts[2], parts[1], deltas.norm(), deltas @ direction]
    settings = f"{reg_max}, {weighted}".lower()
    return f"{{{settings}, {', '.join(f'{value.item():.6f}' for value in values)}}},"


def main() -> None:
    torch.set_num_threads(1)
    print(f"// Ultralytics {ultralytics.__version__}")
    for case in [(16, False), (1, False), (16, True)]:
        print(golden_row(*case))


if __name__ == "__main__":
    main()
