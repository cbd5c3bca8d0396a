"""Detecting."""

import os
from collections.abc import Iterable, Sequence
from typing import TypeVar, overload

from stoker._images import Image, source_of
from stoker._native import File, Precision, core, hardware, optional_flag, path_text, whole_number
from stoker._results import Box, Detection

AnyImage = TypeVar("AnyImage", bound=Image)


class Detector:
    """A trained network on its device.

    Any thread may call it. Calls on one detector take turns, and several detectors compute at once.
    """

    names: tuple[str, ...]
    size: tuple[int, int]
    """The width and height of the network's input."""
    threshold: float
    """The model's own, which holds when detect() is given none."""
    forward_seconds: float
    """What the network alone took in the latest detect()."""

    def __init__(
        self,
        cfg: File,
        weights: File,
        names: File | Sequence[str] | None = None,
        *,
        device: str = "auto",
        precision: Precision = "auto",
        threads: int | None = None,
        batch: int = 1,
        tile: bool | None = None,
    ) -> None:
        """
        names: a .names or .data file, a data.yaml, or the names themselves. Without it, the classes' numbers.
        device: "auto", "cpu", "cuda", or one such as "cuda:1".
        threads: of the CPU. Without it, every core that the process may use.
        batch: how many pictures of a list go through the network at once.
        tile: whether to detect in tiles too. Without it, the cfg decides.
        """
        self._batch = whole_number("batch", batch)
        if not 1 <= self._batch <= 1024:
            raise ValueError(f"batch must be from 1 to 1024, and is {batch}")
        self._core = core.Detector.open(
            path_text("cfg", cfg),
            path_text("weights", weights),
            path_text("names", names) if isinstance(names, str | os.PathLike) else None,
            hardware(device, precision, threads),
            self._batch,
            optional_flag(tile),
        )
        self.names = tuple(self._core.names())
        if names is not None and not isinstance(names, str | os.PathLike):
            if len(names) != len(self.names):
                raise ValueError(f"{len(names)} names were given, but {cfg} has {len(self.names)} classes")
            self.names = tuple(str(names[class_id]) for class_id in range(len(names)))
        self.size = self._core.size()
        self.threshold = self._core.threshold()
        self.forward_seconds = 0.0

    @overload
    def detect(
        self,
        image: Image,
        threshold: float | None = None,
        *,
        nms_threshold: float = 0.45,
        class_agnostic: bool = False,
    ) -> list[Detection]: ...

    @overload
    def detect(
        self,
        image: list[AnyImage] | tuple[Image, ...],
        threshold: float | None = None,
        *,
        nms_threshold: float = 0.45,
        class_agnostic: bool = False,
    ) -> list[list[Detection]]: ...

    def detect(
        self,
        image: Image | list[AnyImage] | tuple[Image, ...],
        threshold: float | None = None,
        *,
        nms_threshold: float = 0.45,
        class_agnostic: bool = False,
    ) -> list[Detection] | list[list[Detection]]:
        """What is in the image, by falling score. A list of images gives a list of such lists.

        image: a path, a PIL image, or an array of uint8 that is grey, RGB or RGBA. For OpenCV's BGR, give
            frame[..., ::-1], which copies nothing.
        threshold: only scores above it are reported.
        nms_threshold: the overlap above which the weaker of two boxes is dropped; 0 drops none.
        class_agnostic: whether that also holds between classes.
        """
        images: Sequence[Image] = image if isinstance(image, list | tuple) else [image]
        rule = float(self.threshold if threshold is None else threshold), float(nms_threshold)
        found: list[list[Detection]] = []
        seconds = 0.0
        # A batch at a time, so that Ctrl-C is heard and few decoded pictures are held.
        for first in range(0, len(images), self._batch):
            sources = [source_of(one) for one in images[first : first + self._batch]]
            pictures, forward = self._core.detect(sources, *rule, bool(class_agnostic))
            seconds += forward
            found += [self._dress(objects) for objects in pictures]
        self.forward_seconds = seconds
        return found if isinstance(image, list | tuple) else found[0]

    def _dress(self, objects: Iterable[tuple[int, float, float, float, float, float]]) -> list[Detection]:
        return [
            Detection(class_id, self.names[class_id], score, Box(*box)) for class_id, score, *box in objects
        ]

    def __repr__(self) -> str:
        return f"<stoker.Detector of {len(self.names)} classes at {self.size[0]}x{self.size[1]}>"
