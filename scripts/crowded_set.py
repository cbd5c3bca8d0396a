#!/usr/bin/env python3
"""Draws a hard data set: dozens of small shapes in clumps, among unlabelled strokes of the same colours."""

import argparse
import random
from pathlib import Path

from loader_sets import random_image, write_data
from PIL import Image, ImageChops, ImageDraw  # type: ignore[import-not-found, unused-ignore]

SIDE = 512
OBJECT_PIXELS = (14, 36)  # 7 to 18 pixels across in a 256x256 input.
TRAINING, VALIDATION = 400, 100


def colour(generator: random.Random) -> tuple[int, ...]:
    return tuple(generator.randint(90, 255) for _ in range(3))


def draw_picture(generator: random.Random) -> tuple[Image.Image, str]:
    patches = random_image(generator, "RGB", (24, 24)).resize((SIDE, SIDE), Image.Resampling.BILINEAR)
    picture = patches.point(lambda value: value // 2)
    draw = ImageDraw.Draw(picture)
    for _ in range(30):
        x, y = generator.randrange(SIDE), generator.randrange(SIDE)
        draw.line(
            (x, y, x + generator.randint(-30, 30), y + generator.randint(-30, 30)), colour(generator), 4
        )

    clumps = [(generator.uniform(60, SIDE - 60), generator.uniform(60, SIDE - 60)) for _ in range(4)]
    placed: list[tuple[float, float, int]] = []
    labels = ""
    for _ in range(generator.randint(40, 90)):
        side = generator.randint(*OBJECT_PIXELS)
        x, y = (round(generator.gauss(centre, 45)) for centre in generator.choice(clumps))
        # Shapes may overlap, but none is buried.
        buried = any(max(abs(x - a), abs(y - b)) < 0.35 * (side + s) for a, b, s in placed)
        if buried or min(x, y, SIDE - x, SIDE - y) < side / 2:
            continue
        placed.append((x, y, side))
        left, top, right, bottom = x - side / 2, y - side / 2, x + side / 2 - 1, y + side / 2 - 1
        kind = generator.randrange(3)
        if kind == 2:
            draw.polygon([(left, bottom), (right, bottom), (x, top)], colour(generator))
        else:
            (draw.rectangle if kind else draw.ellipse)((left, top, right, bottom), colour(generator))
        labels += f"{kind} {x / SIDE} {y / SIDE} {side / SIDE} {side / SIDE}\n"
    grain = random_image(generator, "RGB", (SIDE, SIDE)).point(lambda value: value // 6)
    return ImageChops.add(picture, grain, offset=-21), labels


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    images = [folder / f"{number}.jpg" for number in range(TRAINING + VALIDATION)]
    for number, image in enumerate(images):
        picture, labels = draw_picture(random.Random(number))
        picture.save(image, quality=90)
        image.with_suffix(".txt").write_text(labels)
    print(write_data(folder, "crowded", images[:TRAINING], 3, images[TRAINING:]))


if __name__ == "__main__":
    main()
