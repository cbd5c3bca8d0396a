"""The peers of bench_inference.py, each as a call from a camera's BGR frame to its objects after NMS.

`inference_peers.py PEER PRECISION FOLDER THREADS` detects in one picture, to time a peer's start, and prints
the seconds that followed its imports. So each peer is imported only where it is used.
"""

import importlib
import json
import os
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import cv2
import numpy as np

NMS = 0.45

Frame: TypeAlias = np.ndarray[Any, Any]
# It returns the number of objects.
Call = Callable[[Frame], int]

# The peers would otherwise report their use to their makers.
os.environ |= {"ORT_DISABLE_TELEMETRY": "1", "NNCF_CI": "1"}
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]


@dataclass(frozen=True)
class Files:
    """One model, in each program's form."""

    folder: Path

    @property
    def cfg(self) -> Path:
        return self.folder / "net.cfg"

    @property
    def weights(self) -> Path:
        return self.folder / "net.weights"

    @property
    def data(self) -> Path:
        return self.folder / "net.data"

    @property
    def settings(self) -> Path:
        """Written last."""
        return self.folder / "settings.json"

    def picture(self, number: int) -> Path:
        return self.folder / f"picture{number}.jpg"

    def openvino(self, precision: str) -> Path:
        return self.folder / ("openvino-int8.xml" if precision == "int8" else "openvino.xml")

    def onnx_runtime(self, precision: str) -> Path:
        return self.folder / f"runtime-{precision}.onnx"

    def size(self) -> tuple[int, int]:
        width, height = json.loads(self.settings.read_text())["size"]
        return width, height

    def threshold(self) -> float:
        return float(json.loads(self.settings.read_text())["threshold"])


def around(network: Callable[[Frame], Sequence[Frame]], files: Files) -> Call:
    """`network` takes 8-bit RGB pixels at its size, and gives the boxes and scores of Stoker's export."""
    size, threshold = files.size(), files.threshold()

    def call(frame: Frame) -> int:
        boxes, scores = network(cv2.cvtColor(cv2.resize(frame, size), cv2.COLOR_BGR2RGB)[None])
        slots, classes = np.divmod(np.flatnonzero(scores > threshold), scores.shape[2])
        rects = boxes[0, slots]
        rects[:, :2] -= rects[:, 2:] / 2
        claims = scores[0, slots, classes]
        return len(cv2.dnn.NMSBoxesBatched(rects, claims, classes.astype(np.int32), threshold, NMS))

    return call


def openvino_precisions() -> list[str]:
    import openvino

    native = openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    return ["fp32", *(name for name in ("bf16", "fp16") if name.upper() in native), "int8"]


def open_openvino(
    files: Files, precision: str, threads: int, streams: int, cached: bool = False
) -> list[Call]:
    """A call for each stream. With INT8 it chooses the precision of the other layers itself."""
    import openvino

    core = openvino.Core()
    # Only for a model that is given by its path does the cache also save the reading.
    model = files.folder / f"pixels-{files.openvino(precision).name}"
    if not model.exists():
        steps = openvino.preprocess.PrePostProcessor(core.read_model(files.openvino(precision)))
        steps.input().tensor().set_element_type(openvino.Type.u8).set_layout(openvino.Layout("NHWC"))
        steps.input().model().set_layout(openvino.Layout("NCHW"))
        steps.input().preprocess().convert_element_type(openvino.Type.f32).scale(255.0)
        openvino.save_model(steps.build(), model, compress_to_fp16=False)
    settings = {
        "PERFORMANCE_HINT": "LATENCY" if streams == 1 else "THROUGHPUT",
        "NUM_STREAMS": str(streams),
        "INFERENCE_NUM_THREADS": str(threads),
    }
    if precision != "int8":
        settings["INFERENCE_PRECISION_HINT"] = precision.replace("fp", "f")
    if cached:
        settings["CACHE_DIR"] = str(files.folder / "compiled")
    compiled = core.compile_model(model, "CPU", settings)

    def stream() -> Call:
        request = compiled.create_infer_request()

        def network(pixels: Frame) -> Sequence[Frame]:
            found = request.infer(pixels, share_inputs=True, share_outputs=True)
            return found["boxes"], found["scores"]

        return around(network, files)

    return [stream() for _ in range(streams)]


def open_onnx_runtime(files: Files, precision: str, threads: int, streams: int) -> list[Call]:
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = threads // streams
    # Its threads spin within a run, but leave the cores to the resizing between two.
    settings.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(files.onnx_runtime(precision), settings, ["CPUExecutionProvider"])
    return [around(lambda pixels: session.run(["boxes", "scores"], {"pixels": pixels}), files)] * streams


def open_opencv(files: Files) -> Call:
    """OpenCV 5 reads no Darknet files, and no version reads every cfg."""
    model = cv2.dnn.DetectionModel(cv2.dnn.readNet(str(files.weights), str(files.cfg)))
    model.setInputParams(scale=1 / 255, size=files.size(), swapRB=True)
    threshold = files.threshold()
    return lambda frame: len(model.detect(frame, threshold, NMS)[0])


def main() -> None:
    peer, precision, folder, threads = sys.argv[1:]
    importlib.import_module("onnxruntime" if peer == "onnxruntime" else "openvino")
    started, files = time.perf_counter(), Files(Path(folder))
    if peer == "onnxruntime":
        (call,) = open_onnx_runtime(files, precision, int(threads), 1)
    else:
        (call,) = open_openvino(files, precision, int(threads), 1, cached=peer == "openvino-cached")
    call(np.asarray(cv2.imread(str(files.picture(0)))))
    print(f"Predicted in {time.perf_counter() - started} seconds", flush=True)


if __name__ == "__main__":
    main()
