"""One copy of a data set that Stoker, Ultralytics and pycocotools all read, and its scoring."""

import argparse
import contextlib
import io
import json
import os
import shutil
from pathlib import Path

import cv2
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from darknet_cfg import find_path, listed_images, read_sections


def full_path(text: str) -> Path:
    return Path(text).resolve()


def race_parser(description: str) -> argparse.ArgumentParser:
    """With the arguments that every race takes."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "data", type=full_path, help="a .data file whose images have their labels beside them"
    )
    parser.add_argument("work", type=full_path)
    parser.add_argument("-threads", type=int, default=len(os.sched_getaffinity(0)))
    stoker = Path(__file__).resolve().parent.parent / "darknet"
    parser.add_argument("-stoker", type=full_path, default=stoker, help="our executable")
    return parser


def stage(data: Path, folder: Path) -> None:
    """Images are renamed to numbers, which both trainers then give as `image_id`."""
    names = find_path(read_sections(data)[0].keys["names"], data).read_text().strip().splitlines()
    shutil.rmtree(folder, ignore_errors=True)
    for part, key in [("train", "train"), ("val", "valid")]:
        for kind in ["images", "labels"]:
            (folder / kind / part).mkdir(parents=True)
        for number, image in enumerate(listed_images(data, key), 1):
            shutil.copy(image, folder / "images" / part / f"{number}{image.suffix}")
            label = image.with_suffix(".txt")
            (folder / "labels" / part / f"{number}.txt").write_text(
                label.read_text() if label.exists() else ""
            )
    (folder / "data.yaml").write_text(f"train: images/train\nval: images/val\nnames: {json.dumps(names)}\n")
    (folder.parent / "truth.names").write_text("\n".join(names))
    (folder.parent / "truth.json").write_text(json.dumps(validation_truth(folder, names)))


def validation_truth(folder: Path, names: list[str]) -> dict[str, object]:
    images = []
    annotations: list[dict[str, object]] = []
    for image in sorted((folder / "images/val").iterdir()):
        height, width = cv2.imread(str(image)).shape[:2]
        images.append({"id": int(image.stem), "file_name": str(image), "width": width, "height": height})
        for line in (folder / f"labels/val/{image.stem}.txt").read_text().splitlines():
            kind, x, y, w, h = map(float, line.split())
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": int(image.stem),
                    "category_id": int(kind) + 1,
                    "bbox": [(x - w / 2) * width, (y - h / 2) * height, w * width, h * height],
                    "area": w * width * h * height,
                    "iscrowd": 0,
                }
            )
    categories = [{"id": number, "name": name} for number, name in enumerate(names, 1)]
    return {"info": {}, "images": images, "annotations": annotations, "categories": categories}


def score(truth: Path, detections: Path) -> tuple[float, float]:
    """pycocotools' mAP50 and mAP50-95."""
    found = json.loads(detections.read_text())
    if not found:
        return 0, 0
    with contextlib.redirect_stdout(io.StringIO()):
        labels = COCO(str(truth))
        evaluation = COCOeval(labels, labels.loadRes(found), "bbox")
        evaluation.params.areaRng = evaluation.params.areaRng[:1]
        evaluation.evaluate()
        evaluation.accumulate()
    # [IoU threshold, recall, class], for any area and 100 detections. A class without objects has -1.
    precision = evaluation.eval["precision"][..., 0, -1]
    return float(precision[0][precision[0] >= 0].mean()), float(precision[precision >= 0].mean())
