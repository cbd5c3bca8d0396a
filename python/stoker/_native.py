"""Loads the compiled module, and holds what all calls to it share."""

import operator
import os
from typing import Literal, SupportsIndex

# GCC's OpenMP threads spin for milliseconds at each barrier, which is ruinous on cores that they share with
# the loader. The library reads the setting once, as it loads. A user's own is kept; no child inherits ours.
_shorten_spin = not {"GOMP_SPINCOUNT", "OMP_WAIT_POLICY"} & os.environ.keys()
if _shorten_spin:
    os.environ["GOMP_SPINCOUNT"] = "3000"
try:
    import stoker._core as core
finally:
    if _shorten_spin:
        del os.environ["GOMP_SPINCOUNT"]

__all__ = ["File", "Precision", "core", "hardware", "optional_flag", "path_text", "whole_number"]

File = str | os.PathLike[str]
Precision = Literal["auto", "fp32", "bf16", "fp16", "int8"]


def path_text(name: str, file: File) -> str:
    """`name` is the argument's, for the message."""
    if not isinstance(file, str | os.PathLike):
        raise TypeError(f"{name} must be a path, and not {type(file).__name__}")
    text = os.fsdecode(file)
    if not text or "\0" in text:
        raise ValueError(f"{name} must be a path, and {text[:40]!r} is none")
    return text


def whole_number(name: str, value: object, most: int = 2**31 - 1) -> int:
    """The compiled module would refuse any other without naming it."""
    if not isinstance(value, SupportsIndex):
        raise TypeError(f"{name} must be a whole number, and is {value!r}")
    number = operator.index(value)
    if not 0 <= number <= most:
        raise ValueError(f"{name} is too {'small' if number < 0 else 'large'}: {number}")
    return number


def optional_flag(value: bool | None) -> bool | None:
    return None if value is None else bool(value)


def hardware(device: str, precision: Precision, threads: int | None) -> core.Hardware:
    return core.Hardware(
        str(device), str(precision), 0 if threads is None else whole_number("threads", threads)
    )
