#!/usr/bin/env python3
"""Measures Stoker's loader against its targets, and against Darknet's loader on the same cores.

  speed     images a second on 12-megapixel photos and on BCCD, the cache, thread scaling and waiting
  scale     memory over 20,000 iterations; start-up time and memory for lists of up to 1,000,000 entries
  accuracy  mAP on small objects in large photos, with reduced and with full decoding

It needs Linux and Pillow. The photos that it draws take about 1.5 GB in FOLDER, and are used again.
"""

import argparse
import statistics
import sys
import time
from contextlib import closing
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from loader_runs import (
    CFG_FOLDER,
    CLASSES,
    darknet_rate,
    iterations_of,
    memory_bytes,
    run_stoker,
    stoker_json,
    write_idle_cfg,
)
from loader_sets import coco_photos, generated_photos, small_copy_of, write_data

from bench_runs import RunFailed
from darknet_cfg import format_cfg, listed_images, read_cfg

MEGABYTE = 1_000_000


def row(what: str, measured: str, target: str = "", met: bool | None = None) -> None:
    verdict = "" if met is None else "met" if met else "MISSED"
    print(f"| {what} | {measured} | {target} | {verdict} |", flush=True)


def ratio_row(what: str, ours: float, other: float | None, other_name: str, least: float) -> None:
    target = f">= {least:g}x"
    if other is None:
        row(what, f"{ours:.0f} images/s; {other_name} was not given", target)
    else:
        measured = f"{ours:.0f} images/s, {ours / other:.2f}x {other_name} ({other:.1f})"
        row(what, measured, target, ours >= least * other)


class Speed:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.folder: Path = options.folder / "runs"
        self.folder.mkdir(exist_ok=True)
        self.cfg = write_idle_cfg(self.folder / "idle.cfg")

    def data(self, images: list[Path]) -> Path:
        return write_data(self.folder, "speed", images, CLASSES)

    def ours(self, images: list[Path], *flags: object, cfg: Path | None = None) -> dict[str, Any]:
        verb = ("detector", "bench", self.data(images), cfg or self.cfg)
        return stoker_json(
            self.options.stoker, *verb, "-loader_only", "-seconds", self.options.seconds, "-seed", 1, *flags
        )

    def theirs(self, images: list[Path], cfg: Path | None = None) -> float | None:
        if self.options.darknet is None:
            return None
        return darknet_rate(
            self.options.darknet, self.data(images), cfg or self.cfg, 3 * self.options.seconds
        )

    def large_photos(self, name: str, photos: list[Path]) -> dict[str, Any]:
        for photo in photos:  # Both programs find the files in the system's cache.
            photo.read_bytes()
        sizes = [photo.stat().st_size / MEGABYTE for photo in photos]
        darknet = self.theirs(photos)
        report = self.ours(photos)
        copies = self.ours([small_copy_of(photo) for photo in photos])
        row(
            name,
            f"{report['images_used']} of {len(photos)} photos, of {min(sizes):.1f} to {max(sizes):.1f} MB",
        )
        ratio_row(f"{name}, warm", warm_rate(report), darknet, "Darknet", 50)
        ratio_row(f"{name}, warm", warm_rate(report), warm_rate(copies), "our 800x600 copies", 0.8)
        ratio_row(f"{name}, first pass", report["first_pass"]["images_per_second"], darknet, "Darknet", 2)
        return report

    def half_cache(self, photos: list[Path], whole: dict[str, Any]) -> None:
        megabytes = whole["cache"]["used_bytes"] * len(photos) // whole["images_used"] // 2 // MEGABYTE
        report = self.ours(photos, "-cache_mb", megabytes)
        hits = report["second_pass"]["hit_rate"]
        used, budget = (report["cache"][key] / MEGABYTE for key in ("used_bytes", "budget_bytes"))
        measured = f"{hits:.1%} hits; {used:.1f} of {budget:.1f} MB"
        row("A cache of half the set", measured, ">= 48%; the budget held", hits >= 0.48 and used <= budget)

    def small_photos(self, name: str, images: list[Path]) -> None:
        for mosaic, words in enumerate(("without mosaic", "with mosaic")):
            cfg = write_idle_cfg(self.folder / "small.cfg", mosaic=mosaic)
            ratio_row(
                f"{name}, warm, {words}",
                warm_rate(self.ours(images, cfg=cfg)),
                self.theirs(images, cfg),
                "Darknet",
                3,
            )


def warm_rate(report: dict[str, Any]) -> float:
    return float(report["loader_images_per_second"])


def measure_speed(options: argparse.Namespace) -> None:
    photos = generated_photos(options.folder, options.photos)
    speed = Speed(options)
    report = speed.large_photos("Generated", photos)
    if options.pens:
        speed.large_photos(options.pens.name, coco_photos(options.pens, options.folder))
    speed.half_cache(photos, report)
    if options.bccd:
        speed.small_photos("BCCD", listed_images(options.bccd, "train"))
    by_threads = {run["threads"]: run["images_per_second"] for run in report["warm"]}
    if 2 in by_threads:
        ratio_row("2 threads", by_threads[2], by_threads[1], "1 thread", 1.8)
    paced = report["paced"]
    measured = f"waits {paced['waited_share']:.2%} over {paced['images'] / report['images_used']:.0f} passes"
    row("A consumer at 80% of the loader's rate", measured, "< 1%", paced["waited_share"] < 0.01)


def measure_scale(options: argparse.Namespace) -> None:
    images = [small_copy_of(photo) for photo in generated_photos(options.folder, min(options.photos, 100))]
    folder = options.folder / "runs"
    folder.mkdir(exist_ok=True)
    cfg = write_idle_cfg(folder / "tiny.cfg", width=64, height=64, batch=8, mosaic=1)

    def train(entries: int) -> list[object]:
        data = write_data(folder, "scale", list(islice(cycle(images), entries)), CLASSES)
        return [
            options.stoker,
            "detector",
            "train",
            data,
            cfg,
            "-device",
            "cpu",
            "-seed",
            1,
            "-cache_mb",
            200,
        ]

    with closing(iterations_of(train(len(images)), folder)) as iterations:
        tenth = options.iterations // 10
        marks = [
            memory_bytes(pid, "VmRSS") / MEGABYTE for pid in islice(iterations, tenth - 1, 10 * tenth, tenth)
        ]
    measured = f"{marks[0]:.1f} MB after {tenth:,} iterations, {marks[-1]:.1f} MB after {10 * tenth:,}"
    row("Memory over a long run", measured, "flat (within 2%)", max(marks) <= 1.02 * marks[0])

    costs = []
    for entries in (options.entries // 4, options.entries):
        command = train(entries)
        started = time.perf_counter()
        with closing(iterations_of(command, folder)) as iterations:
            peak = memory_bytes(next(iterations), "VmHWM") / MEGABYTE
            costs.append((time.perf_counter() - started, peak))
        row(
            f"A list of {entries:,} entries",
            f"first iteration after {costs[-1][0]:.1f} s; peak {peak:.0f} MB",
        )
    slower, larger = (large / small for small, large in zip(*costs, strict=True))
    row(
        "Four times the list",
        f"{slower:.1f}x the time, {larger:.1f}x the memory",
        "linear (under 5x)",
        max(slower, larger) < 5,
    )


def write_small_object_cfg(path: Path, iterations: int) -> Path:
    """The example's network at 416x416 and stride 8, with yolov4-tiny's augmentation."""
    sections = read_cfg(CFG_FOLDER / "example.cfg")
    steps = f"{iterations * 8 // 10},{iterations * 9 // 10}"
    sections[0].keys |= {
        "width": "416",
        "height": "416",
        "batch": "8",
        "max_batches": str(iterations),
        "steps": steps,
    }
    sections[0].keys |= {"learning_rate": "0.001", "burn_in": "100"}
    for layer, filters in zip(sections[1:5], (8, 16, 32, 32), strict=True):
        layer.keys["filters"] = str(filters)
    sections[4].keys["stride"] = "1"
    del sections[5:-2]
    stock = read_cfg(CFG_FOLDER / "yolov4-tiny.cfg")[-1].keys
    sections[-1].keys |= {"anchors": "9,12,16,21", "jitter": stock["jitter"], "resize": stock["resize"]}
    path.write_text(format_cfg(sections))
    return path


def measure_accuracy(options: argparse.Namespace) -> None:
    photos = generated_photos(options.folder, min(options.photos, 140))
    folder = options.folder / "runs"
    split = len(photos) * 4 // 7  # At full size, each takes 36 MB of the cache.
    data = write_data(folder, "accuracy", photos[:split], CLASSES, photos[split:])
    cfg = write_small_object_cfg(folder / "small-objects.cfg", options.steps)
    scores: dict[str, list[float]] = {"reduced": [], "full": []}
    for name, flags in (("reduced", []), ("full", ["-decode_scale", "full"])):
        for seed in range(1, options.seeds + 1):
            run_stoker(
                options.stoker, "detector", "train", data, cfg, "-seed", seed, "-cache_mb", 4000, *flags
            )
            weights = folder / "small-objects_final.weights"
            scores[name].append(
                stoker_json(options.stoker, "detector", "map", data, cfg, weights, *flags)["map"]
            )
            weights.unlink()
        row(f"mAP50, {name} decoding", ", ".join(f"{score:.3f}" for score in scores[name]))
    reduced, full = (statistics.mean(values) for values in scores.values())
    row("Small objects", f"{reduced:.3f} reduced, {full:.3f} full", "no worse", reduced >= full)


def parse_options() -> argparse.Namespace:
    def absolute(text: str) -> Path:
        return Path(text).absolute()

    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", choices=("speed", "scale", "accuracy"))
    parser.add_argument("folder", type=absolute, metavar="FOLDER", help="where the data sets are kept")
    parser.add_argument(
        "-stoker", type=absolute, default=CFG_FOLDER.parent / "darknet", help="our executable"
    )
    parser.add_argument("-photos", type=int, default=500, help="how many photos to draw (500)")
    parser.add_argument("-darknet", type=absolute, help="speed: a Darknet that was built with OPENCV=1")
    parser.add_argument("-pens", type=absolute, help="speed: a COCO export of real large photos")
    parser.add_argument("-bccd", type=absolute, help="speed: BCCD's .data file")
    parser.add_argument("-seconds", type=float, default=2, help="speed: the length of each measurement (2)")
    parser.add_argument("-iterations", type=int, default=20_000, help="scale: of the long run (20,000)")
    parser.add_argument("-entries", type=int, default=1_000_000, help="scale: of the long list (1,000,000)")
    parser.add_argument("-steps", type=int, default=1000, help="accuracy: iterations of each run (1,000)")
    parser.add_argument("-seeds", type=int, default=2, help="accuracy: runs of each kind (2)")
    options = parser.parse_args()
    if min(options.photos, options.iterations, options.entries, options.steps) < 10 or options.seeds < 1:
        parser.error("-photos, -iterations, -entries and -steps must be 10 or more, and -seeds 1 or more")
    return options


def main() -> None:
    options = parse_options()
    try:
        options.folder.mkdir(parents=True, exist_ok=True)
        print("| | measured | target | |\n|---|---|---|---|", flush=True)
        {"speed": measure_speed, "scale": measure_scale, "accuracy": measure_accuracy}[options.what](options)
    except (RunFailed, OSError, ValueError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
