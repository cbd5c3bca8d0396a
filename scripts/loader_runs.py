"""Runs Stoker and Darknet for the loader benchmark."""

import json
import os
import subprocess
import time
from collections import deque
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import Any

from bench_runs import ITERATION_LINE, RunFailed
from darknet_cfg import Section, format_cfg, read_cfg

CFG_FOLDER = Path(__file__).resolve().parent.parent / "cfg"
CLASSES = 3
BATCH = 64


def write_idle_cfg(path: Path, **net_keys: object) -> Path:
    """yolov4-tiny's input and augmentation, on a network that costs next to nothing."""
    stock = read_cfg(CFG_FOLDER / "yolov4-tiny.cfg")
    net, head = stock[0], stock[-1]
    net.keys |= {"batch": str(BATCH), "subdivisions": "1", "learning_rate": "0.00001"}
    net.keys |= {key: str(value) for key, value in net_keys.items()}
    head.keys |= {"classes": str(CLASSES), "mask": "0"}
    sparse = {"filters": str(CLASSES + 5), "size": "1", "stride": "32", "activation": "linear"}
    path.write_text(format_cfg([net, Section("convolutional", "", sparse), head]))
    return path


def run_stoker(stoker: Path, *arguments: object) -> str:
    done = subprocess.run([str(stoker), *map(str, arguments)], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RunFailed(f"{stoker} failed:\n{done.stderr[-2000:]}")
    return done.stdout


def stoker_json(stoker: Path, *arguments: object) -> dict[str, Any]:
    report: dict[str, Any] = json.loads(run_stoker(stoker, *arguments, "-json"))
    return report


def iterations_of(command: list[object], folder: Path) -> Generator[int, None, None]:
    """Yields the id of a training process each time that it ends an iteration. Closing this ends it."""
    words = [str(word) for word in command]
    last_lines: deque[str] = deque(maxlen=15)
    with subprocess.Popen(
        words,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as process:
        try:
            for line in process.stdout or []:
                last_lines.append(line)
                if ITERATION_LINE.search(line):
                    yield process.pid
        finally:
            process.kill()
    raise RunFailed(f"{words[0]} ended early:\n{''.join(last_lines)}")


def main_thread_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/task/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def memory_bytes(pid: int, field: str) -> int:
    """`field` is VmRSS for the memory in use now, or VmHWM for its peak."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(1024 * int(line.split()[1]) for line in lines if line.startswith(f"{field}:"))


def darknet_rate(darknet: Path, data: Path, cfg: Path, seconds: float) -> float:
    """The images a second of Darknet's loader, from whole iterations of the idle network.

    Its training thread still copies each batch and draws a chart. That thread's share of the cores is taken
    off the clock, which can only flatter Darknet.
    """
    command: list[object] = [
        "env",
        "OMP_NUM_THREADS=1",
        darknet,
        "detector",
        "train",
        data,
        cfg,
        "-dont_show",
    ]
    cores = len(os.sched_getaffinity(0))
    with closing(iterations_of(command, cfg.parent)) as iterations:
        pid = next(iterations)
        started, busy_before = time.perf_counter(), main_thread_seconds(pid)
        count, elapsed = 0, 0.0
        while count < 2 or elapsed < seconds:
            next(iterations)
            count += 1
            elapsed = time.perf_counter() - started
        return count * BATCH / (elapsed - (main_thread_seconds(pid) - busy_before) / cores)
