#!/usr/bin/env python3
"""Checks the build of `make windows` under Wine, and against the Linux build. `make wine-check` runs it."""

import argparse
import contextlib
import os
import pty
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
EXAMPLE_CFG = ROOT / "cfg/example.cfg"
FOLDER = "我的 数据"
INTERRUPTED = 130
Word = str | Path


def require(condition: bool, claim: str, output: str = "") -> None:
    if not condition:
        sys.exit(f"{output}\nFAILED: {claim}")
    print(f"ok: {claim}", flush=True)


def number_in(output: str, pattern: str) -> float:
    match = re.search(pattern, output)
    if match is None:
        sys.exit(f"{output}\nFAILED: nothing matches {pattern}")
    return float(match[1])


def map_in(output: str) -> float:
    return number_in(output, r"mean average precision .* = ([0-9.]+),")


@dataclass
class Program:
    """An executable of either system. Each gets its paths as its users write them."""

    file: Path
    folder: Path

    @property
    def system(self) -> str:
        return "Windows" if self.file.suffix == ".exe" else "Linux"

    def command(self, *words: Word) -> list[str]:
        if self.system == "Linux":
            return [str(word) for word in (self.file, *words)]
        spelled = ["Z:" + str(word).replace("/", "\\") if isinstance(word, Path) else word for word in words]
        return ["wine", str(self.file), *spelled]

    def run(self, *words: Word) -> str:
        done = subprocess.run(
            self.command(*words),
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            check=False,
        )
        output = done.stdout.decode()
        if done.returncode != 0:
            sys.exit(f"{output}\nFAILED: {self.command(*words)} gave {done.returncode}")
        return output

    def interrupt_in_console(self, cue: str, *words: Word) -> tuple[int, str]:
        """Runs it on a terminal, which Wine makes a console of, and types Ctrl-C once `cue` shows."""
        child, terminal = pty.fork()
        if child == 0:
            os.chdir(self.folder)
            command = self.command(*words)
            os.execvp(command[0], command)
        screen, typed = b"", False
        with contextlib.suppress(OSError):  # Linux ends a terminal's output with an error.
            while piece := os.read(terminal, 65536):
                screen += piece
                if not typed and cue.encode() in screen:
                    typed = os.write(terminal, b"\x03") > 0
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        os.close(terminal)
        # The console draws some blanks by moving the cursor.
        return status, re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", re.sub(r"\x1b\[\d*C", " ", screen.decode()))


@contextlib.contextmanager
def own_wine(prefix: Path) -> Iterator[None]:
    """A new Windows, so that the user's is left alone."""
    os.environ.update(
        WINEPREFIX=str(prefix),
        WINEDEBUG="-all",
        WINEDLLOVERRIDES="mscoree,mshtml,winemenubuilder.exe=",
        LC_ALL="C.UTF-8",  # Wine reads file names in the locale's encoding.
    )
    for display in ("DISPLAY", "WAYLAND_DISPLAY"):
        os.environ.pop(display, None)
    prefix.mkdir()
    try:
        # Wine's services must not inherit a test's pipes, or the test would never seem to end.
        for command in (["wineserver", "--persistent"], ["wine", "wineboot"]):
            subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
        # Wine looks for \\server\share in this folder. Windows has this one by itself.
        share = prefix / "dosdevices/unc/localhost/c$"
        share.parent.mkdir(parents=True)
        share.symlink_to("../../../drive_c")
        yield
    finally:
        for request in ("--kill", "--wait"):
            subprocess.run(["wineserver", request], check=False)


def check_unit_tests(build: Path) -> None:
    jobs = str(len(os.sched_getaffinity(0)))
    options = ["--parallel", jobs, "--output-on-failure", "--no-tests=error", "--label-exclude", "slow"]
    done = subprocess.run(["ctest", "--test-dir", str(build), *options], check=False)
    require(done.returncode == 0, "the unit tests pass")


def check_example(windows: Program, data: Path) -> None:
    backup = data.parent / "权重 1"
    train: list[Word] = ["detector", "train", data, EXAMPLE_CFG, "-seed", "1", "-backup", backup, "-resume"]
    status, screen = windows.interrupt_in_console("loss", *train)
    require(status == INTERRUPTED, "Ctrl-C in a console stops the training", screen)
    require(backup.name in re.sub(r"\r*\n", "", screen), "the console shows Chinese letters", screen)
    stopped = int(number_in(screen, r"Stopped after iteration (\d+)"))
    output = windows.run(*train)
    resumed = "exactly where" in output and f"iterations {stopped + 1} to" in output
    require(resumed, f"it resumes after iteration {stopped}, in the folder {FOLDER}", output)
    require(FOLDER in output and "\r" not in output, "a pipe gets UTF-8 with LF", output)
    found = map_in(windows.run("detector", "map", data, EXAMPLE_CFG, backup / "example_final.weights"))
    require(found > 0.8, f"the example reaches an mAP above 0.8: {found}")


def check_closed_pipe(windows: Program, data: Path) -> None:
    backup = windows.folder / "unheard"
    command = windows.command("detector", "train", data, EXAMPLE_CFG, "-backup", backup, "-stop_at", "3")
    reader, writer = os.pipe()
    os.close(reader)
    status = subprocess.run(command, cwd=windows.folder, stdout=writer, stderr=writer, check=False).returncode
    os.close(writer)
    require(status == 0 and (backup / "example_last.state").exists(), "a closed output pipe loses nothing")


def check_exchange(first: Program, second: Program, data: Path) -> None:
    """`first` trains for over an epoch. Then each goes on from its checkpoint, with its cache."""
    folder = data.parent / f"from {first.system}"
    last = folder / "start/example_last.weights"

    def train(program: Program, backup: str, *more: Word) -> str:
        places: list[Word] = ["-backup", folder / backup, "-cache_dir", folder / "cache"]
        return program.run("detector", "train", data, EXAMPLE_CFG, "-seed", "1", *places, *more)

    def entries() -> dict[Path, int]:
        return {file: file.stat().st_mtime_ns for file in folder.glob("cache/*/*.stoker-image")}

    train(first, "start", "-stop_at", "30")
    written = entries()
    own, other = (train(program, program.system, last, "-stop_at", "35") for program in (first, second))
    losses = [number_in(output, r" 35: [0-9.]+, ([0-9.]+) avg") for output in (own, other)]
    require(
        "Resuming with the saved state" in other and abs(losses[0] - losses[1]) < 0.01 * losses[0],
        f"{second.system} resumes a checkpoint of {first.system}: average loss {losses[1]} for {losses[0]}",
        other,
    )
    require(
        len(written) == len(list(data.parent.glob("train/*.jpg"))) and entries() == written,
        f"{second.system} uses all {len(written)} entries in the cache of {first.system} as they are",
    )


def check_map(windows: Program, linux: Program, shared: Path) -> None:
    names = (
        "datasets/coco-val-sample/coco.data",
        "models/yolo-fastest-1.1.cfg",
        "models/yolo-fastest-1.1.weights",
    )
    if not (shared / names[0]).exists() and "STOKER_NO_SKIPS" not in os.environ:
        print(f"skipped: there is no shared folder at {shared}")
        return
    ours, theirs = (
        map_in(program.run("detector", "map", *(shared / name for name in names), "-nogpu"))
        for program in (windows, linux)
    )
    require(
        abs(ours - theirs) <= 0.005, f"Yolo-Fastest's mAP is within 0.005 of Linux's: {ours} for {theirs}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("linux", type=Path, help="the Linux executable")
    parser.add_argument(
        "--build", type=Path, default=ROOT / "build/windows", help="the MinGW build, with tests"
    )
    parser.add_argument(
        "--shared", type=Path, default=ROOT.parent / "shared", help="the models and data sets"
    )
    parser.add_argument("--no-unit-tests", action="store_true", help="only use the executable")
    arguments = parser.parse_args()
    if shutil.which("wine") is None:
        sys.exit("Wine was not found. Install wine and wine64.")
    if not arguments.linux.is_file():
        sys.exit(f"{arguments.linux} was not found. Run `make` first.")

    build, start = arguments.build.resolve(), time.monotonic()
    with tempfile.TemporaryDirectory() as scratch, own_wine(Path(scratch) / "wine"):
        folder = Path(scratch)
        windows, linux = Program(build / "darknet.exe", folder), Program(arguments.linux.resolve(), folder)
        if not arguments.no_unit_tests:
            check_unit_tests(build)
        Program(build / "draw_shapes.exe", folder).run(folder / FOLDER)
        data = folder / FOLDER / "shapes.data"
        check_map(windows, linux, arguments.shared.resolve())
        check_closed_pipe(windows, data)
        check_exchange(linux, windows, data)
        check_exchange(windows, linux, data)
        check_example(windows, data)
    print(f"The Windows build passed under Wine, in {time.monotonic() - start:.0f} s.")


if __name__ == "__main__":
    main()
