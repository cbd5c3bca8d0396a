#!/usr/bin/env python3
"""Checks `detector map -coco` against pycocotools, which scores the file that `detector valid` writes.

  scripts/check_coco.py instances_val2017.json coco.names yolov4-tiny.cfg yolov4-tiny.weights

It needs `pip install pycocotools`. Further flags go to both verbs.
"""

import argparse
import contextlib
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

ROOT = Path(__file__).resolve().parent.parent
TOLERANCE = 0.001
# Our names for the figures, in pycocotools' order.
FIGURES = ["ap", "ap50", "ap75", "ap_small", "ap_medium", "ap_large"]
FIGURES += ["ar1", "ar10", "ar100", "ar_small", "ar_medium", "ar_large"]


def score_with_pycocotools(annotations: Path, results: Path) -> list[float]:
    with contextlib.redirect_stdout(sys.stderr):
        labels = COCO(str(annotations))
        evaluation = COCOeval(labels, labels.loadRes(str(results)), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return [float(figure) for figure in evaluation.stats]


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    for name in ["annotations", "names", "cfg", "weights"]:
        parser.add_argument(name, type=Path)
    parser.add_argument("-stoker", type=Path, default=ROOT / "darknet", help="our executable")
    args, flags = parser.parse_known_args()

    with tempfile.TemporaryDirectory(prefix="stoker-coco-") as name:
        data = Path(name) / "check.data"
        data.write_text(
            f"valid={args.annotations.absolute()}\nnames={args.names.absolute()}\nresults={name}\neval=coco\n"
        )

        def run(verb: str, *more: str) -> bytes:
            words = [args.stoker.absolute(), "detector", verb, data, args.cfg, args.weights, *more, *flags]
            return subprocess.run(list(map(str, words)), stdout=subprocess.PIPE, check=True).stdout

        run("valid")
        theirs = score_with_pycocotools(args.annotations, Path(name) / "coco_results.json")
        measured = json.loads(run("map", "-coco", "-json"))["coco"]

    ours = [-1 if measured[figure] is None else measured[figure] for figure in FIGURES]
    print(f"{'':10} {'Stoker':>9} {'pycocotools':>12}")
    for figure, our, their in zip(FIGURES, ours, theirs, strict=True):
        print(f"{figure:10} {our:9.6f} {their:12.6f}")
    gap = max(abs(our - their) for our, their in zip(ours, theirs, strict=True))
    print(f"The largest difference is {gap:.1e}, and {TOLERANCE} is allowed.")
    return int(gap > TOLERANCE)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
