"""As much of stoker.h as a benchmark needs, so that it can time a build without installing it."""

import ctypes
from collections.abc import Sequence
from ctypes import c_char_p, c_float, c_int32, c_size_t, c_ssize_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

API_VERSION, DEVICE_CPU, BGR = 1, 1, 1
PRECISIONS = {"fp32": 0, "bf16": 1, "int8": 3}


class Options(ctypes.Structure):
    _fields_ = (
        *((name, c_int32) for name in ("version", "device", "gpu", "precision", "threads", "batch")),
        *((name, c_void_p) for name in ("names", "log", "log_context")),
    )


class Image(ctypes.Structure):
    _fields_ = (
        ("pixels", c_void_p),
        ("width", c_int32),
        ("height", c_int32),
        ("stride", c_ssize_t),
        ("format", c_int32),
    )


class Rule(ctypes.Structure):
    _fields_ = (("threshold", c_float), ("nms_threshold", c_float), ("class_agnostic", c_int32))


class Detector:
    """On the CPU. A `batch` of 0 is what suits it."""

    def __init__(
        self, library: Path, cfg: Path, weights: Path, precision: str, threads: int, batch: int
    ) -> None:
        self.handle = c_void_p()
        self.library = ctypes.CDLL(str(library))
        self.library.stoker_last_error.restype = c_char_p
        options = Options(API_VERSION, DEVICE_CPU, -1, PRECISIONS[precision], threads, batch)
        self.check(
            self.library.stoker_open(
                bytes(cfg), bytes(weights), ctypes.byref(options), ctypes.byref(self.handle)
            )
        )

    def __del__(self) -> None:
        if self.handle:
            self.library.stoker_close(self.handle)

    def check(self, status: int) -> None:
        if status != 0:
            raise RuntimeError(self.library.stoker_last_error().decode())

    def count_objects(self, frames: Sequence[np.ndarray[Any, Any]], rule: Rule) -> int:
        """In BGR frames."""
        images = (Image * len(frames))(
            *(
                Image(frame.ctypes.data, frame.shape[1], frame.shape[0], frame.strides[0], BGR)
                for frame in frames
            )
        )
        results, count, total = c_void_p(), c_size_t(), 0
        self.check(
            self.library.stoker_detect(
                self.handle, images, c_size_t(len(frames)), ctypes.byref(rule), ctypes.byref(results)
            )
        )
        for picture in range(len(frames)):
            self.library.stoker_objects(results, c_size_t(picture), ctypes.byref(count))
            total += count.value
        self.library.stoker_free_results(results)
        return total
