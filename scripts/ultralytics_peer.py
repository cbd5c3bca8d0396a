#!/usr/bin/env python3
"""Trains YOLO11n from scratch and saves the final detections, or only exports the untrained network."""

import argparse
import json
import os
import time
from pathlib import Path
from typing import Any


def export(args: argparse.Namespace) -> None:
    import torch
    import yaml
    from ultralytics import YOLO
    from ultralytics.nn.tasks import DetectionModel

    network = DetectionModel("yolo11n.yaml", nc=len(yaml.safe_load(args.data.read_text())["names"]))
    torch.save({"model": network, "train_args": {}}, args.out / "yolo11n.pt")
    YOLO(args.out / "yolo11n.pt").export(format="onnx", imgsz=args.size, simplify=False)


def train(args: argparse.Namespace) -> None:
    import torch
    from ultralytics import YOLO

    starts: list[float] = []
    ends: list[float] = []

    def use_all_threads(_: object) -> None:
        # Ultralytics leaves one core unused, which on a small machine would flatter us.
        torch.set_num_threads(args.threads)

    def save_detections(validator: Any) -> None:  # noqa: ANN401
        if validator.training:
            (args.out / "found.json").write_text(json.dumps(validator.jdict))

    model = YOLO("yolo11n.yaml")
    model.add_callback("on_train_start", use_all_threads)
    model.add_callback("on_train_epoch_start", lambda _: starts.append(time.perf_counter()))
    model.add_callback("on_train_epoch_end", lambda _: ends.append(time.perf_counter()))
    # Left on, save_json would also start a second evaluation.
    model.add_callback("on_val_batch_start", lambda validator: setattr(validator.args, "save_json", True))
    model.add_callback("on_val_batch_end", lambda validator: setattr(validator.args, "save_json", False))
    model.add_callback("on_val_end", save_detections)
    model.train(
        data=args.data,
        project=args.out,
        seed=args.seed,
        epochs=args.epochs,
        imgsz=args.size,
        batch=args.batch,
        cache="ram",
        device="cpu",
        pretrained=False,
        plots=False,
        val=False,  # It still validates after the last epoch.
    )
    print(f"\nTrained for {sum(ends) - sum(starts):.2f} seconds")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a data.yaml")
    parser.add_argument("out", type=Path)
    for flag in ["-seed", "-epochs", "-threads", "-size", "-batch"]:
        parser.add_argument(flag, type=int, required=True)
    parser.add_argument("-export", action="store_true")
    args = parser.parse_args()

    # Read at import: no look-ups on the network, and no installing.
    os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", OMP_NUM_THREADS=str(args.threads))
    (export if args.export else train)(args)


if __name__ == "__main__":
    main()
