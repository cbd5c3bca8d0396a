"""The measuring half of gpu-check.sh, which finds or makes a build and then runs this."""

import argparse
import json
import os
import re
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from check_session import Job, NoResult, NotRun, Session
from fast_path_table import Outcome, format_paths, read_outcomes
from kernel_table import format_profile, profile_last_steps, read_trace

from bench_runs import Limits, RunFailed, time_run
from darknet_cfg import format_cfg, read_cfg, set_classes

ROOT = Path(__file__).resolve().parent.parent
PARTS = [
    "selftest",
    "example",
    "tests",
    "sanitizer",
    "paths",
    "training",
    "kernels",
    "inference",
    "photos",
    "scaling",
]
NETWORKS = ["yolov4-tiny", "yolov4"]
TEST_FILES = [
    "operations",
    "graphs",
    "inference",
    "replica",
    "training_paths",
    "loader",
    "verbs",
    "averager",
    "several_gpus",
]
SKIPPED = 77  # gpu_tests' status
INFERENCE_BATCHES = [1, 32]
# Of the time, for the checks of correctness and for PyTorch's compiling, which goes on beside them.
UNTIMED_SHARE = 0.4
SCALING_SECONDS = 300  # on top, where there are several GPUs
SCALING_SHARE = 0.95  # 7.6x on 8
DRAW_PHOTOS = """
import sys, pathlib, loader_sets
folder = pathlib.Path(sys.argv[1])
loader_sets.write_data(folder, "photos", loader_sets.generated_photos(folder, int(sys.argv[2])), 3)
"""


class Check:
    def __init__(self, session: Session, build: Path, device: str, libraries: str) -> None:
        self.session = session
        self.work = session.work
        self.build = build
        self.device = device
        self.on_gpu = device == "cuda"
        self.cores = len(os.sched_getaffinity(0))
        self.shapes = self.work / "shapes/shapes.data"
        self.libraries = libraries
        self.darknet = self.ours(build / "darknet")
        self.precisions = ["fp32", "fp16"] if self.on_gpu else ["fp32"]
        self.fast = self.precisions[-1]
        self.batch = 64 if self.on_gpu else 4
        self.compiling: dict[tuple[str, str], Job] = {}
        self.compiled: set[tuple[str, str]] = set()

    def ours(self, *command: object) -> list[object]:
        """A packed build's libraries are for its programs alone: PyTorch has its own of the same names."""
        return ["env", f"LD_LIBRARY_PATH={self.libraries}", *command]

    def cfg(self, network: str) -> Path:
        path = self.work / f"{network}.cfg"
        if not path.exists():
            sections = read_cfg(ROOT / f"cfg/{network}.cfg")
            set_classes(sections, 3)
            if not self.on_gpu:
                sections[0].keys |= {"width": "64", "height": "64", "subdivisions": "1"}
            sections[0].keys["batch"] = str(self.batch)
            for section in sections[1:]:
                section.keys.pop("random", None)  # Both sides must work at one input size.
            path.write_text(format_cfg(sections))
        return path

    def train_command(self, data: Path, cfg: Path, precision: str) -> list[object]:
        flags: list[object] = ["-device", self.device, "-precision", precision, "-seed", 1]
        return [
            *self.darknet,
            "detector",
            "train",
            data,
            cfg,
            *flags,
            "-backup",
            tempfile.mkdtemp(dir=self.work),
        ]

    def peer_command(self, network: str, task: str) -> list[object]:
        command: list[object] = [sys.executable, ROOT / "scripts/torch_peer.py", self.cfg(network)]
        command += ["--device", self.device, "--precision", self.fast, "--threads", self.cores]
        return command + (["--inference", *INFERENCE_BATCHES] if task == "inference" else [])

    def peer_modes(self, network: str, task: str) -> dict[str, list[str]]:
        """By the words for them. Without its compiled code at hand, a run would spend its time compiling."""
        graph = ["--graph"] if self.on_gpu else []
        modes: dict[str, list[str]] = {"eager": []} if task == "training" or not graph else {}
        if graph:
            modes["in a CUDA graph"] = graph
        if (network, task) in self.compiled:
            modes["compiled" + " and in a CUDA graph" * self.on_gpu] = ["--compile", *graph]
        return modes

    def prepare(self) -> None:
        torch = "import torch; print('PyTorch', torch.__version__, 'cuDNN', torch.backends.cudnn.version())"
        for name, command in (
            ("Stoker", [*self.darknet, "version"]),
            ("PyTorch", [sys.executable, "-c", torch]),
        ):
            with self.session.step(f"{name}'s version", 40):
                self.session.setting += self.session.run(command)
        with self.session.step("the example's pictures", 30):
            self.session.run(self.ours(self.build / "draw_shapes", self.shapes.parent))

    def start_compiling(self, runs: list[tuple[str, str]]) -> None:
        """One short run of each fills the cache of torch.compile."""
        for network, task in runs:
            with self.session.step(f"{network}, starting to compile PyTorch's {task}", 10):
                threads = f"TORCHINDUCTOR_COMPILE_THREADS={max(1, self.cores // len(runs))}"
                command = [*self.peer_command(network, task), "--compile", "--iterations", 1, "--seconds", 0]
                self.compiling[network, task] = self.session.start(["env", threads, *command])

    def finish_compiling(self) -> None:
        for (network, task), job in self.compiling.items():
            with self.session.step(f"{network}, compiling PyTorch's {task}", self.session.seconds_left()):
                self.session.finish(job)
                self.compiled.add((network, task))
        # Both sides have tuned their kernels on a GPU that was shared, and must do it again.
        for choice in (self.work / "inductor").rglob("*.best_config"):
            choice.unlink()
        shutil.rmtree(self.work / "cache", ignore_errors=True)

    def selftest(self) -> None:
        with self.session.step("self-test", 100):
            command = [*self.darknet, "selftest", "-device", self.device, "-json"]
            output = self.session.run(command if self.on_gpu else [*command, "-quick"], (0, 1))
            if not output:
                raise NoResult("it gave no result; see log.txt")
            results = json.loads(output)["results"]
            if self.on_gpu:
                self.precisions = [result["precision"] for result in results]
            for result in results:
                found = f"{result['checks'] - len(result['failures'])} of {result['checks']} checks"
                self.session.add(f"self-test, {result['precision']}", found, "all", not result["failures"])

    def example(self) -> None:
        cfg = ROOT / "cfg/example.cfg"
        scores = {}
        for precision in self.precisions:
            name = f"example mAP, {precision}"
            with self.session.step(name, 45 if self.on_gpu else 300):
                train = self.train_command(self.shapes, cfg, precision)
                self.session.run(train)
                judge = [
                    *self.darknet,
                    "detector",
                    "map",
                    self.shapes,
                    cfg,
                    f"{train[-1]}/example_final.weights",
                ]
                report = self.session.run([*judge, "-device", self.device, "-precision", precision])
                score = scores[precision] = last_number(
                    r"mean average precision \(mAP.* = ([0-9.]+),", report
                )
                if precision == "fp32" or "fp32" not in scores:
                    self.session.add(name, f"{score:.3f}", "above 0.8", score > 0.8)
                else:
                    close = abs(score - scores["fp32"]) <= 0.02
                    self.session.add(name, f"{score:.3f}", "within 0.02 of fp32", close)

    def tests(self) -> None:
        for file in TEST_FILES:
            with self.session.step(f"gpu.{file}", 45):
                command = [self.build / "gpu_tests", "--test-suite=gpu", f"--source-file=*/{file}_test.cpp"]
                output = self.session.run(self.ours(*command), (0, SKIPPED))
                if reasons := re.findall(r"^skipped: (.*)", output, re.MULTILINE):
                    raise NotRun(reasons[0])
                cases = last_number(r"test cases: .* ([0-9]+) passed", output)
                self.session.add(f"gpu.{file}", f"{cases:.0f} passed", "all", cases > 0)

    def sanitizer(self) -> None:
        for tool in ("memcheck", "racecheck"):
            with self.session.step(f"compute-sanitizer {tool}", 45):
                self.need_gpu()
                # Our kernels alone are watched. cuDNN tries out calls that may fail, which is no fault.
                command = self.ours(find_sanitizer(), "--tool", tool, "--kernel-name", "kns=stoker")
                command += ["--report-api-errors", "no", "--error-exitcode", 9, self.build / "darknet"]
                self.session.run([*command, "selftest", "-device", "cuda", "-quick"])
                self.session.add(f"compute-sanitizer {tool}", "no errors", "none", True)

    def paths(self, network: str) -> None:
        """Holds the contests, which the timed runs then find in the plan cache."""
        with self.session.step(f"{network}, the fast paths", 120):
            self.need_gpu()
            log = self.work / f"{network}-paths.txt"
            verbose = ["-verbose", "-log", log]
            train = self.train_command(self.shapes, self.cfg(network), self.fast)
            self.session.run([*train, "-stop_at", 1, *verbose])
            for batch in INFERENCE_BATCHES:
                self.session.run([*self.inference_command(network, 0.1), batch, *verbose])
            outcomes = read_outcomes(log.read_text())
            self.report_paths(
                f"The fast paths of {network} in {self.fast}", f"{network}, the fast paths", outcomes
            )

    def report_paths(self, heading: str, name: str, outcomes: list[Outcome]) -> None:
        self.session.sections[heading] = format_paths(outcomes)
        wrong = sum(outcome.fault != "" for outcome in outcomes)
        found = f"{sum(outcome.taken for outcome in outcomes)} of {len(outcomes)} taken, {wrong} wrong"
        self.session.add(name, found, "none wrong", bool(outcomes) and not wrong)

    def training_speed(self, name: str, command: list[object]) -> float | None:
        with self.session.step(name, 75):
            # The warm-up is more than an epoch, so the loader's cache is full.
            warmup, seconds = (8, 3.0) if self.on_gpu else (2, 0.2)
            limits = Limits(warmup, 100_000, seconds, self.session.limit())
            try:
                run = time_run(list(map(str, command)), self.batch, limits, self.work)
            except RunFailed as error:
                raise NoResult(str(error)) from None
            if run.timed_iterations == 0:
                raise NoResult("it was still warming up at its time limit")
            self.session.add(name, f"{run.images_per_second:.1f} images/s, after {run.start_seconds:.0f} s")
            return run.images_per_second
        return None

    def training(self, network: str) -> None:
        def stoker(precision: str, *flags: str) -> float | None:
            command = [*self.train_command(self.shapes, self.cfg(network), precision), *flags]
            return self.training_speed(
                " ".join([f"{network} training, Stoker in {precision}", *flags]), command
            )

        ours = stoker(self.fast)
        peer = [*self.peer_command(network, "training"), "--iterations", 200_000]
        theirs = {
            mode: self.training_speed(f"{network} training, PyTorch {mode}", [*peer, *flags])
            for mode, flags in reversed(self.peer_modes(network, "training").items())
        }
        self.compare(f"{network} training", ours, {"eager": theirs["eager"]}, 1.5)
        self.compare_with_best(f"{network} training", ours, theirs, 1.2)
        if self.on_gpu and (plain := stoker(self.fast, "-fast_paths", "off")) and ours:
            self.session.add(f"{network} training, over the plain paths", f"{ours / plain:.2f}x")
        if self.fast != "fp32" and (plain := stoker("fp32")) and ours:
            self.session.add(
                f"{network} training, over fp32", f"{ours / plain:.2f}x", "2x", ours >= 2 * plain
            )

    def compare(
        self, name: str, ours: float | None, theirs: dict[str, float | None], target: float, note: str = ""
    ) -> None:
        """With the fastest of PyTorch's modes."""
        speed, mode = max(((speed or 0, mode) for mode, speed in theirs.items()), default=(0, ""))
        if ours and speed:
            ratio = ours / speed
            self.session.add(
                f"{name}, over PyTorch{note} {mode}", f"{ratio:.2f}x", f"{target:g}x", ratio >= target
            )

    def compare_with_best(
        self, name: str, ours: float | None, theirs: dict[str, float | None], target: float
    ) -> None:
        if any(speed and mode.startswith("compiled") for mode, speed in theirs.items()):
            self.compare(name, ours, theirs, target, " at its best,")
        else:
            self.session.add(
                f"{name}, over PyTorch at its best", "it has no compiled figure", verdict="not run"
            )

    def kernels(self, network: str) -> None:
        name = f"{network} training, GPU idle"
        with self.session.step(name, 45):
            self.need_gpu()
            tracer, trace = self.build / "kernel_trace.so", self.work / f"{network}.trace"
            if not tracer.exists():
                raise NotRun("the build has no kernel_trace.so, as its CUDA Toolkit lacks CUPTI")
            steps = 20 if "tiny" in network else 4
            command = ["env", f"CUDA_INJECTION64_PATH={tracer}", f"STOKER_KERNEL_TRACE={trace}"]
            train = self.train_command(self.shapes, self.cfg(network), self.fast)
            self.session.run([*command, *train, "-stop_at", 10 + steps])
            profile = profile_last_steps(read_trace(trace), steps)
            self.session.sections[f"The kernels of {network} in {self.fast}"] = format_profile(profile)
            self.session.add(name, f"{profile.idle_share:.1%} of a step")

    def inference_speeds(self, name: str, commands: list[list[object]]) -> dict[int, float]:
        """Images a second, by batch. Each command prints a line of JSON for each of its batches."""
        speeds = {}
        with self.session.step(name, 75):
            for command in commands:
                for line in self.session.run(command).splitlines():
                    result = json.loads(line)
                    batch, seconds = result["batch"], result["batch_seconds"]
                    speeds[batch] = batch / seconds
                    found = f"{1000 * seconds:.2f} ms, {speeds[batch]:.1f} images/s"
                    self.session.add(f"{name}, batch {batch}", found)
        return speeds

    def inference_command(self, network: str, seconds: float) -> list[object]:
        """It lacks only the batch."""
        bench = [*self.darknet, "detector", "bench", self.shapes, self.cfg(network), "-device", self.device]
        return [*bench, "-precision", self.fast, "-seconds", seconds, "-json", "-inference"]

    def inference(self, network: str) -> None:
        seconds = 1 if self.on_gpu else 0.1
        bench = self.inference_command(network, seconds)
        name = f"{network} inference"
        ours = self.inference_speeds(f"{name}, Stoker", [[*bench, batch] for batch in INFERENCE_BATCHES])
        peer = [*self.peer_command(network, "inference"), "--seconds", seconds]
        theirs = {
            mode: self.inference_speeds(f"{name}, PyTorch {mode}", [[*peer, *flags]])
            for mode, flags in self.peer_modes(network, "inference").items()
        }
        for batch in INFERENCE_BATCHES:
            at_batch = {mode: speeds.get(batch) for mode, speeds in theirs.items()}
            in_a_graph = {mode: speed for mode, speed in at_batch.items() if not mode.startswith("compiled")}
            self.compare(f"{name}, batch {batch}", ours.get(batch), in_a_graph, 1.3)
            self.compare_with_best(f"{name}, batch {batch}", ours.get(batch), at_batch, 1)

    def photos(self) -> None:
        data, cfg = self.work / "photos/photos.data", self.cfg(NETWORKS[0])
        with self.session.step("the loader on 12-megapixel JPEG photos", 40):
            draw = ["env", f"PYTHONPATH={os.pathsep.join(sys.path)}", sys.executable, "-c", DRAW_PHOTOS]
            self.session.run([*draw, data.parent, 64 if self.on_gpu else 2])
            bench = [*self.darknet, "detector", "bench", data, cfg, "-device", "cpu", "-loader_only", "-json"]
            loader = json.loads(self.session.run([*bench, "-seconds", 0.3]))
            cold, warm = loader["cold"][-1]["images_per_second"], loader["loader_images_per_second"]
            found = f"{cold:.0f} images/s from the files, {warm:.0f} from the cache"
            self.session.add("the loader on 12-megapixel JPEG photos", found)
        name = f"{NETWORKS[0]} training on those photos"
        with self.session.step(name, 45):
            train = self.train_command(data, cfg, self.fast)
            log = self.session.run([*train, "-stop_at", 500 if self.on_gpu else 4])
            self.session.add(name, f"{last_number(r'Speed: ([0-9.]+) images/s', log):.1f} images/s")
            if self.on_gpu:
                busy = last_number(r"GPU ([0-9]+)% busy", log)
                self.session.add("GPU busy on those photos", f"{busy:.0f}%", "95%", busy >= 95)
        if self.on_gpu:
            self.loaders(data, cfg)

    def loaders(self, data: Path, cfg: Path) -> None:
        """Both loaders on two cores, and then nvJPEG, for which no cache may hold the photos."""
        two_cores = ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))]
        for device, steps in (("cpu", 100), ("cuda", 700)):
            name = f"GPU busy with 2 cores, -loader_device {device}"
            with self.session.step(name, 20):
                train = [*two_cores, *self.train_command(data, cfg, self.fast), "-loader_device", device]
                log = self.session.run([*train, "-stop_at", steps])
                busy = last_number(r"GPU ([0-9]+)% busy", log)
                found = f"{busy:.0f}%, {last_number(r'Speed: ([0-9.]+) images/s', log):.0f} images/s"
                if device == "cuda":
                    self.session.add(name, found, "95%", busy >= 95)
                else:
                    self.session.add(name, found)
        with self.session.step("the loader's fast paths", 20):
            uncached = ["-loader_device", "cuda", "-cache_mb", 0, "-gpu_cache_mb", 0, "-verbose"]
            log = self.session.run([*self.train_command(data, cfg, self.fast), *uncached, "-stop_at", 12])
            outcomes = [one for one in read_outcomes(log) if one.path.startswith(("paint", "nvjpeg"))]
            self.report_paths("The loader's fast paths", "the loader's fast paths", outcomes)
            for reason in re.findall(r"The host decodes .*, as (.*)\.", log):
                self.session.add("nvJPEG", reason, verdict="not run")

    def scaling(self) -> None:
        listed = re.findall(r"^GPU [0-9]+: .*$", self.session.setting, re.MULTILINE)
        if self.on_gpu and sum("unusable" not in line for line in listed) < 2:
            self.session.add("scaling", "it needs several GPUs", verdict="not run")
            return
        self.session.deadline += SCALING_SECONDS
        bench = [*self.darknet, "detector", "bench", self.shapes, self.cfg(NETWORKS[0]), "-json"]
        bench += ["-gpus", "all"] if self.on_gpu else ["-device", "cpu", "-replicas", 2, "-seconds", 0.1]
        # Only the default has the target. Peer copies are what a machine without NCCL gets.
        for transport in ("auto", "peer") if self.on_gpu else ("auto",):
            with self.session.step(f"scaling, -transport {transport}", SCALING_SECONDS / 2):
                rows = json.loads(self.session.run([*bench, "-transport", transport]))["scaling"]
                speeds = {row["replicas"]: row["images_per_second"] for row in rows}
                for count in sorted(speeds)[1:]:
                    name = f"{NETWORKS[0]}, {count} replicas over 1, -transport {transport}"
                    ratio, target = speeds[count] / speeds[1], SCALING_SHARE * count
                    found = f"{ratio:.2f}x, {speeds[count]:.1f} images/s"
                    if transport == "auto":
                        self.session.add(name, found, f"{target:.2f}x", ratio >= target)
                    else:
                        self.session.add(name, found)

    def need_gpu(self) -> None:
        if not self.on_gpu:
            raise NotRun("it needs a GPU")

    def run(self, parts: list[str], networks: list[str]) -> None:
        """The steps' limits add up to more than the whole, so what matters most comes first."""
        self.prepare()
        with self.session.within(UNTIMED_SHARE * self.session.seconds_left()):
            self.start_compiling(
                [(n, task) for n in networks for task in ("training", "inference") if task in parts]
            )
            for check in (self.selftest, self.example, self.tests, self.sanitizer):
                if check.__name__ in parts:
                    check()
            self.finish_compiling()
        for network in networks:
            for measure in (self.paths, self.training, self.kernels, self.inference):
                if measure.__name__ in parts:
                    measure(network)
            if "photos" in parts and network == networks[0]:
                self.photos()
        if "scaling" in parts:
            self.scaling()


def find_sanitizer() -> str:
    """The one that belongs to nvcc comes first."""
    nvcc = Path(shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc").resolve()
    folders = [str(nvcc.parent), str(nvcc.parent.parent / "compute-sanitizer"), *os.get_exec_path()]
    program = shutil.which("compute-sanitizer", path=os.pathsep.join(folders))
    if program is None:
        raise NoResult("it is neither beside nvcc nor on the PATH")
    return program


def last_number(pattern: str, text: str) -> float:
    numbers = re.findall(pattern, text)
    if not numbers:
        raise NoResult(f"the output lacks `{pattern}`")
    return float(numbers[-1])


def main() -> int:
    parser = argparse.ArgumentParser(prog="gpu-check.sh", description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--device", choices=["cuda", "cpu"], required=True)
    parser.add_argument("--seconds", type=float, required=True)
    parser.add_argument("--libraries", default="", help="LD_LIBRARY_PATH for the build's programs")
    parser.add_argument("--only", nargs="*", choices=PARTS + NETWORKS, default=[])
    args = parser.parse_args()
    parts = [part for part in PARTS if part in args.only] or PARTS
    networks = [network for network in NETWORKS if network in args.only] or NETWORKS
    title = "GPU check" if args.device == "cuda" else "A try-out on the CPU, which says nothing about a GPU"

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    with tempfile.TemporaryDirectory(prefix="stoker-gpu-check-") as work:
        # The user's own caches are left alone. A timed run of PyTorch has nothing left to compile.
        os.environ["STOKER_CACHE"] = f"{work}/cache"
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = f"{work}/inductor"
        os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
        session = Session(title, args.out.absolute(), Path(work), args.seconds)
        try:
            Check(session, args.build.absolute(), args.device, args.libraries).run(parts, networks)
        finally:
            session.close()
    print(f"The report is {session.out / 'report.md'}")
    return int(not session.passed())


if __name__ == "__main__":
    sys.exit(main())
