"""What the calls give back."""

from dataclasses import dataclass
from typing import NamedTuple


class Box(NamedTuple):
    """In pixels, and within the picture."""

    left: float
    top: float
    right: float
    bottom: float


@dataclass(frozen=True, slots=True)
class Detection:
    class_id: int
    name: str
    score: float
    box: Box


@dataclass(frozen=True, slots=True)
class ClassScore:
    class_id: int
    name: str
    objects: int
    """How many are labelled."""
    average_precision: float
    precision: float
    recall: float


@dataclass(frozen=True, slots=True)
class Evaluation:
    map: float
    """The mAP of `darknet detector map`, in which a class without labels counts as 0."""
    ap50: float | None
    """By COCO's rule, like `ap`, which is its mean over the overlaps 0.5 to 0.95. None without labels."""
    ap: float | None
    precision: float
    """At the threshold, like `recall`."""
    recall: float
    images: int
    classes: tuple[ClassScore, ...]


@dataclass(frozen=True, slots=True)
class Progress:
    """Where a training run stands after a step."""

    iteration: int
    last_iteration: int
    """It moves, in a run that is fitted to a time."""
    loss: float
    average_loss: float
    learning_rate: float
    seconds_left: float | None
    map: float | None
    """Of the latest check."""

    def __str__(self) -> str:
        text = f"iteration {self.iteration} of {self.last_iteration}: loss {self.average_loss:.4f}"
        if self.map is not None:
            text += f", mAP {self.map:.3f}"
        if self.seconds_left is not None:
            text += f", {self.seconds_left:.0f} s left"
        return text
