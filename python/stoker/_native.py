"""Loads the compiled module, and holds what all calls to it share."""

import os
from typing import Literal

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

__all__ = ["File", "Precision", "core", "hardware", "path_text"]

File = str | os.PathLike[str]
Precision = Literal["auto", "fp32", "bf16", "fp16"]


def path_text(name: str, file: File) -> str:
    """`name` is the argument's, for the message."""
    if not isinstance(file, str | os.PathLike):
        raise TypeError(f"{name} must be a path, and not {type(file).__name__}")
    text = os.fsdecode(file)
    if not text or "\0" in text:
        raise ValueError(f"{name} must be a path, and {text[:40]!r} is none")
    return text


def hardware(device: str, precision: Precision, threads: int | None) -> core.Hardware:
    return core.Hardware(str(device), str(precision), 0 if threads is None else threads)
