#!/usr/bin/env python3
"""Compares the speed and memory of training with PyTorch's, and with Darknet's if one is given.

Stoker and Darknet really train, loader and loss included. PyTorch runs only its bare step on the
same network. Each is a process of its own, timed by the wall clock between its iteration lines. They
take turns, and a ratio is the median over the rounds, so that a change in the machine's load cancels.
If PyTorch is still warming up at -timeout, as it can be where it emulates bf16, it gets the speed of its
fastest iteration and no further turn. If it has finished none, its figures are bounds, marked < or >.

  scripts/bench.py bccd.data -recipe bccd -precision fp32 bf16
  scripts/bench.py bccd.data -recipe yolov4
  scripts/bench.py bccd.data yolo-fastest-1.1.cfg -recipe yolo-fastest
  scripts/bench.py -recipe bccd -write_cfg bccd.cfg
"""

import argparse
import json
import os
import sys
import tempfile
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

from bench_runs import Limits, Run, RunFailed, time_run
from darknet_cfg import Section, format_cfg, images_per_iteration, read_cfg, set_classes, write_absolute_data

ROOT = Path(__file__).resolve().parent.parent
JSON_VERSION = 1
NET_KEYS = ["batch", "subdivisions", "max_batches", "burn_in", "steps"]
ON_BCCD = {"classes": 3, "subdivisions": 1, "max_batches": 1000, "burn_in": 100, "steps": "800,900"}
RECIPES: dict[str, dict[str, Any]] = {
    "bccd": ON_BCCD | {"cfg": ROOT / "cfg/yolov4-tiny.cfg", "size": 416, "batch": 16},
    "yolov4": ON_BCCD | {"cfg": ROOT / "cfg/yolov4.cfg", "size": 416, "batch": 4},
    "yolo-fastest": ON_BCCD | {"size": 320, "batch": 16},
}


@dataclass
class Side:
    name: str
    precision: str
    command: list[str]
    folder: Path | None = None
    runs: list[Run] = field(default_factory=list)
    failure: str | None = None

    @property
    def too_slow(self) -> bool:
        return any(run.timed_iterations == 0 for run in self.runs)


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )

    def flag(name: str, text: str, **options: Any) -> None:  # noqa: ANN401
        shown = " (default: %(default)s)" if "default" in options else ""
        parser.add_argument(f"-{name}", "--" + name.replace("_", "-"), help=text + shown, **options)

    parser.add_argument("data", type=Path, nargs="?", help="the .data file")
    parser.add_argument("cfg", type=Path, nargs="?", help="(the recipe's, or yolov4-tiny)")
    flag("recipe", "a named set of the changes below", choices=RECIPES)
    flag("classes", "changes every head of the cfg", type=positive)
    flag("size", "changes its width and height", type=positive)
    for key in NET_KEYS:
        flag(key, f"changes its `{key}`")
    flag("write_cfg", "writes the changed cfg, and measures nothing", type=Path, metavar="FILE")
    flag("device", "where to compute", choices=["cpu", "cuda"], default="cpu")
    flag("precision", "one or more", choices=["fp32", "bf16", "fp16"], nargs="+", default=["fp32"])
    flag("threads", "compute threads of each side", type=positive, default=len(os.sched_getaffinity(0)))
    flag("rounds", "turns that each side gets", type=positive, default=3)
    flag("warmup", "iterations of a turn that are not timed", type=positive, default=3)
    flag("iterations", "the most that are timed in a turn", type=positive, default=200)
    flag("seconds", "a turn ends after this much timing", type=float, default=20)
    flag("timeout", "seconds after which a turn is given up", type=float, default=300)
    flag("stoker", "our executable", type=Path, default=ROOT / "darknet")
    flag("darknet", "a Darknet executable to compare with too", type=Path)
    flag("python", "a Python that has PyTorch", default=sys.executable)
    flag("compile", "gives PyTorch torch.compile", action="store_true")
    flag("json", "prints one JSON object instead of the table", action="store_true")
    args = parser.parse_args()
    if args.data is None and args.write_cfg is None:
        parser.error("give a .data file, or -write_cfg")
    for key, value in RECIPES.get(args.recipe, {}).items():
        if getattr(args, key) is None:
            setattr(args, key, value)
    if args.cfg is None and args.recipe is not None:
        parser.error(f"-recipe {args.recipe} needs that network's published cfg after the .data file")
    args.cfg = args.cfg or RECIPES["bccd"]["cfg"]
    return args


def derive_cfg(args: argparse.Namespace) -> list[Section]:
    sections = read_cfg(args.cfg)
    changes = {key: getattr(args, key) for key in NET_KEYS} | {"width": args.size, "height": args.size}
    sections[0].keys |= {key: str(value) for key, value in changes.items() if value is not None}
    if args.classes is not None:
        set_classes(sections, args.classes)
    return sections


def make_sides(args: argparse.Namespace, cfg: Path, folder: Path) -> list[Side]:
    total = args.warmup + args.iterations
    sides = []
    for precision in args.precision:
        ours = [args.stoker.absolute(), "detector", "train", args.data, cfg, "-backup", folder, "-seed", 1]
        ours += ["-device", args.device, "-precision", precision, "-threads", args.threads, "-stop_at", total]
        peer = [args.python, ROOT / "scripts/torch_peer.py", cfg, "--device", args.device]
        peer += ["--precision", precision, "--threads", args.threads, "--iterations", total]
        peer += ["--compile"] if args.compile else []
        sides += [
            Side("Stoker", precision, list(map(str, ours))),
            Side("PyTorch", precision, list(map(str, peer))),
        ]
    if args.darknet:
        data = write_absolute_data(args.data, folder)
        command = ["env", f"OMP_NUM_THREADS={args.threads}", args.darknet.absolute(), "detector", "train"]
        sides.append(Side("Darknet", "fp32", list(map(str, [*command, data, cfg, "-dont_show"])), folder))
    return sides


def measure(args: argparse.Namespace, sections: list[Section]) -> list[Side]:
    net = sections[0]
    net.keys["max_batches"] = str(max(net.integer("max_batches", 0), args.warmup + args.iterations))
    for section in sections[1:]:
        section.keys.pop("random", None)  # All sides must work at one input size.
    limits = Limits(args.warmup, args.iterations, args.seconds, args.timeout)
    with tempfile.TemporaryDirectory(prefix="stoker-bench-") as name:
        cfg = Path(name) / "bench.cfg"
        cfg.write_text(format_cfg(sections))
        sides = make_sides(args, cfg, cfg.parent)
        for turn in range(args.rounds):
            for side in reversed(sides) if turn % 2 else sides:
                if side.failure is None and not side.too_slow:
                    take_turn(side, images_per_iteration(net), limits)
    return sides


def take_turn(side: Side, batch: int, limits: Limits) -> None:
    try:
        side.runs.append(time_run(side.command, batch, limits, side.folder))
        outcome = f"{'<' * side.runs[-1].is_bound}{side.runs[-1].images_per_second:.2f} images/s"
    except (RunFailed, OSError) as error:
        side.failure = str(error)
        outcome = f"not measured: {error}"
    print(
        f"{side.name} {side.precision}, round {len(side.runs) + bool(side.failure)}: {outcome}",
        file=sys.stderr,
    )


def summarize(side: Side, sides: list[Side]) -> dict[str, Any]:
    row: dict[str, Any] = {"name": side.name, "precision": side.precision, "failure": side.failure}
    if side.runs:
        ours = next((s.runs for s in sides if (s.name, s.precision) == ("Stoker", side.precision)), [])
        ratios = [a.images_per_second / b.images_per_second for a, b in zip(ours, side.runs, strict=False)]
        peak_bytes = max(run.peak_bytes for run in side.runs)
        compared = bool(ours) and side.name != "Stoker"
        row |= {
            "is_bound": any(run.is_bound for run in side.runs),
            "images_per_second": median(run.images_per_second for run in side.runs),
            "stoker_speedup": median(ratios) if compared else None,
            "first_iteration_seconds": median(run.first_iteration_seconds for run in side.runs),
            "start_seconds": median(run.start_seconds for run in side.runs),
            "peak_bytes": peak_bytes,
            "stoker_memory_share": max(run.peak_bytes for run in ours) / peak_bytes if compared else None,
        }
    return row | {"runs": [asdict(run) for run in side.runs]}


def format_table(rows: list[dict[str, Any]]) -> str:
    titles = ["images/s", "range", "Stoker is", "start-up", "first line", "peak RAM", "Stoker needs"]
    table = [["", "precision", *titles]]
    for row in rows:
        speeds = [run["images_per_second"] for run in row["runs"]]
        cells = ["failed"] + [""] * (len(titles) - 1)
        if speeds:
            bound = row["is_bound"]
            cells = [
                f"{'<' * bound}{row['images_per_second']:.2f}",
                "" if bound else f"{min(speeds):.2f}-{max(speeds):.2f}",
                f"{'>' * bound}{row['stoker_speedup']:.2f}x" if row["stoker_speedup"] else "",
                "" if bound else f"{row['start_seconds']:.2f} s",
                "" if bound else f"{row['first_iteration_seconds']:.2f} s",
                f"{'>' * bound}{row['peak_bytes'] / 1e9:.2f} GB",
                f"{'<' * bound}{row['stoker_memory_share']:.0%}" if row["stoker_memory_share"] else "",
            ]
        table.append([row["name"], row["precision"], *cells])
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ["  ".join(map(str.rjust, line, widths)) for line in table]
    return "\n".join(
        [*lines, "Start-up is the time to the first iteration line, less one ordinary iteration."]
    )


def main() -> int:
    args = parse_arguments()
    sections = derive_cfg(args)
    if args.write_cfg:
        args.write_cfg.write_text(format_cfg(sections))
        return 0

    sides = measure(args, sections)
    rows = [summarize(side, sides) for side in sides]
    net = sections[0]
    setting = {
        "cfg": args.cfg.name,
        "width": net.integer("width", 0),
        "height": net.integer("height", 0),
        "batch": images_per_iteration(net),
        "device": args.device,
        "threads": args.threads,
        "rounds": args.rounds,
    }
    if args.json:
        print(json.dumps({"version": JSON_VERSION, **setting, "results": rows}))
    else:
        print(", ".join(f"{key} {value}" for key, value in setting.items()))
        print(format_table(rows))
    return int(any(side.failure for side in sides))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")
