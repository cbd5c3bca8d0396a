#!/usr/bin/env python3
"""Measures what tiles are worth on small objects in large photos.

It draws 12-megapixel photos with objects of 20 to 40 pixels on a cluttered background, and makes a project of
them. Then it trains for the same time with and without tiles, and scores both. Flags that it does not know go
to `init`.

It needs Pillow. The photos take about 220 MB in FOLDER, and are used again.
"""

import argparse
import json
import os
import random
import sys
import tempfile
from pathlib import Path

from loader_runs import run_stoker, stoker_json
from loader_sets import PHOTO, QUALITY, SCENES, SHAPES, SLACK, draw_shape, scene
from PIL import ImageDraw  # type: ignore[import-not-found, unused-ignore]

from bench_runs import RunFailed
from darknet_cfg import format_cfg, read_cfg

PHOTOS = {"train": 60, "valid": 12}
OBJECTS = 40
OBJECT_PIXELS = (20, 40)
CLUTTER = 900
PITCH = 100  # Each object has a cell of this side to itself.
TARGET = 0.9


def bright(generator: random.Random) -> tuple[int, ...]:
    return tuple(generator.randint(130, 255) for _ in range(3))


def draw_clutter(draw: ImageDraw.ImageDraw, generator: random.Random) -> None:
    """One thing in the objects' colours, and most often of their size, that is none of them."""
    left, top = generator.randrange(PHOTO[0]), generator.randrange(PHOTO[1])
    side, colour = generator.randint(*OBJECT_PIXELS), bright(generator)
    right, bottom = left + side, top + side
    kind = generator.choice(("line", "ring", "frame", "cross", "speck"))
    if kind == "line":
        end = (left + generator.randint(-300, 300), top + generator.randint(-300, 300))
        draw.line([(left, top), end], colour, generator.randint(1, 6))
    elif kind == "ring":
        draw.ellipse((left, top, right, bottom), outline=colour, width=3)
    elif kind == "frame":
        draw.rectangle((left, top, right, bottom), outline=colour, width=3)
    elif kind == "cross":
        draw.line([(left, top), (right, bottom)], colour, 5)
        draw.line([(left, bottom), (right, top)], colour, 5)
    else:
        draw_shape(draw, generator.choice(SHAPES), left, top, side // 5, colour)


def draw_photo(path: Path, number: int) -> None:
    generator = random.Random(number)
    left, top = generator.randrange(SLACK), generator.randrange(SLACK)
    photo = scene(number % SCENES).crop((left, top, left + PHOTO[0], top + PHOTO[1]))
    draw = ImageDraw.Draw(photo)
    for _ in range(CLUTTER):
        draw_clutter(draw, generator)
    columns, rows = PHOTO[0] // PITCH, PHOTO[1] // PITCH
    labels = ""
    for cell in generator.sample(range(columns * rows), OBJECTS):
        side, shape = generator.randint(*OBJECT_PIXELS), generator.choice(SHAPES)
        left = cell % columns * PITCH + generator.randrange(PITCH - side)
        top = cell // columns * PITCH + generator.randrange(PITCH - side)
        draw_shape(draw, shape, left, top, side, bright(generator))
        box = ((left + side / 2) / PHOTO[0], (top + side / 2) / PHOTO[1], side / PHOTO[0], side / PHOTO[1])
        labels += f"{SHAPES.index(shape)} {' '.join(f'{value:.7f}' for value in box)}\n"
    photo.save(path, quality=QUALITY)
    path.with_suffix(".txt").write_text(labels)  # Last, so it marks the photo as whole.


def make_set(folder: Path) -> Path:
    photos = [folder / part / f"{index:03}.jpg" for part, count in PHOTOS.items() for index in range(count)]
    for number, photo in enumerate(photos):
        if not photo.with_suffix(".txt").exists():
            photo.parent.mkdir(parents=True, exist_ok=True)
            draw_photo(photo, number)
    description = folder / "data.yaml"
    description.write_text(f"train: train\nval: valid\nnames: {json.dumps(SHAPES)}\n")
    return description


def measure(options: argparse.Namespace, project: Path, tile: bool) -> float:
    """The mAP50 after training on the project's cfg, with only its key `tile` changed."""
    (written,) = project.glob("*.cfg")
    sections = read_cfg(written)
    sections[0].keys["tile"] = str(int(tile))
    run = project / ("tiled" if tile else "whole")
    run.mkdir()
    os.chdir(run)  # for the charts
    cfg = run / "net.cfg"
    cfg.write_text(format_cfg(sections))
    data = project / "photos.data"
    start = [options.weights] if options.weights else list(project.glob("*.weights"))
    flags = ("-time", options.time, "-seed", options.seed, "-backup", run, "-dont_show")
    (run / "train.log").write_text(run_stoker(options.stoker, "detector", "train", data, cfg, *start, *flags))
    report = stoker_json(options.stoker, "detector", "map", data, cfg, run / "net_final.weights")
    return float(report["map"])


def parse_options() -> tuple[argparse.Namespace, list[str]]:
    def absolute(text: str) -> Path:
        return Path(text).absolute()

    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("folder", type=absolute, metavar="FOLDER", help="for the photos and the runs")
    parser.add_argument("-stoker", type=absolute, default=Path(__file__).resolve().parent.parent / "darknet")
    parser.add_argument("-time", default="10m", help="of each training")
    parser.add_argument("-seed", type=int, default=1)
    parser.add_argument("-weights", type=absolute, help="to start from, in place of any that init writes")
    parser.add_argument(
        "-only", choices=("photos", "tiled", "whole"), help="stop after the photos, or train once"
    )
    return parser.parse_known_args()


def main() -> None:
    options, init_flags = parse_options()
    try:
        description = make_set(options.folder / "photos")
        if options.only == "photos":
            return
        project = Path(tempfile.mkdtemp(prefix="project-", dir=options.folder))
        print(f"The project and its logs are in {project}", file=sys.stderr)
        run_stoker(
            options.stoker, "detector", "init", description, "-name", "photos", "-out", project, *init_flags
        )
        print(f"| after {options.time} | mAP50 | target | |\n|---|---|---|---|", flush=True)
        if options.only != "whole":
            score = measure(options, project, tile=True)
            print(
                f"| With tiles | {score:.3f} | {TARGET} | {'met' if score >= TARGET else 'MISSED'} |",
                flush=True,
            )
        if options.only != "tiled":
            print(f"| Without | {measure(options, project, tile=False):.3f} | | |")
    except (RunFailed, OSError, ValueError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
