#!/usr/bin/env python3
"""Runs AlexeyAB's darknet.py and darknet_images.py, unchanged, on Stoker's libdarknet.

Their detections with Yolo-Fastest on the COCO sample must be those that Darknet itself gave. The scripts come
from a checkout of AlexeyAB/darknet at 59596d7, and need numpy and cv2.
"""

import argparse
import ctypes
import importlib
import json
import math
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

THRESHOLD, NMS = 0.25, 0.45
# Darknet's resize blackens the last row of these pictures, and Stoker's does not.
DAMAGED = {16, 34, 45}
DAMAGED_IN_LETTERBOX = {5, 6, 11, 18, 19, 20, 21, 27, 28, 30, 35, 36, 37, 38, 41, 42, 46}
# darknet.detect_image() rounds scores to 1e-4. darknet_images.py prints whole pixels.
EXACT, PRINTED = 2e-4, 2e-3


class Claim(NamedTuple):
    name: str
    figures: tuple[float, ...]
    """The score, then the centre and the size as fractions of the picture."""


Found = dict[int, list[Claim]]


def claim(name: str, score: float, box: tuple[float, ...], width: int, height: int) -> Claim:
    return Claim(name, (score, box[0] / width, box[1] / height, box[2] / width, box[3] / height))


def iou(a: Claim, b: Claim) -> float:
    (_, ax, ay, aw, ah), (_, bx, by, bw, bh) = a.figures, b.figures
    width = min(ax + aw / 2, bx + bw / 2) - max(ax - aw / 2, bx - bw / 2)
    height = min(ay + ah / 2, by + bh / 2) - max(ay - ah / 2, by - bh / 2)
    shared = max(width, 0) * max(height, 0)
    return shared / (aw * ah + bw * bh - shared)


def diou(a: Claim, b: Claim) -> float:
    (_, ax, ay, aw, ah), (_, bx, by, bw, bh) = a.figures, b.figures
    width = max(ax + aw / 2, bx + bw / 2) - min(ax - aw / 2, bx - bw / 2)
    height = max(ay + ah / 2, by + bh / 2) - min(ay - ah / 2, by - bh / 2)
    return iou(a, b) - math.pow(((ax - bx) ** 2 + (ay - by) ** 2) / (width**2 + height**2), 0.6)


def suppress(found: Found, overlap: Callable[[Claim, Claim], float]) -> Found:
    """The golden values come from the cfg's NMS, which is by DIoU. The scripts' NMS is by IoU."""
    kept: Found = {number: [] for number in found}
    for number, claims in found.items():
        for one in sorted(claims, key=lambda one: -one.figures[0]):
            if all(other.name != one.name or overlap(one, other) <= NMS for other in kept[number]):
                kept[number].append(one)
    return kept


def read_golden(file: Path, left_out: set[int], count: int) -> Found:
    return {
        number: [
            Claim(one["name"], (one["confidence"], *one["relative_coordinates"].values()))
            for one in frame["objects"]
        ]
        for number, frame in enumerate(json.loads(file.read_text())[:count])
        if number not in left_out
    }


def compare(title: str, found: Found, golden: Found, tolerance: float) -> bool:
    """A claim within the tolerance of the threshold may be on either side of it."""

    def distance(one: Claim, others: list[Claim]) -> float:
        gaps = [
            max(abs(a - b) for a, b in zip(one.figures, other.figures, strict=True))
            for other in others
            if other.name == one.name
        ]
        return min([*gaps, one.figures[0] - THRESHOLD])

    gaps = [distance(one, golden[number]) for number in golden for one in found[number]]
    count = len(gaps)
    gaps += [distance(one, found[number]) for number in golden for one in golden[number]]
    passed = count > 0 and max(gaps) < tolerance
    print(
        f"{'ok    ' if passed else 'FAILED'} {title}: {count} detections in {len(golden)} pictures; "
        f"the largest difference is {max(gaps, default=0):.1e}",
        flush=True,
    )
    return passed


class Checks:
    def __init__(self, folder: Path, shared: Path, count: int) -> None:
        self.folder = folder
        self.darknet: Any = importlib.import_module("darknet")
        self.images: Any = importlib.import_module("darknet_images")
        pictures = shared / "datasets/coco-val-sample"
        self.files = [pictures / line for line in (pictures / "valid.txt").read_text().split()[:count]]
        self.cfg, self.weights = (
            str(shared / f"models/yolo-fastest-1.1.{end}") for end in ("cfg", "weights")
        )
        self.data = str(pictures / "coco.data")
        golden = shared / "golden/coco-val-sample"
        self.golden = read_golden(golden / "test-out.json", DAMAGED, count)
        self.golden_letterbox = read_golden(golden / "test-out-letter-box.json", DAMAGED_IN_LETTERBOX, count)
        self.network, self.names, self.colours = self.darknet.load_network(
            self.cfg, self.data, self.weights, 4
        )
        self.size: tuple[int, int] = (
            self.darknet.network_width(self.network),
            self.darknet.network_height(self.network),
        )
        self.planes = [self.load_resized(file) for file in self.files]
        # darknet_images.py takes 8-bit pictures and resizes them with OpenCV, so it has no golden values. It
        # gets pictures of the network's size, and must agree with the call that batch() checks.
        rounded = [np.rint(255 * one).astype(np.uint8) for one in self.planes]
        self.frames = [one[::-1].transpose(1, 2, 0).copy() for one in rounded]
        self.in_frames = suppress(self.predict_batch([one / 255 for one in rounded]), iou)

    def load_resized(self, file: Path) -> Any:  # noqa: ANN401
        image = self.darknet.load_image(bytes(file), *self.size)
        planes = np.ctypeslib.as_array(image.data, (3, image.h, image.w)).copy()
        self.darknet.free_image(image)
        return planes

    def claims(self, detections: object, count: int) -> list[Claim]:
        listed = self.darknet.remove_negatives(detections, self.names, count)
        return [claim(name, score, box, 1, 1) for name, score, box in listed]

    def plain(self) -> bool:
        found = {}
        for number in self.golden:
            image = self.darknet.load_image(bytes(self.files[number]), 0, 0)
            listed = self.darknet.detect_image(self.network, self.names, image, THRESHOLD, nms=0)
            found[number] = [
                claim(name, float(cent) / 100, box, image.w, image.h) for name, cent, box in listed
            ]
            self.darknet.free_image(image)
        return compare("darknet.detect_image", suppress(found, diou), self.golden, EXACT)

    def letterbox(self) -> bool:
        found = {}
        for number in self.golden_letterbox:
            image, count = self.darknet.load_image(bytes(self.files[number]), 0, 0), ctypes.c_int()
            self.darknet.predict_image_letterbox(self.network, image)
            boxes = self.darknet.get_network_boxes(
                self.network, image.w, image.h, THRESHOLD, 0.5, None, 1, count, 1
            )
            found[number] = self.claims(boxes, count.value)
            self.darknet.free_detections(boxes, count.value)
            self.darknet.free_image(image)
        return compare("darknet.predict_image_letterbox", suppress(found, diou), self.golden_letterbox, EXACT)

    def predict_batch(self, planes: list[Any]) -> Found:
        values, count = np.ascontiguousarray(planes, np.float32), len(planes)
        images = self.darknet.IMAGE(*self.size, 3, values.ctypes.data_as(self.darknet.FloatPtr))
        pairs = self.darknet.network_predict_batch(
            self.network, images, count, 1, 1, THRESHOLD, 0.5, None, 0, 0
        )
        found = {number: self.claims(pairs[number].dets, pairs[number].num) for number in range(count)}
        self.darknet.free_batch_detections(pairs, count)
        return found

    def batch(self) -> bool:
        found = self.predict_batch(self.planes)
        return compare("darknet.network_predict_batch", suppress(found, diou), self.golden, EXACT)

    def batch_detection(self) -> bool:
        # At that commit it uses two names that darknet.py no longer imports, and so fails on Darknet too.
        self.darknet.POINTER, self.darknet.c_float = ctypes.POINTER, ctypes.c_float
        frames = [frame.copy() for frame in self.frames]
        # It suppresses with do_nms_obj, across classes, for which there are no golden values.
        by_objectness, self.darknet.do_nms_obj = self.darknet.do_nms_obj, self.darknet.do_nms_sort
        _, listed = self.images.batch_detection(
            self.network, frames, self.names, self.colours, batch_size=len(frames)
        )
        self.darknet.do_nms_obj = by_objectness
        found = {
            number: [claim(name, score, box, *self.size) for name, score, box in some]
            for number, some in enumerate(listed)
        }
        return compare("darknet_images.batch_detection", found, self.in_frames, EXACT)

    def command_line(self) -> bool:
        files = [self.folder / f"{number}.png" for number in range(len(self.frames))]
        for file, frame in zip(files, self.frames, strict=True):
            cv2.imwrite(str(file), frame)
        (self.folder / "list.txt").write_text("\n".join(map(str, files)))
        command = [
            sys.executable,
            str(self.folder / "darknet_images.py"),
            "--input",
            str(self.folder / "list.txt"),
        ]
        command += ["--config_file", self.cfg, "--weights", self.weights, "--data_file", self.data]
        output = subprocess.run(
            [*command, "--dont_show", "--ext_output"], stdout=subprocess.PIPE, text=True, check=True
        )
        line = re.compile(r"(.+): (\S+)% +\(left_x: (\S+) +top_y: +(\S+) +width: +(\S+) +height: +(\S+)\)")
        found = {
            number: [
                claim(name, float(cent) / 100, tuple(map(float, box)), *self.size)
                for name, cent, *box in line.findall(text)
            ]
            for number, text in enumerate(output.stdout.split("Objects:")[1:])
        }
        return compare("python darknet_images.py", found, self.in_frames, PRINTED)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("checkout", type=Path, help="of AlexeyAB/darknet; nothing is written there")
    parser.add_argument("-library", type=Path, default=Path("build/libdarknet.so"))
    parser.add_argument("-shared", type=Path, default=Path("../shared"), help="the models and golden values")
    parser.add_argument("-images", type=int, default=48, help="use only so many")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        # darknet.py loads the library that lies beside it.
        for file in (
            options.checkout / "darknet.py",
            options.checkout / "darknet_images.py",
            options.library,
        ):
            shutil.copy(file, folder)
        sys.path.insert(0, folder)
        checks = Checks(Path(folder), options.shared.resolve(), options.images)
        results = [
            checks.plain(),
            checks.letterbox(),
            checks.batch(),
            checks.batch_detection(),
            checks.command_line(),
        ]
        checks.darknet.free_network_ptr(checks.network)
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
