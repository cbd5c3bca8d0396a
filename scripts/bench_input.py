#!/usr/bin/env python3
"""Times the quick check of many images and the reading of a large COCO JSON, on data that it makes once.

scripts/bench_input.py ./darknet FOLDER
"""

import argparse
import io
import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path

from PIL import Image  # type: ignore[import-not-found, unused-ignore]

CFG = Path(__file__).resolve().parent.parent / "cfg" / "yolov4-tiny.cfg"
CLASSES = 80
BOXES = 7  # For each image, as in COCO.
WIDTH, HEIGHT = 640, 480


def jpeg() -> bytes:
    """About 20 kB, so that its two ends lie in different pages."""
    noise = Image.frombytes("RGB", (40, 30), random.Random(0).randbytes(40 * 30 * 3))
    file = io.BytesIO()
    noise.resize((WIDTH, HEIGHT), Image.Resampling.BICUBIC).save(file, "JPEG", quality=30)
    return file.getvalue()


def random_box(generator: random.Random) -> tuple[float, float, float, float]:
    """Left, top, width and height, as fractions."""
    width, height = generator.uniform(0.05, 0.5), generator.uniform(0.05, 0.5)
    return generator.uniform(0, 1 - width), generator.uniform(0, 1 - height), width, height


def make_images(folder: Path, count: int) -> Path:
    """A list of files of their own, each with a label file."""
    listing = folder / f"list-{count}.txt"
    if listing.exists():
        return listing
    (folder / "images").mkdir(parents=True, exist_ok=True)
    generator, picture = random.Random(1), jpeg()
    for number in range(count):
        boxes = (random_box(generator) for _ in range(BOXES))
        lines = (
            f"{generator.randrange(CLASSES)} {x + w / 2:.6f} {y + h / 2:.6f} {w:.6f} {h:.6f}\n"
            for x, y, w, h in boxes
        )
        (folder / f"images/{number:012}.jpg").write_bytes(picture)
        (folder / f"images/{number:012}.txt").write_text("".join(lines))
    listing.write_text("".join(f"images/{number:012}.jpg\n" for number in range(count)))
    return listing


def make_json(folder: Path, images: int, megabytes: int, polygons: bool) -> Path:
    """With polygons it is like COCO's own. Without, it is all boxes: the worst case for memory."""
    path = folder / f"{'polygons' if polygons else 'boxes'}-{images}-{megabytes}.json"
    if path.exists():
        return path
    generator = random.Random(2)
    pieces = []
    for _ in range(9973):  # A prime, so that no image gets one twice.
        x, y, w, h = random_box(generator)
        bbox = [round(value, 2) for value in (x * WIDTH, y * HEIGHT, w * WIDTH, h * HEIGHT)]
        annotation: dict[str, object] = {"bbox": bbox, "area": round(bbox[2] * bbox[3], 2), "iscrowd": 0}
        annotation["category_id"] = 1 + generator.randrange(CLASSES)
        if polygons:
            annotation["segmentation"] = [[round(generator.uniform(0, HEIGHT), 2) for _ in range(60)]]
        pieces.append(json.dumps(annotation, separators=(",", ":"))[:-1])
    head = {
        "images": [
            {"id": n, "file_name": f"{n:012}.jpg", "width": WIDTH, "height": HEIGHT} for n in range(images)
        ],
        "categories": [{"id": n + 1, "name": f"class{n}"} for n in range(CLASSES)],
    }
    unfinished = path.with_suffix(".part")
    with unfinished.open("w") as file:
        size, number = file.write(json.dumps(head)[:-1] + ',"annotations":['), 0
        while size < megabytes * 1_000_000:
            piece = pieces[number % len(pieces)]
            size += file.write(f'{"," if number else ""}{piece},"image_id":{number % images},"id":{number}}}')
            number += 1
        file.write("]}")
    return unfinished.rename(path)


def check(darknet: Path, data: Path) -> tuple[float, float, float, dict[str, int]]:
    """Seconds, CPU seconds, peak megabytes, and the size of the set."""
    start = time.perf_counter()
    command = [str(darknet), "detector", "check", data.name, str(CFG), "-quick", "-json"]
    with subprocess.Popen(command, cwd=data.parent, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        report = json.load(process.stdout)
        _, _, usage = os.wait4(process.pid, 0)
    if not report["ok"]:
        sys.exit(f"{data}: {report['findings']}")
    return (
        time.perf_counter() - start,
        usage.ru_utime + usage.ru_stime,
        usage.ru_maxrss * 1024 / 1e6,
        report["train"],
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("darknet", type=Path)
    parser.add_argument("folder", type=Path, help="where the data is kept; it takes about 4 GB")
    parser.add_argument("--images", type=int, default=100_000)
    parser.add_argument("--megabytes", type=int, default=500)
    parser.add_argument(
        "--runs", type=int, default=3, help="the best counts, as the first warms the disk's cache"
    )
    options = parser.parse_args()

    sets = [make_images(options.folder, options.images)]
    sets += [
        make_json(options.folder, options.images, options.megabytes, polygons) for polygons in (True, False)
    ]
    print(
        "| set | file, MB | images | boxes | seconds | CPU seconds | peak memory, MB |\n" + "|---" * 7 + "|"
    )
    for data in sets:
        seconds, cpu, memory, size = min(
            (check(options.darknet.resolve(), data) for _ in range(options.runs)), key=lambda run: run[0]
        )
        print(
            f"| {data.name} | {data.stat().st_size / 1e6:.0f} | {size['images']} | {size['boxes']} "
            f"| {seconds:.2f} | {cpu:.2f} | {memory:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
