#!/usr/bin/env python3
"""Compares the features of imported backbones with timm's. It needs the packages timm and safetensors.

cmake --build build --target darknet layer_outputs
check_timm.py build [NAME...]             The published weights, which are downloaded.
check_timm.py build --random [NAME...]    Random weights, with no network; by default every architecture.
check_timm.py build --golden              Rewrites tests/import/timm_features.txt.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from safetensors.torch import save_file

ROOT = Path(__file__).resolve().parent.parent
PUBLISHED = ["mobilenetv4_conv_small", "mobilenetv3_small_100", "efficientnet_b0", "resnet18", "resnet50"]
# Of a feature map's largest value, or of 1 if that is less: a float near 100 has steps of 1e-5 itself.
TOLERANCE = 1e-4
NARROW = {"layers": (1, 2, 1, 1), "channels": (16, 16, 24, 32)}
GOLDEN: dict[str, dict[str, Any]] = {
    "resnet18": NARROW,
    "seresnext26d_32x4d": {**NARROW, "cardinality": 4, "base_width": 16},
    "mobilenetv3_small_050": {},
    "mobilenetv4_conv_small_050": {},
    "efficientnet_b0": {},
}


def all_architectures() -> list[str]:
    table = (ROOT / "src/import/timm/catalog.cpp").read_text().split("kDefaultModels[] =")[1].split(";")[0]
    models = " ".join(re.findall(r'"(.*?)"', table)).split()
    for model in models:
        architecture, tag = model.split(".")
        if timm.get_pretrained_cfg(architecture).tag != tag:
            sys.exit(f"{model} is not timm's default for {architecture}")
    return [model.split(".")[0] for model in models]


def normalized(model: torch.nn.Module, image: torch.Tensor) -> torch.Tensor:
    mean, deviation = (torch.tensor(model.pretrained_cfg[key]).view(1, -1, 1, 1) for key in ("mean", "std"))
    return (image - mean) / deviation


def features(model: torch.nn.Module, image: torch.Tensor) -> list[torch.Tensor]:
    """At each stride, and then all that comes before the pooling. In NHWC order."""
    last, stages = model.forward_intermediates(normalized(model, image))
    return [tensor[0].permute(1, 2, 0) for tensor in (*stages, last)]


def save_random(name: str, folder: Path) -> torch.nn.Module:
    """With measured statistics and no scale of 0, so that every layer has an effect."""
    model = timm.create_model(name)
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1
            module.weight.uniform_(0.2, 0.6)
            module.bias.normal_(0.2, 0.3)
    model.train().forward_features(normalized(model, torch.rand(4, 3, 64, 64)))
    folder.mkdir()
    save_file(model.state_dict(), folder / "model.safetensors")
    (folder / "config.json").write_text(
        json.dumps({"architecture": name, "pretrained_cfg": model.pretrained_cfg})
    )
    return model


def check(build: Path, name: str, random: bool, folder: Path) -> bool:
    torch.manual_seed(0)
    model = save_random(name, folder / "source") if random else timm.create_model(name, pretrained=True)
    source = str(folder / "source") if random else name
    report = subprocess.run(
        [build / "darknet", "import", source, "net"], cwd=folder, check=True, capture_output=True, text=True
    ).stdout
    layers = [*re.findall(r"layer (\d+),", report), str(int(re.findall(r"(\d+) layers", report)[0]) - 1)]

    height, width = (64, 96) if random else (224, 288)
    coarse = torch.nn.functional.interpolate(torch.rand(1, 3, 7, 9), (height, width), mode="bilinear")
    image = 0.8 * coarse + 0.2 * torch.rand(1, 3, height, width)
    image[0].permute(1, 2, 0).numpy().tofile(folder / "image")
    command = [
        str(build / "layer_outputs"),
        "net.cfg",
        "net.weights",
        str(width),
        str(height),
        "image",
        *layers,
    ]
    subprocess.run(command, cwd=folder, check=True)

    errors = []
    single = features(model.eval(), image)
    for layer, theirs, exact in zip(layers, single, features(model.double(), image.double()), strict=True):
        ours = torch.from_numpy(np.fromfile(folder / f"image.{layer}", np.float32)).view(theirs.shape)
        error, own = (float((other - theirs).abs().max()) for other in (ours, exact))
        errors.append((error, error / max(1, float(theirs.abs().max())), own))
    absolute, relative, rounding = np.max(errors, axis=0)
    passed = bool(relative <= TOLERANCE)
    print(
        f"{name:28} largest difference {absolute:.1e}, or {relative:.1e} of the largest value "
        f"(timm's own from FP64: {rounding:.1e}): {'passed' if passed else 'FAILED'}",
        flush=True,
    )
    return passed


def noise(name: str, count: int) -> torch.Tensor:
    """From -1 to 1, in steps that F16 and BF16 hold exactly. tests/import/timm_files.h has the same rule."""
    bits = np.arange(count, dtype=np.uint32) + np.uint32(zlib.crc32(name.encode()))
    for factor in (0x9E3779B1, 0x85EBCA6B):
        bits = (bits ^ (bits >> 15)) * np.uint32(factor)
    return torch.from_numpy((bits >> 25).astype(np.float32) / 64 - 1)


def golden_lines(name: str, arguments: dict[str, Any]) -> list[str]:
    model = timm.create_model(name, num_classes=2, **arguments).eval()
    tensors = model.state_dict()
    lines = ["", f"network {name} {model.pretrained_cfg['mean'][0]}"]
    for key, tensor in tensors.items():
        module, _, part = key.rpartition(".")
        if part == "num_batches_tracked":
            continue
        values = noise(key, tensor.numel()).view(tensor.shape)
        if tensor.dim() > 1:
            tensor.copy_(values * 2.0 ** (1 - tensor[0].numel().bit_length() // 2))
        else:
            tensor.copy_(1 + values / 2 if part in ("weight", "running_var") else values / 4)
        if part == "weight":
            kind = "norm" if tensor.dim() == 1 else "biased" if f"{module}.bias" in tensors else "kernel"
            lines.append(f"{kind} {module} {' '.join(map(str, tensor.shape))}")
    image = (noise("image", 64 * 96 * 3).view(1, 64, 96, 3).permute(0, 3, 1, 2) + 1) / 2
    for found in features(model, image):
        values = found.flatten().double()
        probes = [values @ noise(probe, len(values)).double() / len(values) ** 0.5 for probe in "abc"]
        figures = " ".join(f"{float(figure):.6e}" for figure in (values.square().mean().sqrt(), *probes))
        lines.append(f"features {96 // found.shape[1]} {found.shape[2]} {figures}")
    return lines


def write_golden() -> None:
    lines = [
        f"# Written by scripts/check_timm.py --golden, with timm {timm.__version__}.",
        "# network ARCHITECTURE MEAN, then its modules with their shapes, then what timm computes at each",
        "# stride and at the end: features STRIDE CHANNELS RMS, and three products with noise.",
    ]
    for name, arguments in GOLDEN.items():
        lines += golden_lines(name, arguments)
    (ROOT / "tests/import/timm_features.txt").write_text("\n".join(lines) + "\n")


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("build", type=Path)
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--random", action="store_true")
    parser.add_argument("--golden", action="store_true")
    options = parser.parse_intermixed_args()
    torch.set_grad_enabled(False)
    if options.golden:
        write_golden()
        return 0
    results = []
    for name in options.names or (all_architectures() if options.random else PUBLISHED):
        with tempfile.TemporaryDirectory() as folder:
            results.append(check(options.build.resolve(), name, options.random, Path(folder)))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
