"""Times a training process from outside, by when its iteration lines arrive."""

import os
import re
import signal
import subprocess
import threading
import time
from collections import deque
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

# Stoker and Darknet; the hank-ai fork; torch_peer.py.
ITERATION_LINE = re.compile(r"\d+: (\S+, \S+ avg loss|loss=|step done)")
READY_LINE = "ready for the first step\n"
FEWEST_TIMED = 2


@dataclass(frozen=True)
class Limits:
    warmup: int
    iterations: int
    seconds: float
    timeout: float


@dataclass(frozen=True)
class Run:
    timed_iterations: int
    images_per_second: float
    first_iteration_seconds: float
    start_seconds: float
    peak_bytes: int
    # No iteration ended in time, so the speed is at most this and the memory at least this.
    is_bound: bool = False


class RunFailed(Exception):
    pass


def time_run(command: list[str], batch: int, limits: Limits, folder: Path | None = None) -> Run:
    """Ends the process after `iterations` or `seconds` past the warm-up, whichever comes first."""
    started = time.perf_counter()
    process = subprocess.Popen(
        command,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    assert process.stdout is not None

    def end() -> None:
        # Popen.kill() could reap the process, and its peak memory would be lost with it.
        os.kill(process.pid, signal.SIGKILL)

    watchdog = threading.Timer(limits.timeout, end)
    watchdog.start()
    arrivals: list[float] = []
    ready: list[float] = []
    last_lines: deque[str] = deque(maxlen=15)
    try:
        for line in process.stdout:
            last_lines.append(line)
            if line == READY_LINE:
                ready = [time.perf_counter() - started]
            if ITERATION_LINE.search(line):
                arrivals.append(time.perf_counter() - started)
                if enough(arrivals, limits):
                    break
    finally:
        watchdog.cancel()
        end()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        process.stdout.close()

    timed = len(arrivals) - limits.warmup
    timed_out = time.perf_counter() - started >= limits.timeout
    peak_bytes = usage.ru_maxrss * 1024
    if timed_out and timed <= 0 and ready:
        # So slow a peer needs no warm-up. It gets its fastest iteration, or the time spent in the first.
        marks = ready + (arrivals or [limits.timeout])
        step_seconds = min(later - earlier for earlier, later in pairwise(marks))
        return Run(0, batch / step_seconds, marks[1], ready[0], peak_bytes, is_bound=not arrivals)
    if not enough(arrivals, limits) and not (timed_out and timed > 0):
        reason = f"passed -timeout {limits.timeout:g}" if timed_out else "ended"
        raise RunFailed(f"it {reason} after {len(arrivals)} iterations\n{''.join(last_lines)}".rstrip())
    step_seconds = (arrivals[-1] - arrivals[limits.warmup - 1]) / timed
    return Run(timed, batch / step_seconds, arrivals[0], arrivals[0] - step_seconds, peak_bytes)


def enough(arrivals: list[float], limits: Limits) -> bool:
    timed = len(arrivals) - limits.warmup
    if timed >= limits.iterations:
        return True
    return timed >= FEWEST_TIMED and arrivals[-1] - arrivals[limits.warmup - 1] >= limits.seconds
