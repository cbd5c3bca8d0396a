"""The measuring half of gpu-check.sh, which builds first and then runs this."""

import argparse
import json
import os
import random
import re
import shutil
import signal
import struct
import subprocess
import sys
import time
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TOTAL_SECONDS = 590
SCALING_SECONDS = 300  # on top, where there are several GPUs
PHOTO_WIDTH, PHOTO_HEIGHT = 4000, 3000
PHOTOS = 32
SCALING_SHARE = 0.95  # 7.6x on 8


class NoResult(Exception):
    """A step that ended without its figure."""


class Check:
    def __init__(self, out: Path, device: str, spent: float) -> None:
        self.out = out
        self.device = device
        self.on_gpu = device == "cuda"
        self.darknet = out / "build/darknet"
        self.shapes = out / "shapes"
        self.started = time.monotonic() - spent
        self.allowed: float = TOTAL_SECONDS
        self.precisions = ["fp32"]
        self.rows: list[tuple[str, str, str, str]] = []

    def add(self, name: str, found: str, target: str = "", verdict: bool | str = "") -> None:
        word = verdict if isinstance(verdict, str) else "met" if verdict else "MISSED"
        self.rows.append((name, found, target, word))
        print(f"{name}: {found} {word}", flush=True)

    def attempt(self, name: str, step: Callable[[], None]) -> None:
        try:
            step()
        except (NoResult, OSError, ValueError, subprocess.CalledProcessError) as error:
            self.add(name, str(error), verdict="FAILED")

    def run(self, log: str, command: list[object], seconds: float, statuses: tuple[int, ...] = (0,)) -> str:
        """Returns the standard output. Both streams are kept in the log."""
        limit = min(seconds, self.started + self.allowed - time.monotonic()) if self.on_gpu else None
        if limit is not None and limit <= 0:
            raise NoResult("no time was left")
        path = self.out / f"{log}.log"
        with path.open("w") as errors:
            process = subprocess.Popen(
                list(map(str, command)),
                cwd=self.out,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
                start_new_session=True,
            )
            try:
                output = process.communicate(timeout=limit)[0]
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                errors.write(process.communicate()[0])
                raise NoResult(f"stopped after {limit:.0f} s; see {path.name}") from None
            except KeyboardInterrupt:
                os.killpg(process.pid, signal.SIGKILL)
                raise
            errors.write(output)
        if process.returncode not in statuses or not output:
            raise NoResult(f"exit status {process.returncode}; see {path.name}")
        return output

    def self_test(self) -> None:
        command = [self.darknet, "selftest", "-device", self.device, "-json"]
        results = json.loads(self.run("selftest", command, 120, (0, 1)))["results"]
        self.precisions = [result["precision"] for result in results]
        for result in results:
            passed = result["checks"] - len(result["failures"])
            found = f"{passed} of {result['checks']} checks"
            self.add(f"self-test, {result['precision']}", found, "all", not result["failures"])

    def sanitizer(self, tool: str) -> None:
        name = f"compute-sanitizer {tool}"
        if not self.on_gpu:
            self.add(name, "it needs a GPU", verdict="not run")
            return
        program = find_sanitizer(self.out / "build/CMakeCache.txt")
        # Our kernels alone are watched. cuDNN tries out calls that may fail, which is no fault.
        command: list[object] = [program, "--tool", tool, "--kernel-name", "kns=stoker"]
        command += ["--report-api-errors", "no", "--error-exitcode", 9]
        self.run(tool, [*command, self.darknet, "selftest", "-device", "cuda", "-quick"], 45)
        self.add(name, "no errors", "none", True)

    def draw_shapes(self) -> None:
        self.run("shapes", [self.out / "build/draw_shapes", self.shapes], 30)

    def example(self) -> None:
        files = [self.shapes / "shapes.data", ROOT / "cfg/example.cfg"]
        scores = {}
        for precision in self.precisions:
            flags = ["-device", self.device, "-precision", precision]
            train = [self.darknet, "detector", "train", *files, "-backup", precision, "-seed", 1]
            self.run(f"example-{precision}", [*train, *flags], 45)
            judge = [self.darknet, "detector", "map", *files, f"{precision}/example_final.weights"]
            report = self.run(f"map-{precision}", [*judge, *flags], 20)
            score = scores[precision] = last_number(r"mean average precision .* = ([0-9.]+),", report)
            name = f"example mAP, {precision}"
            if precision == "fp32":
                self.add(name, f"{score:.3f}", "above 0.8", score > 0.8)
            else:
                self.add(name, f"{score:.3f}", "within 0.02 of fp32", abs(score - scores["fp32"]) <= 0.02)

    def bench_command(self, network: str) -> list[object]:
        command: list[object] = [sys.executable, ROOT / "scripts/bench.py", self.shapes / "shapes.data"]
        command += [ROOT / f"cfg/{network}.cfg", "-classes", 3]
        if not self.on_gpu:
            return [*command, "-size", 64, "-batch", 4, "-subdivisions", 1]
        return [*command, "-batch", 64, "-subdivisions", 1 if "tiny" in network else 8]

    def speed(self, network: str) -> None:
        fast = "fp16" if "fp16" in self.precisions else self.precisions[-1]
        command = [*self.bench_command(network), "-stoker", self.darknet, "-device", self.device, "-json"]
        # The warm-up is more than an epoch, so the cache is full.
        command += ["-precision", *sorted({fast, "fp32"}), "-rounds", 1, "-warmup", 8, "-seconds", 4]
        results = json.loads(self.run(network, command, 150, (0, 1)))["results"]
        speeds = {(r["name"], r["precision"]): r.get("images_per_second") for r in results}
        for (side, precision), speed in speeds.items():
            name = f"{network}, {side} in {precision}"
            if speed:
                self.add(name, f"{speed:.1f} images/s")
            else:
                self.add(name, f"see {network}.log", verdict="FAILED")
        for rival, target in ((("PyTorch", fast), 1.5), (("Stoker", "fp32"), 2.0)):
            if speeds["Stoker", fast] and speeds[rival] and rival != ("Stoker", fast):
                ratio = speeds["Stoker", fast] / speeds[rival]
                name = f"{network}, {fast} over {rival[0]} in {rival[1]}"
                self.add(name, f"{ratio:.2f}x", f"{target}x", ratio >= target)

    def busy(self) -> None:
        data = write_photos(self.out / "photos", PHOTOS if self.on_gpu else 2)
        cfg = data.with_suffix(".cfg")
        writer = [*self.bench_command("yolov4-tiny"), "-write_cfg", cfg]
        subprocess.run(list(map(str, writer)), check=True)
        command = [self.darknet, "detector", "train", data, cfg, "-device", self.device, "-seed", 1]
        log = self.run("photos", [*command, "-stop_at", 500 if self.on_gpu else 4], 90)
        name = "yolov4-tiny on cached 12-megapixel photos"
        self.add(name, f"{last_number(r'Speed: ([0-9.]+) images/s', log):.1f} images/s")
        if self.on_gpu:
            busy = last_number(r"GPU ([0-9]+)% busy", log)
            self.add("GPU busy on those photos", f"{busy:.0f}%", "95%", busy >= 95)

    def replica_flags(self) -> list[object]:
        """Empty if there is nothing to scale over."""
        if not self.on_gpu:
            return ["-device", "cpu", "-replicas", 2]
        listed = re.findall(
            r"^GPU [0-9]+: .*$", self.run("version", [self.darknet, "version"], 30), re.MULTILINE
        )
        return ["-gpus", "all"] if sum("unusable" not in line for line in listed) > 1 else []

    def scaling(self) -> None:
        self.allowed = time.monotonic() - self.started + SCALING_SECONDS
        flags = self.replica_flags()
        if not flags:
            self.add("scaling", "it needs several GPUs", verdict="not run")
            return
        cfg = self.out / "scaling.cfg"
        subprocess.run(list(map(str, [*self.bench_command("yolov4-tiny"), "-write_cfg", cfg])), check=True)
        command = [self.darknet, "detector", "bench", self.shapes / "shapes.data", cfg, *flags, "-json"]
        # Only the default has the target. Peer copies are what a machine without NCCL gets.
        for transport in ("auto", "peer") if self.on_gpu else ("auto",):
            output = self.run(
                f"scaling-{transport}", [*command, "-transport", transport], SCALING_SECONDS / 2
            )
            speeds = {
                row["replicas"]: row["images_per_second"] for row in json.loads(output).get("scaling", [])
            }
            if not speeds.get(1) or len(speeds) < 2:
                raise NoResult(f"there is nothing to compare in scaling-{transport}.log")
            for count in sorted(speeds)[1:]:
                name = f"yolov4-tiny, {count} replicas over 1, -transport {transport}"
                ratio, target = speeds[count] / speeds[1], SCALING_SHARE * count
                found = f"{ratio:.2f}x, {speeds[count]:.1f} images/s"
                if transport == "auto":
                    self.add(name, found, f"{target:.2f}x", ratio >= target)
                else:
                    self.add(name, found)

    def report(self) -> str:
        peer = "import torch; print('PyTorch', torch.__version__)"
        setting = "".join(
            subprocess.run(command, capture_output=True, text=True, check=False).stdout
            for command in ([str(self.darknet), "version"], [sys.executable, "-c", peer])
        )
        table = [("check", "result", "target", ""), ("---",) * 4, *self.rows]
        lines = ["# GPU check" if self.on_gpu else "# A try-out on the CPU, which says nothing about a GPU"]
        lines += ["", "```", setting.rstrip(), "```", "", *(f"| {' | '.join(row)} |" for row in table), ""]
        took = time.monotonic() - self.started
        lines += [f"It took {took:.0f} s with the build, on {len(os.sched_getaffinity(0))} cores."]
        return "\n".join(lines) + "\n"


def find_sanitizer(cmake_cache: Path) -> str:
    """The one that belongs to the build's nvcc comes first."""
    folders = []
    for nvcc in re.findall(r"^NVCC_PROGRAM:\w+=(.+)$", cmake_cache.read_text(), re.MULTILINE):
        beside = Path(nvcc).resolve().parent
        folders += [str(beside), str(beside.parent / "compute-sanitizer")]
    program = shutil.which("compute-sanitizer", path=os.pathsep.join([*folders, *os.get_exec_path()]))
    if program is None:
        raise NoResult("it is neither beside nvcc nor on the PATH")
    return program


def last_number(pattern: str, text: str) -> float:
    numbers = re.findall(pattern, text)
    if not numbers:
        raise NoResult(f"the output lacks `{pattern}`")
    return float(numbers[-1])


def png_chunk(kind: bytes, content: bytes) -> bytes:
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))


def write_photos(folder: Path, count: int) -> Path:
    """Pictures of a photo's size, with one box each. Once they are cached, their format plays no part."""
    folder.mkdir(exist_ok=True)
    generator = random.Random(1)
    side = 800
    for index in range(count):
        left, top = generator.randrange(PHOTO_WIDTH - side), generator.randrange(PHOTO_HEIGHT - side)
        ground = b"\0" + generator.randbytes(3) * PHOTO_WIDTH
        boxed = ground[: 1 + 3 * left] + generator.randbytes(3) * side + ground[1 + 3 * (left + side) :]
        rows = ground * top + boxed * side + ground * (PHOTO_HEIGHT - top - side)
        header = struct.pack(">IIBBBBB", PHOTO_WIDTH, PHOTO_HEIGHT, 8, 2, 0, 0, 0)
        chunks = [(b"IHDR", header), (b"IDAT", zlib.compress(rows, 1)), (b"IEND", b"")]
        (folder / f"{index}.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(png_chunk(*c) for c in chunks))
        x, y = (left + side / 2) / PHOTO_WIDTH, (top + side / 2) / PHOTO_HEIGHT
        label = f"{index % 3} {x} {y} {side / PHOTO_WIDTH} {side / PHOTO_HEIGHT}\n"
        (folder / f"{index}.txt").write_text(label)
    (folder / "train.list").write_text("".join(f"{folder / f'{index}.png'}\n" for index in range(count)))
    data = folder / "photos.data"
    data.write_text(f"classes=3\ntrain={folder / 'train.list'}\nbackup={folder}\n")
    return data


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--device", choices=["cuda", "cpu"], required=True)
    parser.add_argument("--spent", type=float, default=0, help="seconds that the build took")
    args = parser.parse_args()
    check = Check(args.out.absolute(), args.device, args.spent)
    # Plans are timed afresh, and the user's own cache is left alone.
    shutil.rmtree(check.out / "cache", ignore_errors=True)
    os.environ["STOKER_CACHE"] = str(check.out / "cache")

    check.attempt("self-test", check.self_test)
    check.attempt("the example's pictures", check.draw_shapes)
    # The steps' limits add up to more than the total, so the comparison with PyTorch must not wait.
    for network in ("yolov4-tiny", "yolov4"):
        check.attempt(network, partial(check.speed, network))
    for tool in ("memcheck", "racecheck"):
        check.attempt(f"compute-sanitizer {tool}", partial(check.sanitizer, tool))
    check.attempt("example", check.example)
    check.attempt("photos", check.busy)
    check.attempt("scaling", check.scaling)

    (check.out / "report.md").write_text(check.report())
    print(f"The report is {check.out / 'report.md'}")
    return int(any(row[3] in ("MISSED", "FAILED") for row in check.rows))


if __name__ == "__main__":
    sys.exit(main())
