#!/usr/bin/env python3
"""Imports detectors from ONNX, and compares Stoker's detections on a photo with ONNX Runtime's.

Usage: check_import.py ./darknet PHOTO [-yolox yolox_nano.onnx]
It needs the packages ultralytics, onnx, onnxscript, onnxslim and onnxruntime.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnxruntime

# The options of Ultralytics' export, for each file of each family.
ULTRALYTICS: dict[str, dict[str, dict[str, Any]]] = {
    "yolov5n": {"yolov5n": {}, "yolov5n-set9": {"opset": 9, "simplify": False}},
    "yolov8n": {"yolov8n": {}, "yolov8n-dynamic": {"dynamic": True, "opset": 12, "simplify": False}},
    "yolo11n": {
        "yolo11n": {},
        "yolo11n-dynamic": {"dynamic": True},
        "yolo11n-unsimplified": {"dynamic": True, "simplify": False},
        "yolo11n-fp16": {"quantize": 16},
    },
}
# The head, and the options of PyTorch's export. Its newer exporter puts the weights in a second file.
SMALL: dict[str, tuple[str, dict[str, Any]]] = {
    "small-anchors": (
        "anchors",
        {"dynamo": False, "opset_version": 12, "dynamic_axes": {"images": {0: "n"}}},
    ),
    "small-anchors-dynamo": ("anchors", {"dynamo": True}),
    "small-yolox-decoded": ("centre", {"dynamo": False, "opset_version": 11}),
    "small-early-yolov8": ("distances", {"dynamo": False, "opset_version": 17}),
}
CLAIMS = 300  # at most so many pairs of a box and a class go into NMS
NMS_THRESHOLD = 0.45
# In scores and in fractions of the picture. With FP16, ONNX Runtime also rounds the values between layers.
TOLERANCE, FP16_TOLERANCE = 1e-4, 1e-2


def make_missing_files(folder: Path, photo: np.ndarray) -> None:
    def is_missing(name: str) -> bool:
        return not (folder / f"{name}.onnx").exists()

    if not any(map(is_missing, [*SMALL, *(name for files in ULTRALYTICS.values() for name in files)])):
        return
    # Read at import: no look-ups on the network, and no installing.
    os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", YOLO_VERBOSE="0", OMP_NUM_THREADS="1")
    import import_cases

    for family, files in ULTRALYTICS.items():
        if any(map(is_missing, files)):
            import_cases.export_ultralytics(family, files, photo, folder)
    for name in filter(is_missing, SMALL):
        import_cases.export_small(*SMALL[name], photo, folder / f"{name}.onnx")


def decode_yolox(rows: np.ndarray, height: int, width: int) -> None:
    cells = [(x, y, s) for s in (8, 16, 32) for y in range(height // s) for x in range(width // s)]
    corners, strides = np.hsplit(np.array(cells), [2])
    rows[:, :2] = (rows[:, :2] + corners) * strides
    rows[:, 2:4] = np.exp(rows[:, 2:4]) * strides


def reference(path: Path, photo: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The photo at the network's size, and ONNX Runtime's boxes and scores for it."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    images, _, height, width = session.get_inputs()[0].shape
    if isinstance(height, str):
        height, width = json.loads(session.get_modelmeta().custom_metadata_map["imgsz"])
    picture = cv2.resize(photo, (width, height), interpolation=cv2.INTER_AREA)
    pixels = picture if "yolox" in path.stem else picture[..., ::-1] / 255
    batch = np.repeat(pixels.transpose(2, 0, 1)[None], 1 if isinstance(images, str) else images, 0)
    rows = session.run(None, {session.get_inputs()[0].name: batch.astype(np.float32)})[0][0]
    if rows.shape[0] < rows.shape[1]:
        rows, scores = rows.T, rows.T[:, 4:]
    else:
        scores = rows[:, 4:5] * rows[:, 5:]
    if path.stem == "yolox":
        decode_yolox(rows, height, width)
    return picture, rows[:, :4] / [width, height, width, height], scores


def detect(darknet: Path, path: Path, picture: np.ndarray, threshold: float) -> np.ndarray:
    """Imports the file. Each row is a class, a box and a score."""
    name = path.stem
    cv2.imwrite(str(path.with_suffix(".png")), picture)
    path.with_suffix(".data").write_text(f"names={name}.names\n")
    test = ["detector", "test", *(f"{name}.{ending}" for ending in ("data", "cfg", "weights", "png"))]
    flags = ["-thresh", f"{threshold:.9f}", "-dont_show", "-out", f"{name}.json"]
    settings = os.environ | {"STOKER_CPU_PRECISION": "fp32"}
    for arguments in (["import", path.name, name], test + flags):
        subprocess.run(
            [darknet, *arguments], cwd=path.parent, env=settings, check=True, capture_output=True, text=True
        )
    objects = json.loads(path.with_suffix(".json").read_text(encoding="utf-8"))[0]["objects"]
    rows = [[o["class_id"], *o["relative_coordinates"].values(), o["confidence"]] for o in objects]
    detections: np.ndarray = np.array(rows).reshape(-1, 6)
    return detections


def claims_above(boxes: np.ndarray, scores: np.ndarray, threshold: float) -> np.ndarray:
    slots, classes = np.nonzero(scores > threshold)
    claims: np.ndarray = np.column_stack([classes, boxes[slots], scores[slots, classes]])
    return claims


def suppress(claims: np.ndarray) -> np.ndarray:
    corners = np.column_stack([claims[:, 1:3] - claims[:, 3:5] / 2, claims[:, 3:5]])
    scores, classes = claims[:, 5].tolist(), claims[:, 0].astype(int).tolist()
    return claims[list(cv2.dnn.NMSBoxesBatched(corners.tolist(), scores, classes, 0, NMS_THRESHOLD))]


def check(darknet: Path, path: Path, photo: np.ndarray) -> bool:
    picture, boxes, scores = reference(path, photo)
    # The threshold lies in the widest gap among the best scores, so that rounding moves none across it.
    best = np.sort(scores, axis=None)[::-1][CLAIMS // 2 : CLAIMS]
    gap = int(np.argmax(best[:-1] - best[1:]))
    threshold = float(best[gap] + best[gap + 1]) / 2
    try:
        ours = detect(darknet, path, picture, threshold)
    except subprocess.CalledProcessError as failure:
        print(f"{path.stem:22} FAILED: {failure.stderr}")
        return False

    theirs = suppress(claims_above(boxes, scores, threshold))
    count, tolerance, slack = len(theirs), TOLERANCE, 0
    if "fp16" in path.stem:
        # Its rounding does move scores across the threshold, and can change which of two boxes wins.
        theirs, tolerance, slack = claims_above(boxes, scores, 0.9 * threshold), FP16_TOLERANCE, count // 10
    error = np.abs(ours[:, None] - theirs).max(axis=2).min(axis=1).max() if len(ours) > 0 else np.inf
    # Outputs that hardly depended on the picture would agree whatever the layers did.
    response = np.abs(reference(path, photo[::-1])[1] - boxes).max()
    passed = bool(error <= tolerance and abs(len(ours) - count) <= slack and response > 100 * TOLERANCE)
    print(
        f"{path.stem:22} {len(ours):3} detections, and {count:3} in ONNX Runtime; largest error {error:.1e}; "
        f"another picture moves boxes by {response:.2f}: {'passed' if passed else 'FAILED'}"
    )
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("darknet", type=Path)
    parser.add_argument("photo", type=Path)
    parser.add_argument("-yolox", type=Path, help="a published YOLOX, which does not decode its boxes")
    parser.add_argument("-keep", type=Path, help="a folder for the files, where a later run finds them")
    args = parser.parse_args()
    photo = cv2.imread(str(args.photo))
    if photo is None:
        parser.error(f"{args.photo} is no picture")
    with tempfile.TemporaryDirectory() as temporary:
        folder = (args.keep or Path(temporary)).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        make_missing_files(folder, photo)
        if args.yolox:
            (folder / "yolox.onnx").write_bytes(args.yolox.read_bytes())
        results = [check(args.darknet.absolute(), path, photo) for path in sorted(folder.glob("*.onnx"))]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
