#!/usr/bin/env python3
"""Trains YOLO11n from scratch, and after each epoch saves the detections of its own validation."""

import argparse
import json
import os
from pathlib import Path
from typing import Any


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a data.yaml")
    parser.add_argument("out", type=Path)
    parser.add_argument("-seed", type=int, required=True)
    parser.add_argument("-epochs", type=int, required=True)
    parser.add_argument("-threads", type=int, required=True)
    args = parser.parse_args()
    saved: list[Path] = []

    # Read at import: no look-ups on the network, and no installing.
    os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", OMP_NUM_THREADS=str(args.threads))
    import torch
    from ultralytics import YOLO

    def use_all_threads(_: object) -> None:
        # Ultralytics leaves one core unused, which on a small machine would flatter us.
        torch.set_num_threads(args.threads)

    def save_detections(validator: Any) -> None:  # noqa: ANN401
        if validator.training:
            saved.append(args.out / f"epoch-{len(saved) + 1}.json")
            saved[-1].write_text(json.dumps(validator.jdict))
            print(f"\nDetections in {saved[-1]}", flush=True)

    model = YOLO("yolo11n.yaml")
    model.add_callback("on_train_start", use_all_threads)
    # Left on, save_json would also start a second evaluation, at the peer's cost.
    model.add_callback("on_val_batch_start", lambda validator: setattr(validator.args, "save_json", True))
    model.add_callback("on_val_batch_end", lambda validator: setattr(validator.args, "save_json", False))
    model.add_callback("on_val_end", save_detections)
    model.train(
        data=args.data,
        project=args.out,
        seed=args.seed,
        epochs=args.epochs,
        imgsz=320,
        batch=16,
        cache="ram",
        device="cpu",
        pretrained=False,
        plots=False,
    )


if __name__ == "__main__":
    main()
