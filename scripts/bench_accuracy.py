#!/usr/bin/env python3
"""Races Stoker's two recipes to an accuracy, scored by pycocotools.

  scripts/bench_accuracy.py bccd.data WORK -init="-model nano"

It needs `pip install opencv-python-headless pycocotools`. Each finished run is kept in WORK, so the
same command goes on with a race that was interrupted.
"""

import argparse
import json
import math
import shlex
import shutil
import statistics
from dataclasses import astuple

from accuracy_runs import Point, run_stoker
from accuracy_set import full_path, race_parser, stage

TRAINERS = {"modern": "The modern recipe", "darknet": "Darknet's"}
Curve = list[Point]


def curve_of(args: argparse.Namespace, trainer: str, seed: int) -> Curve:
    folder = args.work / f"{trainer}-{seed}"
    kept = folder / "curve.json"
    settings = " ".join(f"-{flag} {getattr(args, flag)}" for flag in ["threads", "init", "backbone"])
    if kept.exists():
        run = json.loads(kept.read_text())
        if run["settings"] != settings:
            raise SystemExit(f"{folder} was run with {run['settings']}. Remove it, or name another WORK.")
        return [Point(*point) for point in run["curve"]]
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    train = ["-nogpu", "-threads", args.threads, "-seed", seed, "-save_weights", args.every]
    train += [args.backbone] if args.backbone else []
    curve = run_stoker(args.work, folder, args.stoker, ["-recipe", trainer, *shlex.split(args.init)], train)
    kept.write_text(json.dumps({"settings": settings, "curve": [astuple(point) for point in curve]}))
    return curve


def first_at(curve: Curve, map50: float) -> tuple[float, float]:
    """Seconds and images."""
    return next(((p.seconds, p.images) for p in curve if p.map50 >= map50), (math.inf, math.inf))


def print_table(curves: dict[str, list[Curve]], target: float) -> None:
    def cell(values: list[float], form: str) -> str:
        each = ", ".join(format(value, form) for value in values)
        return f"{statistics.median(values):{form}} ({each})".replace("inf", "never")

    columns = {
        f"seconds to mAP50 {target:g}": lambda runs: cell([first_at(c, target)[0] for c in runs], ".0f"),
        "images to it": lambda runs: cell([first_at(c, target)[1] for c in runs], ".0f"),
        "best mAP50": lambda runs: cell([max(p.map50 for p in c) for c in runs], ".3f"),
        "final mAP50": lambda runs: cell([c[-1].map50 for c in runs], ".3f"),
        "final mAP50-95": lambda runs: cell([c[-1].map50_95 for c in runs], ".3f"),
        "seconds in all": lambda runs: cell([c[-1].seconds for c in runs], ".0f"),
    }
    print(f"| median (each seed) | {' | '.join(TRAINERS[name] for name in curves)} |")
    print("|---" * (len(curves) + 1) + "|")
    for title, column in columns.items():
        print(f"| {title} | {' | '.join(map(column, curves.values()))} |")
    if "modern" in curves and "darknet" in curves:
        goal = statistics.median(curve[-1].map50 for curve in curves["darknet"])
        shares = [first_at(curve, goal)[1] / curves["darknet"][0][-1].images for curve in curves["modern"]]
        print(f"\nShare of Darknet's recipe's images to reach its final {goal:.3f}: {cell(shares, '.2f')}")


def main() -> None:
    parser = race_parser(__doc__)
    parser.add_argument("-trainers", nargs="+", choices=TRAINERS, default=list(TRAINERS))
    parser.add_argument("-seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("-target", type=float, default=0.85)
    parser.add_argument("-init", default="", help="flags for `detector init`, with full paths")
    parser.add_argument("-backbone", type=full_path, help="weights for Stoker to start from")
    parser.add_argument("-every", type=int, default=100, help="iterations between Stoker's points")
    args = parser.parse_args()

    if not (args.work / "truth.json").exists():
        stage(args.data, args.work / "set")
    curves: dict[str, list[Curve]] = {trainer: [] for trainer in args.trainers}
    for seed in args.seeds:
        for trainer, runs in curves.items():
            runs.append(curve_of(args, trainer, seed))
    print_table(curves, args.target)


if __name__ == "__main__":
    main()
