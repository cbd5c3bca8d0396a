from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

_ClassRow: TypeAlias = tuple[int, str, int, float, float, float]
EvaluationRow: TypeAlias = tuple[float, float | None, float | None, float, float, int, list[_ClassRow]]

version: str

class Error(RuntimeError): ...

class Hardware:
    def __init__(self, device: str, precision: str, threads: int, /) -> None: ...

class Detector:
    @staticmethod
    def open(
        cfg: str, weights: str, names: str | None, hardware: Hardware, batch: int, tile: bool | None
    ) -> Detector: ...
    def names(self) -> list[str]: ...
    def size(self) -> tuple[int, int]: ...
    def threshold(self) -> float: ...
    def detect(
        self, images: list[str | NDArray[np.uint8]], threshold: float, nms: float, class_agnostic: bool, /
    ) -> tuple[list[list[tuple[int, float, float, float, float, float]]], float]: ...

def evaluate(
    data: str,
    cfg: str,
    weights: str,
    hardware: Hardware,
    threshold: float | None,
    iou_threshold: float,
    tile: bool | None,
    skip_unlabelled: bool,
) -> EvaluationRow: ...
def export(
    cfg: str,
    weights: str,
    output: str,
    names: str | None,
    size: tuple[int, int] | None,
    precision: str,
    letter_box: bool,
    pixels: bool,
    nms: bool,
    threshold: float | None,
    nms_threshold: float | None,
    class_agnostic: bool,
    max_detections: int | None,
) -> None: ...
def parse_duration(text: str, /) -> float | None: ...
def train(
    source: str,
    hardware: Hardware,
    seconds: float | None,
    folder: str | None,
    names: str | None,
    model: str | None,
    pretrained: str | None,
    size: tuple[int, int] | None,
    batch: int | None,
    iterations: int | None,
    tile: bool | None,
    seed: int | None,
    valid: float | None,
    skip_unlabelled: bool,
    resume: bool,
    clear: bool,
    on_progress: Callable[[int, int, float, float, float, float | None, float | None], object],
) -> tuple[Path, Path, Path, Path, Path, Path | None, Path | None, EvaluationRow | None]: ...
