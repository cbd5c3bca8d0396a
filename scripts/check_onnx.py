#!/usr/bin/env python3
"""Checks each form of `darknet export` against Stoker's own results, in ONNX Runtime and OpenVINO.

  check_onnx.py build/onnx_tests [--openvino]                         on the tests' networks
  check_onnx.py build/darknet [--openvino] --detector DATA CFG WEIGHTS PICTURE PICTURE...

It needs the packages onnx, onnxruntime and pillow, and openvino for --openvino.
"""

import argparse
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import onnxruntime
from PIL import Image

import onnx

CASES = ["everything", "yolo-fastest", "yolov4-tiny", "yolov7-tiny"]
FORMS = ["", "-nms", "-pixels", "-pixels -nms"]
NMS_KINDS = ["default", "greedynms", "diounms"]
PHOTOS = Path(__file__).resolve().parents[2] / "shared/datasets/coco-val-sample/images"
TOLERANCE = 1e-4
# Outputs that hardly depended on the image would agree whatever the layers did.
LEAST_RESPONSE = 100 * TOLERANCE
LEAST_DETECTIONS = 5
LOST = 0.1
NEGLIGIBLE = 1e-3

Outputs = dict[str, np.ndarray]
Session = Callable[[np.ndarray], Outputs]
Runtime = Callable[[Path], Session]


@dataclass(frozen=True)
class Precision:
    export_flags: tuple[str, ...]
    own_flags: tuple[str, ...]
    tolerance: float
    """Of a score, and of a box's edge as a fraction of the picture."""
    least_share: float
    """Of the detections that agree. Where two boxes score nearly alike, rounding decides which NMS keeps."""
    most_loss: float = 0
    """In INT8: how far it may be from FP32's detections, over how far Stoker's own INT8 is."""


PRECISIONS = [
    Precision((), (), TOLERANCE, 0.99),
    Precision(("-fp16",), (), 0.01, 0.95),
    Precision(("-int8",), ("-quantized",), 0.1, 0.75, 1.5),
    Precision(("-int8", "-symmetric"), ("-quantized",), 0.15, 0.75, 3),
]


def in_onnx_runtime(path: Path) -> Session:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda x: dict(zip(names, session.run(names, {session.get_inputs()[0].name: x}), strict=True))


def in_openvino(path: Path) -> Session:
    import openvino

    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
    model = openvino.Core().compile_model(path, "CPU", settings)
    names = [output.name for output in onnx.load(path).graph.output]
    return lambda x: dict(zip(names, model(x).to_tuple(), strict=True))


def verdict(sound: bool, text: str) -> bool:
    print(f"{'passed' if sound else 'FAILED'}  {text}", flush=True)
    return sound


def check_slots(path: Path, runtimes: dict[str, Runtime]) -> bool:
    """Compares every box and score of a plain export with those that the tests have left beside it."""
    onnx.checker.check_model(str(path), full_check=True)
    shape = [side.dim_value for side in onnx.load(path).graph.input[0].type.tensor_type.shape.dim]
    images = np.fromfile(path.with_suffix(".images"), np.float32).reshape(-1, *shape[1:])
    passed = True
    for runtime, start in runtimes.items():
        session = start(path)
        batched, alone = session(images), session(images[:1])
        for name, theirs in batched.items():
            ours = np.fromfile(path.with_suffix(f".{name}"), np.float32).reshape(theirs.shape)
            error = float(np.max([np.abs(theirs - ours).max(), np.abs(alone[name] - ours[:1]).max()]))
            response = float(np.abs(ours[0] - ours[1]).max())
            passed &= verdict(
                error <= TOLERANCE and response >= LEAST_RESPONSE,
                f"{path.stem:14} {runtime:12} {name:7} largest error {error:.1e}; "
                f"two images differ by up to {response:.2f}",
            )
    return passed


def corners(boxes: np.ndarray) -> np.ndarray:
    return np.clip(np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2]), 0, 1)


def rows_of(outputs: Outputs, picture: int, size: tuple[int, int], threshold: float) -> np.ndarray:
    """A row for each detection: its class, its score, and its corners as fractions."""
    boxes, scores = outputs["boxes"][picture], outputs["scores"][picture]
    if "count" not in outputs:
        slots, classes = np.nonzero(scores > threshold)
        return np.column_stack([classes, scores[slots, classes], corners(boxes[slots])])
    count, classes = outputs["count"][picture], outputs["classes"][picture]
    if boxes[count:].any() or scores[count:].any() or (classes[count:] != -1).any():
        raise ValueError("the rows past the count are not empty")
    if (np.diff(scores) > 0).any():
        raise ValueError("the scores do not fall")
    return np.column_stack([classes, scores, boxes / (size * 2)])[:count]


def count_matches(some: np.ndarray, others: np.ndarray, threshold: float, tolerance: float) -> np.ndarray:
    """How many of `some` are clearly above the threshold, and how many of those are among `others`."""
    clear = some[some[:, 1] > threshold + tolerance]
    matches = sum(bool((np.abs(others - row).max(axis=1) <= tolerance).any()) for row in clear)
    return np.array([len(clear), matches])


def mean_error(exact: list[np.ndarray], found: list[np.ndarray]) -> float:
    """From each exact detection to the nearest that was found. A lost one counts as LOST."""
    errors = [
        np.abs(others - row).max(axis=1).min(initial=LOST)
        for rows, others in zip(exact, found, strict=True)
        for row in rows
    ]
    return float(np.mean(errors))


@dataclass
class Detector:
    """It works in `folder`, on copies."""

    darknet: Path
    runtimes: dict[str, Runtime]
    folder: Path
    name: str
    cfg: str
    data: Path
    pictures: list[Image.Image]
    threshold: float

    def run(self, *words: object) -> None:
        command = [str(word) for word in (self.darknet, *words)]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            sys.exit(f"{' '.join(command)}\n{done.stderr}")

    def calibrate(self) -> None:
        (self.folder / "net.cfg").write_text(self.cfg)
        # With random weights, the default tolerance would leave every layer in floating point.
        flags = ["-no_map", "-images", 16, "-tolerance", 1]
        self.run("detector", "calibrate", self.data, "net.cfg", "net.weights", *flags)

    def own_detections(self, pictures: list[Image.Image], cfg: str, flags: list[str]) -> list[np.ndarray]:
        files = [f"{number}.ppm" for number in range(len(pictures))]
        for picture, file in zip(pictures, files, strict=True):
            picture.save(self.folder / file)
        (self.folder / "own.cfg").write_text(cfg)
        quiet = ["-dont_show", "-nogpu", "-no_tile", "-threads", 1, "-out", "own.json"]
        self.run("detector", "test", self.data, "own.cfg", "net.weights", *files, *quiet, *flags)
        found = []
        for frame in json.loads((self.folder / "own.json").read_text()):
            rows = np.array(
                [
                    [o["class_id"], o["confidence"], *o["relative_coordinates"].values()]
                    for o in frame["objects"]
                ]
            ).reshape(-1, 6)
            found.append(np.hstack([rows[:, :2], corners(rows[:, 2:])]))
        return found

    def check(
        self, precision: Precision, form: str, nms_kind: str = "", size: tuple[int, int] | None = None
    ) -> bool:
        """`form` is flags of `export`. `nms_kind` replaces the cfg's."""
        flags = form.split()
        cfg = self.cfg
        if nms_kind:
            cfg = re.sub(r"(?m)^(nms_kind|beta_nms).*", "", cfg) + f"\nnms_kind={nms_kind}\nbeta_nms=0.3\n"
        (self.folder / "net.cfg").write_text(cfg)
        shown = [*precision.export_flags, *flags, *(["-size", f"{size[0]}x{size[1]}"] if size else [])]
        limits = ["-thresh", self.threshold, "-max_detections", 2000] if "-nms" in flags else []
        self.run("export", "net.cfg", "net.weights", "net.onnx", "-names", self.data, *shown, *limits)
        path = self.folder / "net.onnx"
        onnx.checker.check_model(str(path), full_check=True)
        model = onnx.load(path)
        metadata = {entry.key: entry.value for entry in model.metadata_props}
        if model.model_version != (2 if {"-nms", "-pixels"} & set(flags) else 1):
            raise ValueError(f"the interface's version is {model.model_version}")
        if nms_kind not in ("", metadata["nms_kind"]):
            raise ValueError(f"the cfg's nms_kind={nms_kind} has had no effect")

        # The input is made as the metadata says. Only `pixels` may have any size.
        width, height = int(metadata["width"]), int(metadata["height"])
        takes_pixels = metadata["input"] == "pixels"
        shapes = (
            [(width * 5 // 4, height * 2 // 3), (width // 2 + 1, height + 7)]
            if takes_pixels
            else [(width, height)] * 2
        )
        # A batch of all, and one alone.
        batches = [[p.resize(shapes[0]) for p in self.pictures], [self.pictures[0].resize(shapes[1])]]
        pictures = [picture for batch in batches for picture in batch]
        for key, side in (("width", width), ("height", height)):
            cfg = re.sub(rf"(?m)^{key} *=.*", f"{key}={side}", cfg, count=1)
        own_flags = ["-thresh", str(self.threshold)]
        own_flags += [flag for flag in flags if flag in ("-letter_box", "-agnostic_nms")]
        own_flags += [
            "-nms",
            flags[flags.index("-nms_iou") + 1] if "-nms_iou" in flags else "0.45" if limits else "0",
        ]
        ours = self.own_detections(pictures, cfg, [*precision.own_flags, *own_flags])
        exact = self.own_detections(pictures, cfg, own_flags) if precision.most_loss else []
        own_error = mean_error(exact, ours) if exact else 0
        if exact and own_error < TOLERANCE / 10:
            raise ValueError("INT8 gives FP32's detections, so no layer can be in INT8")

        passed = True
        for runtime, start in self.runtimes.items():
            if runtime == "OpenVINO" and "-symmetric" in shown:
                continue  # That form is for TensorRT, and OpenVINO's integer kernels get it wrong.
            session, theirs = start(path), []
            for batch in batches:
                pixels = np.stack(
                    [np.atleast_3d(p.convert("RGB" if metadata["colour"] == "RGB" else "L")) for p in batch]
                )
                images = pixels.transpose(0, 3, 1, 2) / np.float32(metadata["divide_by"])
                outputs = session(pixels if takes_pixels else images)
                theirs += [
                    rows_of(outputs, i, picture.size, self.threshold) for i, picture in enumerate(batch)
                ]
            pairs = [*zip(ours, theirs, strict=True), *zip(theirs, ours, strict=True)]
            total, matches = np.sum(
                [count_matches(*pair, self.threshold, precision.tolerance) for pair in pairs], axis=0
            )
            is_enough = total >= 2 * LEAST_DETECTIONS if self.threshold < 1 else not any(map(len, theirs))
            # Two kinds of INT8 round apart, so only this shows a range that is wrong.
            loss = mean_error(exact, theirs) / max(own_error, NEGLIGIBLE) if exact else 0
            passed &= verdict(
                is_enough and matches >= precision.least_share * total and loss <= precision.most_loss,
                f"{self.name:14} {runtime:12} {' '.join([*shown, nms_kind]):52} "
                f"{matches / max(total, 1):.1%} of {total // 2} detections within {precision.tolerance}"
                + (f", with {loss:.2f} times our error" if exact else ""),
            )
        return passed

    def check_combinations(self, forms: list[str]) -> bool:
        self.calibrate()
        results = [self.check(*case) for case in itertools.product(PRECISIONS, forms)]
        return all(results)

    def check_options(self, size: tuple[int, int]) -> bool:
        plain, int8 = PRECISIONS[0], PRECISIONS[2]
        results = [
            self.check(plain, "", size=size),
            self.check(int8, "-pixels -nms", size=size),
            self.check(plain, "-pixels -letter_box"),
            self.check(plain, "-nms -nms_iou 0"),
        ]
        for kind, form in itertools.product(NMS_KINDS, ["-nms -agnostic_nms", "-pixels -nms -nms_iou 0.2"]):
            results.append(self.check(plain, form, kind))
        return all(results)


def write_set(folder: Path, pictures: list[Image.Image], classes: int) -> Path:
    """Enough of a data set to calibrate on."""
    for number, picture in enumerate(pictures):
        picture.save(folder / f"photo{number}.ppm")
        (folder / f"photo{number}.txt").write_text("0 0.5 0.5 0.5 0.5\n")
    (folder / "set.txt").write_text("".join(f"photo{number}.ppm\n" for number in range(len(pictures))))
    (folder / "set.names").write_text("".join(f"class {number}\n" for number in range(classes)))
    (folder / "set.data").write_text(f"classes={classes}\ntrain=set.txt\nvalid=set.txt\nnames=set.names\n")
    return folder / "set.data"


def check_cases(tests: Path, runtimes: dict[str, Runtime], folder: Path) -> bool:
    settings = {"STOKER_ONNX_CASES": str(folder), "STOKER_NO_SKIPS": "1"}
    if subprocess.run([tests], env=os.environ | settings, check=False).returncode != 0:
        return False
    results = [check_slots(folder / f"{name}.onnx", runtimes) for name in CASES]
    darknet = tests.with_name("darknet" + tests.suffix)
    photos = [Image.open(file).convert("RGB") for file in sorted(PHOTOS.glob("*.jpg"))[:8]]

    def detector_of(name: str, classes: int, pictures: int, threshold: float) -> Detector:
        shutil.copy(folder / f"{name}.weights", folder / "net.weights")
        cfg, data = (folder / f"{name}.cfg").read_text(), write_set(folder, photos, classes)
        return Detector(darknet, runtimes, folder, name, cfg, data, photos[:pictures], threshold)

    # Its cells score so nearly alike that NMS would go by rounding.
    results.append(detector_of("everything", 3, 2, 0.3).check_combinations(["-pixels"]))
    heads = detector_of("heads", 3, 2, 0.5)
    results += [heads.check_combinations(FORMS), heads.check_options((32, 64))]
    trained = detector_of("yolo-fastest", 80, 8, 0.1)
    results.append(trained.check_combinations(FORMS))
    for kind in NMS_KINDS[:2]:
        results.append(trained.check(PRECISIONS[0], "-pixels -letter_box -nms", kind))
        results.append(replace(trained, threshold=1).check(PRECISIONS[0], "-nms", kind))  # Nothing is found.
    return all(results)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("program", type=Path, help="onnx_tests, which writes the cases, or darknet")
    parser.add_argument("--openvino", action="store_true", help="check in OpenVINO too")
    parser.add_argument("--detector", type=Path, nargs="+", metavar="FILE", help="check this one instead")
    arguments = parser.parse_args()
    runtimes: dict[str, Runtime] = {"ONNX Runtime": in_onnx_runtime}
    if arguments.openvino:
        runtimes["OpenVINO"] = in_openvino
    program = arguments.program.absolute()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if not arguments.detector:
            return 0 if check_cases(program, runtimes, folder) else 1
        if len(arguments.detector) < 4:
            parser.error("--detector takes DATA, CFG, WEIGHTS and at least one picture")
        data, cfg, weights, *files = arguments.detector
        shutil.copy(weights, folder / "net.weights")
        pictures = [Image.open(file).convert("RGB") for file in files]
        detector = Detector(
            program, runtimes, folder, cfg.stem, cfg.read_text(), data.absolute(), pictures, 0.1
        )
        return 0 if detector.check_combinations(FORMS) else 1


if __name__ == "__main__":
    sys.exit(main())
