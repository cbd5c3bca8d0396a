#!/usr/bin/env python3
"""Times a whole detection from Python, from a camera's BGR frame to boxes after NMS, in fp32 on the CPU.

Stoker, OpenCV's DNN module and ONNX Runtime get the same network, frame and threads, and take turns. The
script fails if Stoker's call costs over 10% more than its forward pass. It needs stoker, cv2 and onnxruntime.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import onnxruntime

import stoker
from darknet_cfg import read_cfg
from inference_models import write_random_weights

WARMUP = 2
NMS = 0.45
MOST_OVERHEAD = 0.10

# It returns the number of objects.
Call = Callable[[np.ndarray], int]


def opencv_call(cfg: Path, weights: Path, size: tuple[int, int], threshold: float) -> Call:
    model = cv2.dnn.DetectionModel(cv2.dnn.readNetFromDarknet(str(cfg), str(weights)))
    model.setInputParams(scale=1 / 255, size=size, swapRB=True)
    return lambda frame: len(model.detect(frame, threshold, NMS)[0])


def onnx_call(file: Path, size: tuple[int, int], threshold: float, threads: int) -> Call:
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(str(file), settings, providers=["CPUExecutionProvider"])

    def call(frame: np.ndarray) -> int:
        images = cv2.dnn.blobFromImage(frame, 1 / 255, size, swapRB=True)
        boxes, scores = (output[0] for output in session.run(["boxes", "scores"], {"images": images}))
        slots, classes = np.divmod(np.flatnonzero(scores > threshold), scores.shape[1])
        rects = boxes[slots] * np.tile(frame.shape[1::-1], 2)
        rects[:, :2] -= rects[:, 2:] / 2
        return len(
            cv2.dnn.NMSBoxesBatched(rects, scores[slots, classes], classes.astype(np.int32), threshold, NMS)
        )

    return call


def measure(options: argparse.Namespace, folder: Path) -> float:
    """Prints the table, and returns the share by which Stoker's call exceeds its forward pass."""
    cfg, weights = options.cfg, options.weights or folder / "random.weights"
    if not options.weights:
        write_random_weights(read_cfg(cfg), weights)
    noise = np.random.default_rng(1).integers(0, 256, (480, 640, 3), np.uint8)
    frame = cv2.resize(cv2.imread(str(options.image)), (640, 480)) if options.image else noise
    detector = stoker.Detector(cfg, weights, device="cpu", threads=options.threads)
    threshold = detector.threshold
    if (
        not options.weights
    ):  # Random weights score every box alike, so this takes as many as a busy scene has.
        threshold = detector.detect(frame[..., ::-1], 0.2, nms_threshold=0)[100].score
    forward: list[float] = []

    def ours(frame: np.ndarray) -> int:
        found = detector.detect(frame[..., ::-1], threshold, nms_threshold=NMS)
        forward.append(detector.forward_seconds)
        return len(found)

    exported = stoker.export(cfg, weights, folder / "net.onnx")
    calls = {
        "Stoker": ours,
        f"ONNX Runtime {onnxruntime.__version__}": onnx_call(
            exported, detector.size, threshold, options.threads
        ),
    }
    if hasattr(cv2.dnn, "readNetFromDarknet"):
        calls[f"OpenCV {cv2.__version__} DNN"] = opencv_call(cfg, weights, detector.size, threshold)
    else:
        print(f"OpenCV {cv2.__version__} reads no Darknet files. For its row, install 'opencv-python<5'.\n")

    seconds: dict[str, list[float]] = {name: [] for name in calls}
    objects, overheads = {}, []
    for _ in range(options.rounds):
        for name, call in calls.items():
            time.sleep(0.2)  # the last peer's threads stop spinning
            for number in range(WARMUP + options.calls):
                started = time.perf_counter()
                objects[name] = call(frame)
                taken = time.perf_counter() - started
                if number >= WARMUP:
                    seconds[name].append(taken)
                    overheads += [taken / forward[-1] - 1] if call is ours else []

    print(
        f"{cfg.stem} on a 640x480 frame, {options.threads} threads. Milliseconds: the median (the least).\n"
    )
    print("| | whole call | ratio | objects |\n|---|---|---|---|")
    for name, times in seconds.items():
        median = statistics.median(times)
        ratio = median / statistics.median(seconds["Stoker"])
        print(f"| {name} | {1000 * median:.1f} ({1000 * min(times):.1f}) | {ratio:.2f} | {objects[name]} |")
    return statistics.median(overheads)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "cfg", type=Path, nargs="?", default=Path(__file__).parents[1] / "cfg/yolov4-tiny.cfg"
    )
    parser.add_argument("weights", type=Path, nargs="?", help="without them, random ones")
    parser.add_argument("-image", type=Path, help="without it, noise")
    parser.add_argument("-threads", type=int, default=cv2.getNumberOfCPUs())
    parser.add_argument("-calls", type=int, default=20, help="timed in each round")
    parser.add_argument("-rounds", type=int, default=3)
    options = parser.parse_args()
    options.cfg = options.cfg.resolve()
    options.weights, options.image = (file and file.resolve() for file in (options.weights, options.image))
    cv2.setNumThreads(options.threads)
    home = Path.cwd()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)  # for the export's record of outputs
        overhead = measure(options, Path(folder))
        os.chdir(home)
    print(
        f"\nStoker's call costs {overhead:.1%} more than its forward pass. The limit is {MOST_OVERHEAD:.0%}."
    )
    sys.exit(0 if overhead <= MOST_OVERHEAD else 1)


if __name__ == "__main__":
    main()
