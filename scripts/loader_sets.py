"""Makes the data sets of the loader benchmark, and keeps them for the next run."""

import functools
import json
import random
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from PIL import Image, ImageChops, ImageDraw  # type: ignore[import-not-found, unused-ignore]

PHOTO = (4000, 3000)
SMALL = (800, 600)
SLACK = 400  # Each photo is another window on a scene that is this much larger.
SCENES = 4
QUALITY = 90
SHAPES = ("disc", "square", "triangle")
OBJECT_PIXELS = (70, 180)  # 7 to 19 pixels across in a 416x416 input.


def write_data(
    folder: Path, name: str, images: list[Path], classes: int, valid: list[Path] | None = None
) -> Path:
    """A .data file with absolute paths, which Darknet can use from any working directory."""
    folder.mkdir(parents=True, exist_ok=True)
    files = {key: folder / f"{name}.{key}" for key in ("train", "valid", "names")}
    files["train"].write_text("".join(f"{image}\n" for image in images))
    files["valid"].write_text("".join(f"{image}\n" for image in valid or images[:10]))
    files["names"].write_text("".join(f"class{index}\n" for index in range(classes)))
    keys = {"classes": classes, **files, "backup": folder}
    data = folder / f"{name}.data"
    data.write_text("".join(f"{key}={value}\n" for key, value in keys.items()))
    return data


def random_image(generator: random.Random, mode: str, size: tuple[int, int]) -> Image.Image:
    return Image.frombytes(mode, size, generator.randbytes(size[0] * size[1] * len(mode)))


@functools.cache
def scene(number: int) -> Image.Image:
    """Dull patches of colour, detail at a finer scale, and the grain that makes a camera's files large."""
    generator = random.Random(number)
    size = (PHOTO[0] + SLACK, PHOTO[1] + SLACK)
    patches = random_image(generator, "RGB", (14, 11)).point(lambda value: 30 + value // 4)
    detail = random_image(generator, "L", (size[0] // 12, size[1] // 12)).point(lambda value: value // 5)
    grain = random_image(generator, "L", size).point(lambda value: value // 18)
    texture = ImageChops.add(detail.resize(size, Image.Resampling.BILINEAR), grain)
    return ImageChops.add(patches.resize(size, Image.Resampling.BILINEAR), texture.convert("RGB"))


def draw_shape(
    draw: ImageDraw.ImageDraw, shape: str, left: int, top: int, side: int, colour: tuple[int, ...]
) -> None:
    right, bottom = left + side - 1, top + side - 1
    if shape == "disc":
        draw.ellipse((left, top, right, bottom), colour)
    elif shape == "square":
        draw.rectangle((left, top, right, bottom), colour)
    else:
        draw.polygon([(left, bottom), (right, bottom), ((left + right) / 2, top)], colour)


def draw_object(draw: ImageDraw.ImageDraw, generator: random.Random, cell: int) -> str:
    """Draws one shape in a cell of an 8x6 grid, and returns its label."""
    pitch = PHOTO[0] // 8
    side = generator.randint(*OBJECT_PIXELS)
    left = cell % 8 * pitch + generator.randrange(pitch - side)
    top = cell // 8 * pitch + generator.randrange(pitch - side)
    colour = tuple(generator.randint(150, 255) for _ in range(3))
    shape = generator.choice(SHAPES)
    draw_shape(draw, shape, left, top, side, colour)
    box = ((left + side / 2) / PHOTO[0], (top + side / 2) / PHOTO[1], side / PHOTO[0], side / PHOTO[1])
    return f"{SHAPES.index(shape)} {' '.join(f'{value:.6f}' for value in box)}\n"


def save_pair(photo: Image.Image, labels: str, path: Path) -> None:
    """Saves the small copy, then the labels of both. The large one's labels, last, mark the pair as whole."""
    small = small_copy_of(path)
    size = SMALL if photo.width >= photo.height else SMALL[::-1]
    photo.resize(size, Image.Resampling.BOX).save(small, quality=QUALITY)
    small.with_suffix(".txt").write_text(labels)
    path.with_suffix(".txt").write_text(labels)


def small_copy_of(photo: Path) -> Path:
    return photo.parent / "small" / photo.name


def make_photo(path: Path) -> None:
    number = int(path.stem)
    generator = random.Random(number)
    left, top = generator.randrange(SLACK), generator.randrange(SLACK)
    photo = scene(number % SCENES).crop((left, top, left + PHOTO[0], top + PHOTO[1]))
    draw = ImageDraw.Draw(photo)
    labels = "".join(draw_object(draw, generator, cell) for cell in generator.sample(range(48), 12))
    photo.save(path, quality=QUALITY)
    save_pair(photo, labels, path)


def generated_photos(folder: Path, count: int) -> list[Path]:
    photos = [folder / "generated" / f"{number:04}.jpg" for number in range(count)]
    small_copy_of(photos[0]).parent.mkdir(parents=True, exist_ok=True)
    missing = [photo for photo in photos if not photo.with_suffix(".txt").exists()]
    if missing:
        print(f"Drawing {len(missing)} photos into {photos[0].parent}", file=sys.stderr)
        with ProcessPoolExecutor() as pool:
            list(pool.map(make_photo, missing))
    return photos


def coco_photos(source: Path, folder: Path) -> list[Path]:
    """Links to the photos of a COCO export, with all their boxes as labels of class 0."""
    photos = []
    for annotations in sorted(source.glob("*/_annotations.coco.json")):
        coco = json.loads(annotations.read_text())
        for image in coco["images"]:
            photo = folder / source.name / Path(image["file_name"]).name
            photos.append(photo)
            if photo.with_suffix(".txt").exists() and photo.exists():
                continue
            small_copy_of(photo).parent.mkdir(parents=True, exist_ok=True)
            photo.unlink(missing_ok=True)
            photo.symlink_to((annotations.parent / image["file_name"]).resolve())
            width, height = image["width"], image["height"]
            boxes = [entry["bbox"] for entry in coco["annotations"] if entry["image_id"] == image["id"]]
            labels = [
                f"0 {(x + w / 2) / width} {(y + h / 2) / height} {w / width} {h / height}\n"
                for x, y, w, h in boxes
            ]
            with Image.open(photo) as pixels:
                save_pair(pixels, "".join(labels), photo)
    if not photos:
        raise ValueError(f"{source}: no */_annotations.coco.json was found")
    return photos
