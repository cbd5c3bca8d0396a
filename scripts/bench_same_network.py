#!/usr/bin/env python3
"""Trains YOLO11n from scratch in Stoker and in Ultralytics, with the same size, batch and epochs.

  scripts/bench_same_network.py bccd.data WORK -epochs 50

Stoker gets the network from Ultralytics' own export, and pycocotools scores the final weights of both.
It needs `pip install ultralytics pycocotools onnx`. Each finished run is kept in WORK, so the same
command goes on with a race that was interrupted.
"""

import argparse
import json
import math
import re
import statistics
import subprocess
import sys
import time
from dataclasses import asdict, dataclass
from pathlib import Path

from accuracy_set import race_parser, score, stage

SCRIPTS = Path(__file__).resolve().parent
SIZE, BATCH = 320, 16


@dataclass(frozen=True)
class Result:
    images_per_second: float
    map50: float
    map50_95: float


def run(folder: Path, *words: object) -> str:
    done = subprocess.run(list(map(str, words)), cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode != 0:
        raise SystemExit(done.stdout + done.stderr)
    return done.stdout


def peer(args: argparse.Namespace, folder: Path, seed: int, *more: object) -> str:
    command = [sys.executable, SCRIPTS / "ultralytics_peer.py", args.work / "set/data.yaml", folder]
    command += ["-seed", seed, "-threads", args.threads, "-epochs", args.epochs]
    return run(folder, *command, "-size", SIZE, "-batch", BATCH, *more)


def training_images(args: argparse.Namespace) -> int:
    return int(args.epochs) * len(list((args.work / "set/images/train").iterdir()))


def run_ultralytics(args: argparse.Namespace, folder: Path, seed: int) -> Result:
    """Only its training batches are timed, not its start or its validation."""
    seconds = float(re.findall(r"Trained for (\S+) seconds", peer(args, folder, seed))[-1])
    return Result(training_images(args) / seconds, *score(args.work / "truth.json", folder / "found.json"))


def run_stoker(args: argparse.Namespace, folder: Path, seed: int) -> Result:
    """Its whole process is timed."""
    peer(args, folder, seed, "-export")
    run(folder, args.stoker, "import", "yolo11n.onnx", "yolo11n")
    iterations = math.ceil(training_images(args) / BATCH)
    fit = ["-model", "yolo11n.cfg", "-size", SIZE, "-batch", BATCH, "-iterations", iterations]
    run(folder, args.stoker, "detector", "init", args.work / "set/data.yaml", "-name", "set", *fit)

    started = time.perf_counter()
    flags = ["-nogpu", "-threads", args.threads, "-seed", seed]
    run(folder, args.stoker, "detector", "train", "set.data", "set-yolo11n.cfg", *flags)
    seconds = time.perf_counter() - started

    (folder / "score.data").write_text(
        f"valid={args.work}/truth.json\nnames={args.work}/truth.names\nresults=.\n"
    )
    weights = "backup/set-yolo11n_final.weights"
    run(folder, args.stoker, "detector", "valid", "score.data", "set-yolo11n.cfg", weights)
    return Result(
        iterations * BATCH / seconds, *score(args.work / "truth.json", folder / "coco_results.json")
    )


TRAINERS = {"Stoker": run_stoker, "Ultralytics": run_ultralytics}


def result_of(args: argparse.Namespace, trainer: str, seed: int) -> Result:
    folder = args.work / f"{trainer.lower()}-epochs{args.epochs}-threads{args.threads}-seed{seed}"
    kept = folder / "result.json"
    if not kept.exists():
        folder.mkdir(exist_ok=True)
        kept.write_text(json.dumps(asdict(TRAINERS[trainer](args, folder, seed))))
    return Result(**json.loads(kept.read_text()))


def main() -> None:
    parser = race_parser(__doc__)
    parser.add_argument("-seeds", type=int, nargs="+", default=[1])
    parser.add_argument("-epochs", type=int, default=50)
    args = parser.parse_args()

    if not (args.work / "truth.json").exists():
        stage(args.data, args.work / "set")
    rounds = [{trainer: result_of(args, trainer, seed) for trainer in TRAINERS} for seed in args.seeds]

    print("| median | images/s | mAP50 | mAP50-95 |\n|---|---|---|---|")
    for trainer in TRAINERS:
        columns = zip(*(asdict(results[trainer]).values() for results in rounds), strict=True)
        print("| {} | {:.1f} | {:.3f} | {:.3f} |".format(trainer, *map(statistics.median, columns)))
    ratios = [r["Stoker"].images_per_second / r["Ultralytics"].images_per_second for r in rounds]
    print(f"\nStoker is {statistics.median(ratios):.2f} times as fast.")


if __name__ == "__main__":
    main()
