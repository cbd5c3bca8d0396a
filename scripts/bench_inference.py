#!/usr/bin/env python3
"""Times detection on the CPU beside OpenVINO and ONNX Runtime, in each precision that each one has.

A detection goes from a 640x480 frame to boxes after NMS, so resizing and decoding count on both sides. The
peers run Stoker's export, and their INT8 is their own quantizer's. All get the same frames, threshold and
cores, and take turns.

  one image  One call at a time, on all the threads.
  stream     Each program's best way through many frames: one call at a time, a call on each thread (for
             OpenVINO, its throughput hint), or Stoker's batches.
  start      From the start of a process to its first detection in a JPEG file. The peers' are Python
             processes, so their time after the imports is shown too. OpenVINO may use its model cache.

It needs openvino, nncf, onnx, onnxruntime and cv2, and libstoker beside the executable. Where cv2 reads
Darknet's files, its DNN module takes part too.
"""

import argparse
import math
import multiprocessing
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import cv2

import inference_peers as peers
import libstoker
from inference_models import prepare, read_frames
from inference_peers import Call, Files, Frame

STOKER, OPENVINO, ONNX_RUNTIME = "Stoker", "OpenVINO", "ONNX Runtime"
PROGRAMS = {"stoker": STOKER, "openvino": OPENVINO, "onnxruntime": ONNX_RUNTIME, "opencv": "OpenCV"}
# For the last program's threads to stop spinning.
PAUSE = 0.03
STARTS = 2

# It takes frames, and returns the number of their objects.
Stream = Callable[[list[Frame]], int]
Summary = Callable[[list[float]], float]


@dataclass
class Result:
    """Seconds for a frame."""

    program: str
    precision: str
    objects: int = 0
    single: list[float] = field(default_factory=list)
    streams: dict[int, list[float]] = field(default_factory=dict)
    start: float = math.inf
    after_imports: float = math.inf

    def stream(self, summary: Summary) -> float:
        return min(summary(times) for times in (self.single, *self.streams.values()))


@dataclass
class Entrant:
    result: Result
    call: Call
    streams: list[Stream]


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def side_by_side(calls: list[Call]) -> Stream:
    """Each call has a thread, which takes the next frame when it is free."""
    pool = ThreadPoolExecutor(len(calls))

    def stream(frames: list[Frame]) -> int:
        waiting = iter(frames)
        return sum(pool.map(lambda call: sum(map(call, waiting)), calls))

    return stream


def enter_stoker(files: Files, precision: str, threads: int, darknet: Path) -> Entrant:
    library = darknet.with_name({"win32": "stoker.dll"}.get(sys.platform, "libstoker.so"))
    rule = libstoker.Rule(files.threshold(), peers.NMS)

    def open_stream(own_threads: int, batch: int) -> Stream:
        detector = libstoker.Detector(library, files.cfg, files.weights, precision, own_threads, batch)
        return partial(detector.count_objects, rule=rule)

    def open_call(own_threads: int) -> Call:
        stream = open_stream(own_threads, 1)
        return lambda frame: stream([frame])

    streams = [open_stream(threads, 0)]
    if threads > 1:
        streams.append(side_by_side([open_call(1) for _ in range(threads)]))
    return Entrant(Result(STOKER, precision), open_call(threads), streams)


def entrants(files: Files, threads: int, options: argparse.Namespace) -> Iterator[Entrant]:
    for precision in libstoker.PRECISIONS if "stoker" in options.programs else ():
        try:
            yield enter_stoker(files, precision, threads, options.darknet)
        except RuntimeError as error:
            say(f"Stoker in {precision} is left out: {error}")

    def enter(
        program: str, precision: str, open_peer: Callable[[Files, str, int, int], list[Call]]
    ) -> Entrant:
        streams = [side_by_side(open_peer(files, precision, threads, threads))] if threads > 1 else []
        return Entrant(Result(program, precision), open_peer(files, precision, threads, 1)[0], streams)

    for precision in peers.openvino_precisions() if "openvino" in options.programs else ():
        yield enter(OPENVINO, precision, peers.open_openvino)
    for precision in ("fp32", "int8") if "onnxruntime" in options.programs else ():
        yield enter(ONNX_RUNTIME, precision, peers.open_onnx_runtime)
    if "opencv" in options.programs and hasattr(cv2.dnn, "readNetFromDarknet"):
        try:
            yield Entrant(Result("OpenCV", "fp32"), peers.open_opencv(files), [])
        except cv2.error:
            say("OpenCV cannot read this cfg, and is left out")


def seconds_of(work: Callable[[], int]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def take_turn(entrant: Entrant, frames: list[Frame], threads: int) -> None:
    """The first call of each kind wakes the threads and fills the caches."""
    result = entrant.result
    time.sleep(PAUSE)
    result.objects = entrant.call(frames[0])
    result.single += [seconds_of(partial(entrant.call, frame)) for frame in frames]
    for way, stream in enumerate(entrant.streams):
        time.sleep(PAUSE)
        stream(frames[:threads])
        many = frames * math.ceil(4 * threads / len(frames))
        result.streams.setdefault(way, []).append(seconds_of(partial(stream, many)) / len(many))


def time_process(command: list[str | Path], folder: Path) -> tuple[float, str]:
    """Until the line that reports its detection, which it returns too."""
    started = time.perf_counter()
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        lines = []
        for line in process.stdout or ():
            if "Predicted in" in line:
                seconds = time.perf_counter() - started
                process.communicate()
                return seconds, line
            lines.append(line)
    raise RuntimeError(f"{command[0]} detected nothing:\n{''.join(lines)}")


def time_start(result: Result, files: Files, threads: int, darknet: Path) -> None:
    if result.program == STOKER:
        command: list[str | Path] = [darknet, "detector", "test", files.data, files.cfg, files.weights]
        command += [files.picture(0), "-device", "cpu", "-precision", result.precision, "-no_pictures"]
        command += ["-threads", str(threads), "-thresh", str(files.threshold()), "-dont_show"]
        result.start = min(time_process(command, files.folder)[0] for _ in range(STARTS))
    ways = {OPENVINO: ["openvino", *["openvino-cached"] * STARTS], ONNX_RUNTIME: ["onnxruntime"]}
    for way in ways.get(result.program, []):
        seconds, line = time_process(
            [sys.executable, peers.__file__, way, result.precision, files.folder, str(threads)], files.folder
        )
        result.start = min(result.start, seconds)
        result.after_imports = min(result.after_imports, float(line.split()[2]))


def measure(files: Files, threads: int, options: argparse.Namespace) -> list[Result]:
    """In a process of its own, as the libraries size their pools once."""
    cv2.setNumThreads(threads)
    pictures = read_frames(files)
    frames = [pictures[number % len(pictures)] for number in range(options.images)]
    entered = list(entrants(files, threads, options))
    for _ in range(options.rounds):
        for entrant in entered:
            take_turn(entrant, frames, threads)
    results = [entrant.result for entrant in entered]
    for result in results if not options.no_start else ():
        time_start(result, files, threads, options.darknet)
    return results


def measure_on_cores(files: Files, threads: int, options: argparse.Namespace) -> list[Result]:
    """Where the system allows it, no program gets another core for its helper threads."""
    cores = os.sched_getaffinity(0) if sys.platform == "linux" else set()
    if cores:
        os.sched_setaffinity(0, sorted(cores)[:threads])
    try:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            return process.submit(measure, files, threads, options).result()
    finally:
        if cores:
            os.sched_setaffinity(0, cores)


def format_times(results: list[Result], summary: Summary) -> str:
    lines = [
        "| | one image (the least) | stream | start (after imports) | objects |",
        "|---|---|---|---|---|",
    ]
    for r in results:
        start = f"{1000 * r.start:.0f}" if r.start < math.inf else ""
        start += f" ({1000 * r.after_imports:.0f})" if r.after_imports < math.inf else ""
        lines.append(
            f"| {r.program} {r.precision} | {1000 * summary(r.single):.2f} ({1000 * min(r.single):.2f}) "
            f"| {1000 * r.stream(summary):.2f} | {start} | {r.objects} |"
        )
    return "\n".join(lines)


def format_ratios(results: list[Result], summary: Summary) -> str:
    def lead(seconds: Callable[[Result], float], counts: Callable[[Result], bool]) -> float:
        """The best peer's time over our best."""
        ours, theirs = (
            min((seconds(r) for r in results if (r.program == STOKER) == own and counts(r)), default=math.nan)
            for own in (True, False)
        )
        return theirs / ours

    single = lead(lambda r: summary(r.single), lambda r: True)
    stream = lead(lambda r: r.stream(summary), lambda r: True)
    floating = lead(lambda r: summary(r.single), lambda r: r.precision != "int8")
    start = 1 / lead(lambda r: r.start, lambda r: r.program in (STOKER, OPENVINO))
    # A peer's user in C++ pays for no interpreter.
    bare = 1 / lead(
        lambda r: r.start if r.program == STOKER else r.after_imports,
        lambda r: r.program in (STOKER, OPENVINO),
    )
    return " | ".join(
        "" if math.isnan(ratio) else f"{ratio:.2f}" for ratio in (single, stream, floating, start, bare)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "models",
        nargs="+",
        metavar="CFG[,WEIGHTS[,DATA]]",
        help="without weights, random ones; without a .data file, made-up pictures",
    )
    parser.add_argument("-darknet", type=Path, default=Path("build/darknet"), help="Stoker's executable")
    parser.add_argument("-threads", default="1,2", help="each count to measure with")
    parser.add_argument("-programs", default=",".join(PROGRAMS), help="those to measure")
    parser.add_argument("-size", type=int, help="width and height, in place of each cfg's")
    parser.add_argument("-images", type=int, default=8, help="timed in each round")
    parser.add_argument("-rounds", type=int, default=5)
    parser.add_argument("-busy", action="store_true", help="compare the least times, on a shared machine")
    parser.add_argument("-no_start", action="store_true", help="leave out the start of a process")
    parser.add_argument(
        "-cache", type=Path, default=Path("build/bench-inference"), help="for converted models"
    )
    options = parser.parse_args()
    options.darknet, options.programs = options.darknet.absolute(), options.programs.split(",")
    if not options.darknet.exists():
        parser.error(f"there is no {options.darknet}. Build Stoker, or give -darknet.")
    if unknown := set(options.programs) - set(PROGRAMS):
        parser.error(f"-programs knows {', '.join(PROGRAMS)}, and not {', '.join(unknown)}")
    summary: Summary = min if options.busy else statistics.median

    ratios = []
    for model in options.models:
        files = prepare(model, options.size, options.darknet, options.cache.absolute(), say)
        name = "{} at {}x{}".format(Path(model.split(",")[0]).stem, *files.size())
        for threads in map(int, options.threads.split(",")):
            results = measure_on_cores(files, threads, options)
            print(f"{name}, -threads {threads}, in milliseconds for a frame:\n")
            print(format_times(results, summary), end="\n\n", flush=True)
            ratios.append(f"| {name} | {threads} | {format_ratios(results, summary)} |")
    print("Stoker's speed over the fastest peer's, and its time to start over OpenVINO's:\n")
    print("| | threads | one image | stream | floating point | start | without its imports |")
    print("|---|---|---|---|---|---|---|")
    print("| target | | 1.15 | 1.15 | 1.10 | under 0.25 | |", *ratios, sep="\n")


if __name__ == "__main__":
    main()
