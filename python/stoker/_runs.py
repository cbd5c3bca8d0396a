"""Training, evaluating and exporting."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Literal

from stoker._detector import Detector
from stoker._native import File, Precision, core, hardware, optional_flag, path_text, whole_number
from stoker._results import ClassScore, Evaluation, Progress


@dataclass(frozen=True, slots=True)
class Run:
    """What train() leaves."""

    folder: Path
    data: Path
    cfg: Path
    names: Path
    weights: Path
    """The best ones."""
    onnx: Path | None
    report: Path | None
    evaluation: Evaluation | None
    """Of `weights`, on the validation images."""

    def detector(
        self, *, device: str = "auto", precision: Precision = "auto", threads: int | None = None
    ) -> Detector:
        return Detector(
            self.cfg, self.weights, self.names, device=device, precision=precision, threads=threads
        )


def _evaluation(row: "core.EvaluationRow") -> Evaluation:
    return Evaluation(*row[:-1], tuple(ClassScore(*one) for one in row[-1]))


def _seconds(time: str | timedelta | None) -> float | None:
    if time is None:
        return None
    seconds = time.total_seconds() if isinstance(time, timedelta) else core.parse_duration(str(time))
    if seconds is None:
        raise ValueError(f"time needs its unit, as in '90s', '30m' or '1h30m', and is {time!r}")
    return seconds


def _optional_path(name: str, file: File | None) -> str | None:
    return None if file is None else path_text(name, file)


def _size(size: int | tuple[int, int]) -> tuple[int, int]:
    sides = size if isinstance(size, tuple | list) else (size, size)
    if len(sides) != 2:
        raise ValueError(f"size is one side, or the width and height, and not {size}")
    return whole_number("size", sides[0]), whole_number("size", sides[1])


def train(
    source: File,
    *,
    time: str | timedelta | None = None,
    on_progress: Callable[[Progress], object] | None = None,
    out: File | None = None,
    model: File | None = None,
    pretrained: File | None = None,
    names: File | None = None,
    size: int | tuple[int, int] | None = None,
    batch: int | None = None,
    iterations: int | None = None,
    tile: bool | None = None,
    seed: int | None = None,
    valid: float | None = None,
    skip_unlabelled: bool = False,
    resume: bool = False,
    clear: bool = False,
    device: str = "auto",
    precision: Precision = "auto",
    threads: int | None = None,
) -> Run:
    """From labelled images to a detector, as `darknet detector train FOLDER` does it.

    Whatever is left out is chosen to suit the data, the device and the time. Ctrl-C saves, and then raises
    KeyboardInterrupt; the same call goes on from there. An exception from `on_progress` does the same.
    A second Ctrl-C raises without waiting for the save.

    source: a data set's folder, a data.yaml or a .data file.
    time: the run's length, such as "10m".
    on_progress: called for each step, on this thread. Training does not wait for it.
    out: the folder for all that the run writes. Without it, one under runs/.
    model: the name of one of Stoker's, or a cfg.
    pretrained: a name on the hub, a file, or "none".
    size: of the network's input: one side, or the width and height.
    valid: splits the images anew, with this share for validation.
    skip_unlabelled: leaves out the images that have no label file, which otherwise count as background.
    resume: goes on with the latest run of this source, whatever the other arguments are.
    clear: trains anew, where the same call would go on with its earlier run or give its results.
    """
    row = core.train(
        path_text("source", source),
        hardware(device, precision, threads),
        _seconds(time),
        _optional_path("out", out),
        _optional_path("names", names),
        _optional_path("model", model),
        _optional_path("pretrained", pretrained),
        None if size is None else _size(size),
        None if batch is None else whole_number("batch", batch),
        None if iterations is None else whole_number("iterations", iterations),
        optional_flag(tile),
        None if seed is None else whole_number("seed", seed, 2**64 - 1),
        valid,
        bool(skip_unlabelled),
        bool(resume),
        bool(clear),
        lambda *figures: on_progress(Progress(*figures)) if on_progress is not None else None,
    )
    return Run(*row[:-1], _evaluation(row[-1]) if row[-1] else None)


def evaluate(
    data: File,
    cfg: File,
    weights: File,
    *,
    threshold: float | None = None,
    iou_threshold: float = 0.5,
    tile: bool | None = None,
    skip_unlabelled: bool = False,
    device: str = "auto",
    precision: Precision = "auto",
    threads: int | None = None,
) -> Evaluation:
    """Measures a detector on the validation images, as `darknet detector map -coco` does.

    data: a .data file, a data.yaml or a data set's folder.
    threshold: the score at which precision and recall are taken. Without it, the model's own.
    iou_threshold: the overlap above which a detection matches a label.
    skip_unlabelled: leaves out the images that have no label file.
    """
    files = path_text("data", data), path_text("cfg", cfg), path_text("weights", weights)
    machine = hardware(device, precision, threads)
    return _evaluation(
        core.evaluate(*files, machine, threshold, iou_threshold, optional_flag(tile), bool(skip_unlabelled))
    )


def export(
    cfg: File,
    weights: File,
    output: File,
    *,
    names: File | None = None,
    size: int | tuple[int, int] | None = None,
    precision: Literal["fp32", "fp16", "int8", "int8-symmetric"] = "fp32",
    letter_box: bool = False,
    pixels: bool = False,
    nms: bool = False,
    threshold: float | None = None,
    nms_threshold: float | None = None,
    class_agnostic: bool = False,
    max_detections: int | None = None,
) -> Path:
    """Writes the detector as an ONNX file, as `darknet export` does, and returns its path.

    names: a .names or .data file, for the metadata. Without it, one beside the weights.
    size: of the network's input: one side, or the width and height.
    letter_box: keeps a picture's aspect ratio, whatever the cfg says.
    pixels: the model takes 8-bit pictures of any size, and resizes them.
    nms: the model gives the final detections. The keywords after it are those of Detector.detect().
    max_detections: the most for one picture; 300 without it.
    """
    file = Path(path_text("output", output))
    if file.suffix.lower() != ".onnx":
        raise ValueError(f"ONNX is the only format, so the output's name must end in .onnx, and is {file}")
    core.export(
        path_text("cfg", cfg),
        path_text("weights", weights),
        str(file),
        _optional_path("names", names),
        None if size is None else _size(size),
        str(precision),
        bool(letter_box),
        bool(pixels),
        bool(nms),
        threshold,
        nms_threshold,
        bool(class_agnostic),
        None if max_detections is None else whole_number("max_detections", max_detections),
    )
    return file
