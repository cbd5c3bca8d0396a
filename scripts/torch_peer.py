"""PyTorch's bare training step on the network of a cfg, as bench.py starts it: one line for each step.

It loads no images and has no detection loss, so it is an upper bound for any trainer on PyTorch.
With --inference it times the forward pass instead, as `darknet detector bench -inference` does.
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

from bench_runs import READY_LINE
from darknet_cfg import Section, images_per_pass, read_cfg

ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "linear": nn.Identity,
    "leaky": lambda: nn.LeakyReLU(0.1, inplace=True),
    "relu": lambda: nn.ReLU(inplace=True),
    "logistic": nn.Sigmoid,
    "mish": nn.Mish,
    "swish": nn.SiLU,
}
TYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
WARM_UP_RUNS = 3


def activation(section: Section, default: str) -> nn.Module:
    name = section.keys.get("activation", default)
    if name not in ACTIVATIONS:
        raise ValueError(f"{section.where}: activation={name} is not one of {', '.join(ACTIVATIONS)}")
    return ACTIVATIONS[name]()


def strides(section: Section) -> tuple[int, int]:
    stride = section.integer("stride", 1)
    return section.integer("stride_y", stride), section.integer("stride_x", stride)


def convolution(section: Section, channels: int) -> nn.Module:
    filters, size = section.integer("filters", 1), section.integer("size", 1)
    dilation = section.integer("dilation", 1) if size > 1 else 1
    padding = size // 2 if section.integer("pad", 0) else section.integer("padding", 0)
    groups, normalize = section.integer("groups", 1), section.integer("batch_normalize", 0)
    return nn.Sequential(
        nn.Conv2d(
            channels, filters, size, strides(section), padding * dilation, dilation, groups, not normalize
        ),
        nn.BatchNorm2d(filters, momentum=0.01) if normalize else nn.Identity(),
        activation(section, "logistic"),
    )


class MaxPool(nn.Module):
    """Darknet's padding is a total, whose odd cell goes to the right and the bottom."""

    def __init__(self, section: Section) -> None:
        super().__init__()
        self.size = section.integer("size", section.integer("stride", 1))
        self.strides = strides(section)
        total = section.integer("padding", self.size - 1)
        self.padding, self.odd = total // 2, total % 2

    def forward(self, x: Tensor) -> Tensor:
        # The extra cell costs a copy, so it is added only where a window reaches it.
        spans = [side + 2 * self.padding + 1 - self.size for side in x.shape[2:]]
        if self.odd and any(span % stride == 0 for span, stride in zip(spans, self.strides, strict=True)):
            x = functional.pad(x, (0, 1, 0, 1), value=float("-inf"))
        return functional.max_pool2d(x, self.size, self.strides, self.padding)


class Route(nn.Module):
    def __init__(self, section: Section) -> None:
        super().__init__()
        self.groups, self.group = section.integer("groups", 1), section.integer("group_id", 0)

    def forward(self, *sources: Tensor) -> Tensor:
        parts = [x.chunk(self.groups, 1)[self.group] if self.groups > 1 else x for x in sources]
        return torch.cat(parts, 1) if len(parts) > 1 else parts[0]


class Shortcut(nn.Module):
    def __init__(self, section: Section) -> None:
        super().__init__()
        self.activation = activation(section, "linear")

    def forward(self, x: Tensor, *sources: Tensor) -> Tensor:
        for source in sources:
            lacking = x.shape[1] - source.shape[1]
            x = x + (functional.pad(source, (0, 0, 0, 0, 0, lacking)) if lacking else source)
        return self.activation(x)


class Network(nn.Module):
    """Returns the raw input of each head."""

    def __init__(self, sections: list[Section]) -> None:
        super().__init__()
        self.layers = nn.ModuleList()
        self.inputs: list[list[int]] = []
        self.heads: list[int] = []
        self.channels = {-1: sections[0].integer("channels", 3)}
        for index, section in enumerate(sections[1:]):
            self.add(index, section)
        self.last_use = {source: index for index, inputs in enumerate(self.inputs) for source in inputs}

    def add(self, index: int, section: Section) -> None:
        def references(key: str) -> list[int]:
            return [n if n >= 0 else index + n for n in section.integers(key)]

        inputs, channels = [index - 1], self.channels[index - 1]
        match section.name:
            case "convolutional":
                layer, channels = convolution(section, channels), section.integer("filters", 1)
            case "maxpool":
                layer = MaxPool(section)
            case "route":
                layer, inputs = Route(section), references("layers")
                channels = sum(self.channels[source] for source in inputs) // layer.groups
            case "shortcut":
                layer, inputs = Shortcut(section), inputs + references("from")
            case "upsample":
                layer = nn.Upsample(scale_factor=section.integer("stride", 2))
            case "dropout":
                layer = nn.Dropout(section.number("probability", 0.2))
            case "yolo":
                layer = nn.Identity()
                self.heads.append(index)
            case _:
                raise ValueError(f"{section.where}: the benchmark has no PyTorch form of [{section.name}]")
        self.layers.append(layer)
        self.inputs.append(inputs)
        self.channels[index] = channels

    def forward(self, images: Tensor) -> list[Tensor]:
        outputs = {-1: images}
        for index, (layer, inputs) in enumerate(zip(self.layers, self.inputs, strict=True)):
            outputs[index] = layer(*(outputs[source] for source in inputs))
            for source in set(inputs):
                if self.last_use[source] == index and source not in self.heads:
                    del outputs[source]
        return [outputs[head] for head in self.heads]


def make_step(sections: list[Section], device: str, precision: str, compiled: bool) -> Callable[[], None]:
    net = sections[0]
    model = Network(sections).to(device, memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4, momentum=0.9, weight_decay=5e-4, fused=True)
    scaler = torch.amp.GradScaler(device, enabled=precision == "fp16")
    shape = (
        images_per_pass(net),
        net.integer("channels", 3),
        net.integer("height", 0),
        net.integer("width", 0),
    )
    images = torch.rand(shape).to(device, TYPES[precision], memory_format=torch.channels_last)
    forward = torch.compile(model) if compiled else model

    def step() -> None:
        for _ in range(net.integer("subdivisions", 1)):
            with torch.autocast(device, TYPES[precision], enabled=precision != "fp32"):
                heads = forward(images)
            scaler.scale(sum(head.square().mean() for head in heads)).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad(set_to_none=True)

    return step


def as_cuda_graph(work: Callable[[], None]) -> Callable[[], None]:
    """Compiling, tuning and the optimizer's first step cannot be captured, so some plain runs come first."""
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(WARM_UP_RUNS):
            work()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        work()

    def replay(_tensors: object = work) -> None:  # a graph does not keep alive the tensors that it uses
        graph.replay()

    return replay


def inference_network(sections: list[Section]) -> nn.Module:
    """With batch norm folded into the kernels."""
    model = Network(sections).eval()
    for layer in model.layers:
        if isinstance(layer, nn.Sequential) and isinstance(layer[1], nn.BatchNorm2d):
            layer[0], layer[1] = fuse_conv_bn_eval(layer[0], layer[1]), nn.Identity()
    return model


def make_prediction(sections: list[Section], batch: int, args: argparse.Namespace) -> Callable[[], None]:
    """On a CPU, from fp32 pixels to the heads' fp32 values.

    On a GPU it starts from pinned pixels, which are 8-bit unless the precision is fp32, as Stoker's are.
    Stoker ends with decoded boxes on the host. Here only one pixel of each head goes back, undecoded, so this
    is an upper bound for any detector on PyTorch.
    """
    net, on_gpu, dtype = sections[0], args.device == "cuda", TYPES[args.precision]
    model = inference_network(sections).to(args.device, dtype, memory_format=torch.channels_last)
    shape = (batch, net.integer("height", 0), net.integer("width", 0), net.integer("channels", 3))
    from_bytes = on_gpu and args.precision != "fp32"
    pixels = torch.randint(256, shape, dtype=torch.uint8) if from_bytes else torch.rand(shape)
    pixels = pixels.pin_memory() if on_gpu else pixels
    staged = pixels.to(args.device)

    def network(images: Tensor) -> list[Tensor]:
        images = images.permute(0, 3, 1, 2).to(dtype)
        heads = [head.permute(0, 2, 3, 1) for head in model(images / 255 if from_bytes else images)]
        if not on_gpu:
            return [head.float().contiguous() for head in heads]
        # The heads are results too, or the compiler could drop what only their other pixels need.
        return [torch.cat([head[:, 0, 0] for head in heads], 1), *heads]

    forward = torch.compile(network, dynamic=False) if args.compile else network
    results = forward(staged)

    def compute() -> None:
        results[:] = forward(staged)

    run = as_cuda_graph(compute) if args.graph else compute
    if not on_gpu:
        return run
    on_host = torch.empty(results[0].shape, dtype=dtype, pin_memory=True)

    def predict() -> None:
        staged.copy_(pixels, non_blocking=True)
        run()
        on_host.copy_(results[0], non_blocking=True)
        torch.cuda.synchronize()

    return predict


def time_inference(args: argparse.Namespace) -> None:
    for batch in args.inference:
        predict = make_prediction(read_cfg(args.cfg), batch, args)
        for _ in range(WARM_UP_RUNS):
            predict()
        times: list[float] = []
        end = time.perf_counter() + args.seconds
        while len(times) < 3 or time.perf_counter() < end:
            started = time.perf_counter()
            predict()
            times.append(time.perf_counter() - started)
        print(json.dumps({"batch": batch, "batch_seconds": statistics.median(times)}), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cfg", type=Path)
    parser.add_argument("--device", choices=["cpu", "cuda"], required=True)
    parser.add_argument("--precision", choices=TYPES, required=True)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--iterations", type=int, default=100)
    parser.add_argument("--compile", action="store_true")
    parser.add_argument("--graph", action="store_true", help="replays the whole step as one CUDA graph")
    parser.add_argument("--inference", type=int, nargs="+", metavar="BATCH", help="one line of JSON for each")
    parser.add_argument("--seconds", type=float, default=1, help="for each batch of --inference")
    args = parser.parse_args()
    if args.graph and args.device != "cuda":
        parser.error("--graph needs --device cuda")

    torch.manual_seed(1)
    torch.set_flush_denormal(True)
    torch.set_num_threads(args.threads)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False  # fp32 means fp32 on both sides
    if args.inference:
        with torch.no_grad():
            time_inference(args)
        return
    step = make_step(read_cfg(args.cfg), args.device, args.precision, args.compile)
    if args.graph:
        step = as_cuda_graph(step)
    print(READY_LINE, end="", flush=True)

    # A GPU's step is reported once it is done, with the next one queued behind it, so the GPU never waits.
    ahead = 1 if args.device == "cuda" else 0
    events = []
    for queued in range(1, args.iterations + ahead + 1):
        step()
        if ahead:
            events.append(torch.cuda.current_stream().record_event())
        if queued > ahead:
            if ahead:
                events.pop(0).synchronize()
            print(f"{queued - ahead}: step done", flush=True)


if __name__ == "__main__":
    main()
