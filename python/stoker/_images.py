"""Turns what users call an image into a path or an array of bytes, without copying an array."""

import os
import sys
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from stoker._native import File, path_text

LONGEST_SIDE = 1 << 20


class HasArray(Protocol):
    """A numpy array, or a tensor on the CPU."""

    def __array__(self) -> object: ...


class HasArrayInterface(Protocol):
    """A PIL image."""

    @property
    def __array_interface__(self) -> object: ...


Image = File | HasArray | HasArrayInterface


def from_pil(image: object) -> object:
    # Whoever has such an image has imported Pillow.
    pil = sys.modules.get("PIL.Image")
    if pil is None or not isinstance(image, pil.Image) or image.mode in ("L", "RGB", "RGBA"):
        return image
    if image.mode == "F" or image.mode.startswith("I"):
        raise ValueError(
            f"the image has the mode {image.mode}, with more than 8 bits. Scale it to 0..255 and convert "
            "it to 'L', or give its file's path."
        )
    return image.convert("RGBA" if "transparency" in image.info else "RGB")


def shape_advice(shape: tuple[int, ...]) -> str:
    if len(shape) == 4:
        return " For a batch, give list(images)."
    if len(shape) == 3 and shape[0] in (1, 3, 4):
        return " If the channels come first, give image.transpose(1, 2, 0)."
    return ""


def source_of(image: Image) -> str | NDArray[np.uint8]:
    if isinstance(image, str | os.PathLike):
        return path_text("the image", image)
    if not hasattr(type(image), "__array__") and not hasattr(type(image), "__array_interface__"):
        advice = " cv2.imread() and a camera's read() give None when they fail." if image is None else ""
        raise TypeError(f"an image is a path, an array or a PIL image, not {type(image).__name__}.{advice}")
    array = np.asarray(from_pil(image))
    if array.dtype != np.uint8:
        raise TypeError(
            f"the image holds {array.dtype}, and must hold uint8. Scale it to 0..255, and convert it."
        )
    shape = array.shape
    if array.ndim == 2:
        array = array[..., np.newaxis]
    if array.ndim != 3 or array.shape[2] not in (1, 3, 4):
        raise ValueError(
            f"the image has the shape {shape}, and must be height x width, with or without 1, 3 or 4 "
            f"channels after them.{shape_advice(shape)}"
        )
    if array.size == 0 or max(shape) > LONGEST_SIDE:
        raise ValueError(f"the image has the shape {shape}, and each side must be from 1 to {LONGEST_SIDE}")
    return array
