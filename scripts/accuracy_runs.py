"""Runs Stoker to its end, and gives the accuracy that it had reached at each moment."""

import re
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from accuracy_set import score


@dataclass(frozen=True)
class Point:
    seconds: float
    images: int
    map50: float
    map50_95: float


def announced_files(command: list[object], folder: Path, pattern: str) -> list[tuple[float, Path]]:
    """The files that the process names by `pattern`, each with the seconds since the process was started."""
    started = time.perf_counter()
    files = []
    with (
        (folder / "log.txt").open("w") as log,
        subprocess.Popen(
            list(map(str, command)),
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        ) as process,
    ):
        assert process.stdout is not None
        for line in process.stdout:
            log.write(line)
            if found := re.match(pattern, line):
                files.append((time.perf_counter() - started, folder / found[1]))
    if process.returncode != 0 or not files:
        raise SystemExit(f"The run failed. See {folder / 'log.txt'}")
    return files


def run_stoker(
    work: Path, folder: Path, stoker: Path, init_flags: list[object], train_flags: list[object]
) -> list[Point]:
    """The time of `init` counts too. The checkpoints are scored once the run is over."""

    def run(verb: str, *words: object) -> None:
        command = list(map(str, [stoker, "detector", verb, *words]))
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if done.returncode != 0:
            raise SystemExit(done.stderr)

    started = time.perf_counter()
    run("init", work / "set/data.yaml", "-name", "set", *init_flags)
    head_start = time.perf_counter() - started
    cfg = next(folder.glob("set-*.cfg"))
    command = [stoker, "detector", "train", "set.data", cfg, "-map", *train_flags]
    files = announced_files(command, folder, r"Saving weights to (.+_(?:\d+|final)\.weights)")

    (folder / "score.data").write_text(f"valid={work}/truth.json\nnames={work}/truth.names\nresults=.\n")
    points: list[Point] = []
    for seconds, weights in files:
        seen = int.from_bytes(weights.read_bytes()[12:20], "little")
        if points and points[-1].images == seen:
            continue
        run("valid", "score.data", cfg, weights)
        points.append(
            Point(head_start + seconds, seen, *score(work / "truth.json", folder / "coco_results.json"))
        )
        weights.unlink()
    return points
