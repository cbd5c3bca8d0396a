"""Prepares a model for bench_inference.py: its pictures, its ONNX form, and each program's INT8 form."""

import contextlib
import hashlib
import importlib.metadata
import json
import logging
import math
import shutil
import struct
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from darknet_cfg import Section, format_cfg, listed_images, read_cfg
from inference_peers import Files, Frame

FRAMES = 8
FRAME_SIZE = (640, 480)
CACHE_VERSION = 1
UNWEIGHTED = ("maxpool", "shortcut", "upsample", "dropout", "yolo", "region", "detect")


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
            elif section.name not in UNWEIGHTED:
                raise SystemExit(f"{section.where}: give weights for a cfg with [{section.name}]")
            channels.append(count)


def run_darknet(darknet: Path, folder: Path, *arguments: str | Path) -> None:
    run = subprocess.run([darknet, *arguments], cwd=folder, capture_output=True, text=True, check=False)
    if run.returncode != 0:
        raise RuntimeError(run.stderr.strip())


def read_frames(files: Files) -> list[Frame]:
    return [np.asarray(cv2.imread(str(files.picture(number)))) for number in range(FRAMES)]


def write_pictures(files: Files, data: Path | None, classes: int) -> None:
    """The first of the set's validation pictures, or smooth noise. With a label each, they are a set too."""
    listed = listed_images(data, "valid") if data else []
    for number in range(FRAMES):
        noise = np.random.default_rng(number).integers(0, 256, (30, 40, 3), np.uint8)
        picture = cv2.imread(str(listed[number % len(listed)])) if listed else noise
        if picture is None:
            raise SystemExit(f"{listed[number % len(listed)]} is no picture")
        cv2.imwrite(str(files.picture(number)), cv2.resize(picture, FRAME_SIZE))
        files.picture(number).with_suffix(".txt").write_text("0 0.5 0.5 0.2 0.2\n")
    (files.folder / "net.txt").write_text("".join(f"{files.picture(i).name}\n" for i in range(FRAMES)))
    (files.folder / "net.names").write_text("".join(f"class{i}\n" for i in range(classes)))
    files.data.write_text(f"classes={classes}\nnames=net.names\ntrain=net.txt\nvalid=net.txt\n")


def decoding_nodes(nodes: Sequence[Any]) -> list[str]:
    """Those that no convolution follows. Boxes and scores do not survive 8 bits."""
    needed: set[str] = set()
    names = []
    for node in reversed(nodes):
        if node.op_type == "Conv" or needed.intersection(node.output):
            needed.update(node.input)
        else:
            names.append(node.name)
    return names


def save_for_pixels(source: Path, target: Path) -> None:
    """ONNX Runtime scales and transposes 8-bit pixels faster than NumPy or OpenCV would for it."""
    import onnx

    model = onnx.load(source)
    graph, make = model.graph, onnx.helper.make_node
    images = graph.input.pop()
    _, channels, height, width = (side.dim_value for side in images.type.tensor_type.shape.dim)
    shape = [1, height, width, channels]
    graph.input.append(onnx.helper.make_tensor_value_info("pixels", onnx.TensorProto.UINT8, shape))
    graph.initializer.append(onnx.numpy_helper.from_array(np.array(1 / 255, np.float32), "pixel_scale"))
    graph.node.insert(0, make("DequantizeLinear", ["planes", "pixel_scale"], [images.name]))
    graph.node.insert(0, make("Transpose", ["pixels"], ["planes"], perm=[0, 3, 1, 2]))
    onnx.save(model, target)


def convert(files: Files, darknet: Path, size: tuple[int, int], trained: bool) -> None:
    """Both peers get a fixed batch of one, which lets them plan ahead, and their own quantizer's INT8."""
    import nncf
    import onnxruntime
    import openvino
    from onnxruntime import quantization

    import onnx

    nncf.set_log_level(logging.ERROR)
    logging.getLogger().setLevel(logging.ERROR)
    exported = files.folder / "net.onnx"
    run_darknet(darknet, files.folder, "export", files.cfg, files.weights, exported.name)
    model = onnx.load(exported)
    for value in (*model.graph.input, *model.graph.output):
        value.type.tensor_type.shape.dim[0].dim_value = 1
    for number, node in enumerate(model.graph.node):
        node.name = f"node{number}"
    onnx.save(onnx.shape_inference.infer_shapes(model), exported)
    samples = [cv2.dnn.blobFromImage(frame, 1 / 255, size, swapRB=True) for frame in read_frames(files)]

    network = openvino.Core().read_model(exported)
    openvino.save_model(network, files.openvino("fp32"), compress_to_fp16=False)
    present = {node.get_friendly_name() for node in network.get_ops()}
    ignored = nncf.IgnoredScope(names=[name for name in decoding_nodes(model.graph.node) if name in present])
    quantized = nncf.quantize(network, nncf.Dataset(samples), subset_size=FRAMES, ignored_scope=ignored)
    openvino.save_model(quantized, files.openvino("int8"), compress_to_fp16=False)

    class Samples:
        def __init__(self) -> None:
            self.left = [{"images": sample} for sample in samples]

        def get_next(self) -> dict[str, Any] | None:
            return self.left.pop() if self.left else None

    # Unsigned activations and signed weights are its fastest on x86, and 7-bit weights cannot saturate.
    quantization.quantize_static(
        exported,
        files.onnx_runtime("int8"),
        Samples(),
        activation_type=quantization.QuantType.QUInt8,
        per_channel=True,
        reduce_range=True,
        nodes_to_exclude=decoding_nodes(model.graph.node),
    )
    save_for_pixels(files.onnx_runtime("int8"), files.onnx_runtime("int8"))
    save_for_pixels(exported, files.onnx_runtime("fp32"))

    # Random weights score every box alike, so they get the threshold that leaves as many as a busy scene.
    scores = onnxruntime.InferenceSession(exported).run(["scores"], {"images": samples[0]})[0]
    threshold = 0.25 if trained else float(np.sort(scores, axis=None)[-100])
    files.settings.write_text(json.dumps({"size": size, "threshold": threshold}))


def prepare(model: str, size: int | None, darknet: Path, cache: Path, say: Callable[[str], None]) -> Files:
    """`model` is CFG[,WEIGHTS[,DATA]]. The peers' files are kept for as long as their sources stay."""
    cfg, weights, data = (Path(part).absolute() if part else None for part in (model + ",,").split(",")[:3])
    if cfg is None:
        raise SystemExit(f"'{model}' names no cfg")
    sections = read_cfg(cfg)
    if size:
        sections[0].keys |= {"width": str(size), "height": str(size)}
    versions = [importlib.metadata.version(name) for name in ("nncf", "onnxruntime", "openvino")]
    digest = hashlib.sha256(repr((CACHE_VERSION, format_cfg(sections), data, versions)).encode())
    digest.update(weights.read_bytes() if weights else b"")
    files = Files(cache / f"{cfg.stem}-{digest.hexdigest()[:12]}")
    if not files.settings.exists():
        say(f"Converting {cfg.stem} for the peers, into {files.folder}")
        files.folder.mkdir(parents=True, exist_ok=True)
        files.cfg.write_text(format_cfg(sections))
        if weights:
            shutil.copyfile(weights, files.weights)
        else:
            write_random_weights(sections, files.weights)
        write_pictures(files, data, sections[-1].integer("classes", 20))
        sides = sections[0].integer("width", 0), sections[0].integer("height", 0)
        with contextlib.redirect_stdout(sys.stderr):
            convert(files, darknet, sides, weights is not None)

    # Which layers gain from INT8 depends on the build, so each one calibrates for itself.
    stamp, build = files.folder / "calibrated-by", f"{darknet} {darknet.stat().st_mtime_ns}"
    if not stamp.exists() or stamp.read_text() != build:
        say(f"Calibrating {cfg.stem} for Stoker")
        arguments = data or files.data, files.cfg, files.weights, "-no_map", "-images", "16"
        try:
            run_darknet(darknet, files.folder, "detector", "calibrate", *arguments, "-device", "cpu")
            stamp.write_text(build)
        except RuntimeError as error:
            say(str(error))
    return files
