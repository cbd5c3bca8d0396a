#!/usr/bin/env python3
"""Compares the speed of `detector map` with Darknet's.

Each side is a whole process, timed by the wall clock, start-up included. They take turns, and the ratio is
the median over the rounds. Give trained weights: with others, Darknet spends its time in NMS.

  scripts/bench_map.py bccd.data bccd.cfg backup/bccd_final.weights -darknet ../darknet/darknet
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from darknet_cfg import find_path, listed_images, read_sections

ROOT = Path(__file__).resolve().parent.parent
MAP_LINE = re.compile(r"mean average precision \(mAP@0\.50\) = ([0-9.]+)")
# Darknet's resize loses the last row of some pictures, and its AVX build has a faulty maxpool.
MOST_MAP_GAP = 0.01


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    score: float


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name in ["data", "cfg", "weights"]:
        parser.add_argument(name, type=Path)
    parser.add_argument("-darknet", type=Path, required=True, help="Darknet's executable")
    parser.add_argument("-stoker", type=Path, default=ROOT / "darknet", help="ours")
    parser.add_argument(
        "-device", choices=["cpu", "cuda"], default="cpu", help="ours; Darknet's build decides for it"
    )
    parser.add_argument("-threads", type=int, default=len(os.sched_getaffinity(0)), help="of each side")
    parser.add_argument("-rounds", type=int, default=3)
    args = parser.parse_args()
    if min(args.threads, args.rounds) < 1:
        parser.error("-threads and -rounds must be at least 1")
    return args


def write_validation_data(data: Path, folder: Path) -> Path:
    """A .data file and a validation list that Darknet can use from any working directory."""
    keys = read_sections(data)[0].keys
    if "valid" not in keys or "names" not in keys:
        raise ValueError(f"{data} needs the keys valid and names")
    (folder / "valid.txt").write_text("".join(f"{image}\n" for image in listed_images(data, "valid")))
    copy = folder / "valid.data"
    copy.write_text(f"valid={folder / 'valid.txt'}\nnames={find_path(keys['names'], data)}\n")
    return copy


def time_map(command: list[str], folder: Path, threads: int) -> Run:
    started = time.perf_counter()
    with subprocess.Popen(
        command,
        cwd=folder,
        env=os.environ | {"OMP_NUM_THREADS": str(threads)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    ) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    seconds = time.perf_counter() - started
    found = MAP_LINE.search(output)
    if process.returncode != 0 or found is None:
        raise ValueError(f"{command[0]} gave no mAP:\n{output[-2000:]}")
    return Run(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024, float(found[1]))


def measure(args: argparse.Namespace) -> dict[str, list[Run]]:
    runs: dict[str, list[Run]] = {"Stoker": [], "Darknet": []}
    with tempfile.TemporaryDirectory(prefix="stoker-bench-") as name:
        folder = Path(name)
        words = [
            "detector",
            "map",
            write_validation_data(args.data, folder),
            args.cfg.absolute(),
            args.weights.absolute(),
        ]
        commands = {
            "Stoker": [args.stoker.absolute(), *words, "-device", args.device, "-threads", args.threads],
            "Darknet": [args.darknet.absolute(), *words],
        }
        for turn in range(args.rounds):
            for side in sorted(commands, reverse=turn % 2 == 1):
                runs[side].append(time_map(list(map(str, commands[side])), folder, args.threads))
                print(f"{side}, round {turn + 1}: {runs[side][-1].seconds:.2f} s", file=sys.stderr)
    return runs


def main() -> int:
    runs = measure(parse_arguments())
    print(f"{'':8} {'time':>9} {'CPU time':>9} {'peak RAM':>9} {'mAP@0.50':>9}")
    for side, turns in runs.items():
        wall, cpu = median(run.seconds for run in turns), median(run.cpu_seconds for run in turns)
        peak = max(run.peak_bytes for run in turns) / 1e9
        print(f"{side:8} {wall:7.2f} s {cpu:7.2f} s {peak:6.2f} GB {turns[0].score:9.6f}")
    ours, theirs = runs["Stoker"], runs["Darknet"]
    ratios = [b.seconds / a.seconds for a, b in zip(ours, theirs, strict=True)]
    print(f"Stoker is {median(ratios):.2f}x as fast (from {min(ratios):.2f} to {max(ratios):.2f}).")
    if abs(ours[0].score - theirs[0].score) > MOST_MAP_GAP:
        raise ValueError("the two mAPs differ, so the sides did not do the same work")
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")
