#!/usr/bin/env python3
"""Times fp32 inference on the CPU, one image at a time, beside OpenCV's DNN module.

Both get the same cfg, weights and threads, and take turns. Stoker's time is the one that `detector test`
prints, for the forward pass; OpenCV's is that of Net.forward(). Neither includes loading or NMS. The peer
is the cv2 that this Python has.
"""

import argparse
import math
import re
import statistics
import struct
import subprocess
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from darknet_cfg import Section, format_cfg, read_cfg

WARMUP = 2


def write_random_weights(sections: list[Section], path: Path) -> None:
    """Values that keep every layer's output near 1, so that neither side meets subnormal numbers."""
    random = np.random.default_rng(1)
    channels: list[int] = []
    with path.open("wb") as file:
        file.write(struct.pack("<3iq", 0, 2, 5, 0))
        for section in sections[1:]:
            count = channels[-1] if channels else sections[0].integer("channels", 3)
            if section.name == "route":
                count = sum(channels[i] for i in section.integers("layers")) // section.integer("groups", 1)
            elif section.name == "convolutional":
                fan_in = count // section.integer("groups", 1) * section.integer("size", 1) ** 2
                count = section.integer("filters", 1)
                for centre in [0, 1, 0, 1] if section.integer("batch_normalize", 0) else [0]:
                    file.write(random.uniform(centre - 0.1, centre + 0.1, count).astype("<f4").tobytes())
                bound = 1.2 * math.sqrt(3 / fan_in)
                file.write(random.uniform(-bound, bound, count * fan_in).astype("<f4").tobytes())
            elif section.name not in ("maxpool", "shortcut", "upsample", "dropout", "yolo", "region"):
                raise SystemExit(f"{section.where}: give weights for a cfg with [{section.name}]")
            channels.append(count)


def time_stoker(darknet: Path, folder: Path, weights: Path, threads: int, images: int) -> list[float]:
    command = [str(darknet), "detector", "test", "net.data", "net.cfg", str(weights), "-thresh", "1"]
    command += ["-dont_show", "-device", "cpu", "-threads", str(threads)]
    paths = "image.png\n" * (WARMUP + images)
    run = subprocess.run(command, cwd=folder, input=paths, capture_output=True, text=True, check=False)
    times = [float(found) for found in re.findall(r"Predicted in (\S+) milli", run.stdout)]
    if run.returncode != 0 or len(times) != WARMUP + images:
        raise SystemExit(f"darknet failed:\n{run.stderr}")
    return times[WARMUP:]


def time_opencv(net: cv2.dnn.Net, folder: Path, images: int) -> list[float]:
    blob = cv2.dnn.blobFromImage(cv2.imread(str(folder / "image.png")), 1 / 255, swapRB=True)
    outputs = net.getUnconnectedOutLayersNames()
    times = []
    for _ in range(WARMUP + images):
        net.setInput(blob)
        started = time.perf_counter()
        net.forward(outputs)
        times.append(1000 * (time.perf_counter() - started))
    return times[WARMUP:]


def compare(model: str, folder: Path, options: argparse.Namespace) -> str:
    cfg, _, given = model.partition(",")
    sections = read_cfg(Path(cfg))
    if options.size:
        sections[0].keys |= {"width": str(options.size), "height": str(options.size)}
    width, height = sections[0].integer("width", 0), sections[0].integer("height", 0)
    classes = sections[-1].integer("classes", 20)
    (folder / "net.cfg").write_text(format_cfg(sections))
    (folder / "net.names").write_text("".join(f"class{i}\n" for i in range(classes)))
    (folder / "net.data").write_text(f"classes={classes}\nnames=net.names\n")
    cv2.imwrite(
        str(folder / "image.png"), np.random.default_rng(2).integers(0, 256, (height, width, 3), np.uint8)
    )
    weights = Path(given).absolute() if given else folder / "net.weights"
    if not given:
        write_random_weights(sections, weights)

    net = cv2.dnn.readNetFromDarknet(str(folder / "net.cfg"), str(weights))
    ours: list[float] = []
    theirs: list[float] = []
    for _ in range(options.rounds):
        ours += time_stoker(options.darknet.absolute(), folder, weights, options.threads, options.images)
        theirs += time_opencv(net, folder, options.images)
    stoker, opencv = statistics.median(ours), statistics.median(theirs)
    return (
        f"| {Path(cfg).stem} {width}x{height} | {stoker:.1f} ({min(ours):.1f}) "
        f"| {opencv:.1f} ({min(theirs):.1f}) | {opencv / stoker:.2f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="+", metavar="CFG[,WEIGHTS]", help="without weights, random ones")
    parser.add_argument("-darknet", type=Path, default=Path("build/darknet"), help="Stoker's executable")
    parser.add_argument("-threads", type=int, default=cv2.getNumberOfCPUs())
    parser.add_argument("-size", type=int, help="width and height, in place of each cfg's")
    parser.add_argument("-images", type=int, default=8, help="timed in each round")
    parser.add_argument("-rounds", type=int, default=3)
    options = parser.parse_args()
    cv2.setNumThreads(options.threads)
    print(f"Threads: {options.threads}. Milliseconds for an image: the median, and the least.\n")
    print(f"| model | Stoker | OpenCV {cv2.__version__} | ratio |\n|---|---|---|---|")
    for model in options.models:
        with tempfile.TemporaryDirectory() as folder:
            print(compare(model, Path(folder), options), flush=True)


if __name__ == "__main__":
    main()
