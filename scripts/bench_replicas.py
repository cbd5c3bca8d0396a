#!/usr/bin/env python3
"""Trains one cfg at equal images on several counts of CPU replicas, and prints a table of the final mAP50."""

import argparse
import itertools
import json
import statistics
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def final_map(args: argparse.Namespace, replicas: int, every: int, seed: int) -> float:
    with tempfile.TemporaryDirectory() as folder:

        def darknet(verb: str, *words: object) -> str:
            command = [args.darknet, "detector", verb, args.data, args.cfg, "-nogpu", "-threads", 1, *words]
            done = subprocess.run([str(word) for word in command], cwd=folder, capture_output=True, text=True)
            if done.returncode != 0:
                raise SystemExit(done.stderr)
            return done.stdout

        flags = ["-replicas", replicas, "-sync_every", every, "-lr_scale", args.lr_scale, "-seed", seed]
        darknet("train", *flags, "-precision", "fp32", "-backup", folder)
        weights = next(Path(folder).glob("*_final.weights"))
        return float(json.loads(darknet("map", weights, "-json"))["map"])


def main() -> None:
    def path(text: str) -> Path:
        return Path(text).resolve()

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=path)
    parser.add_argument("cfg", type=path)
    parser.add_argument("-darknet", type=path, default=ROOT / "darknet", help="Stoker's executable")
    parser.add_argument("-replicas", type=int, nargs="+", default=[1, 2, 4, 8])
    parser.add_argument("-sync_every", type=int, nargs="+", default=[1, 4, 16])
    parser.add_argument("-seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("-lr_scale", default="linear")
    parser.add_argument("-jobs", type=int, default=1, help="runs at once")
    args = parser.parse_args()

    print("| replicas | steps between averages | mean mAP50 | each seed |\n|---|---|---|---|")
    with ThreadPoolExecutor(args.jobs) as pool:
        rows = [
            (replicas, every, [pool.submit(final_map, args, replicas, every, seed) for seed in args.seeds])
            for replicas, every in itertools.product(args.replicas, args.sync_every)
            if replicas > 1 or every == args.sync_every[0]
        ]
        for replicas, every, runs in rows:
            scores = [run.result() for run in runs]
            each = ", ".join(f"{score:.3f}" for score in scores)
            print(
                f"| {replicas} | {every if replicas > 1 else ''} | {statistics.mean(scores):.3f} | {each} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
