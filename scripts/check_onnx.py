#!/usr/bin/env python3
"""Checks exported detectors with onnx.checker, and compares ONNX Runtime's outputs with Stoker's.

Usage: check_onnx.py build/onnx_tests        It needs the packages onnx and onnxruntime.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime

import onnx

CASES = ["everything", "yolo-fastest", "yolov4-tiny", "yolov7-tiny"]
TOLERANCE = 1e-4
# Outputs that hardly depended on the image would agree whatever the layers did.
LEAST_RESPONSE = 100 * TOLERANCE


def check(path: Path) -> bool:
    onnx.checker.check_model(str(path), full_check=True)
    session = onnxruntime.InferenceSession(str(path), providers=["CPUExecutionProvider"])
    shape = session.get_inputs()[0].shape
    images = np.fromfile(path.with_suffix(".images"), np.float32).reshape(-1, *shape[1:])
    passed = True
    for output in session.get_outputs():
        ours = np.fromfile(path.with_suffix(f".{output.name}"), np.float32).reshape(-1, *output.shape[1:])
        batched = session.run([output.name], {"images": images})[0]
        alone = session.run([output.name], {"images": images[:1]})[0]
        error = float(np.max([np.abs(batched - ours).max(), np.abs(alone - ours[:1]).max()]))
        response = float(np.abs(ours[0] - ours[1]).max())
        sound = batched.shape == ours.shape and error <= TOLERANCE and response >= LEAST_RESPONSE
        print(
            f"{path.stem:14} {output.name:7} largest error {error:.1e}; largest value {ours.max():.2f}; "
            f"two images differ by up to {response:.2f}: {'passed' if sound else 'FAILED'}"
        )
        passed &= sound
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tests", type=Path, help="the test executable that writes the cases")
    tests = parser.parse_args().tests.absolute()
    with tempfile.TemporaryDirectory() as folder:
        settings = {"STOKER_ONNX_CASES": folder, "STOKER_NO_SKIPS": "1"}
        if subprocess.run([tests], env=os.environ | settings, check=False).returncode != 0:
            return 1
        results = [check(Path(folder, f"{name}.onnx")) for name in CASES]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
