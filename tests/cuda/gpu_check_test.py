"""The parts of scripts/gpu-check.sh that no try-out on the CPU reaches."""

import contextlib
import io
import sys
import tempfile
import unittest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "scripts"))

from check_session import Session
from fast_path_table import format_paths, read_outcomes
from kernel_table import format_profile, profile_last_steps, read_trace

OURS = "stoker::cuda::(anonymous namespace)::"
UPDATE = f"{OURS}finish_update_kernel(stoker::Update, float const*, unsigned int, int*)"
NORMALIZE = f"void {OURS}normalize_kernel<__half, 8>(stoker::cuda::View<__half, 8>)"
# Microseconds. The upload ends inside a gap, and the memset runs inside the convolution.
STEP = [
    (0, 150, "[upload]"),
    (200, 600, "sm90_conv"),
    (300, 350, "[memset]"),
    (610, 900, NORMALIZE),
    (900, 1000, UPDATE),
]


class WithFolder(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)


class KernelTable(WithFolder):
    def trace(self, steps: int) -> Path:
        rows = [(1, 900, "timing_of_plans"), (0, 0, "without_a_time")]
        rows += [
            (1000 * n + start, 1000 * n + end, name) for n in range(1, steps + 1) for start, end, name in STEP
        ]
        rows += [(99_000, 99_500, "[download]")]
        path = self.folder / "trace"
        path.write_text(
            "".join(f"{1000 * start}\t{1000 * end}\t{name}\n" for start, end, name in reversed(rows))
        )
        return path

    def test_the_last_steps_are_split_into_kernels_and_gaps(self) -> None:
        profile = profile_last_steps(read_trace(self.trace(5)), 3)
        self.assertAlmostEqual(profile.idle_share, 0.21)
        text = format_profile(profile)
        self.assertIn("It takes 1.000 ms", text)
        self.assertIn("| `sm90_conv` | 1 | 0.400 | 40.0% | 0.200 |", text)
        self.assertIn("| `normalize_kernel<__half, 8>` | 1 | 0.290 | 29.0% | 0.010 |", text)
        self.assertIn("| `[upload]` | 1 | 0.150 | 15.0% | 0.000 |", text)
        self.assertIn("| `finish_update_kernel` | `sm90_conv` | 1 | 0.200 | 0.200 |", text)
        self.assertIn("| `sm90_conv` | `normalize_kernel<__half, 8>` | 1 | 0.010 | 0.010 |", text)
        for outside in ("timing_of_plans", "without_a_time", "[download]"):
            self.assertNotIn(outside, text)

    def test_a_short_trace_is_refused(self) -> None:
        with self.assertRaisesRegex(ValueError, "has 3 training steps"):
            profile_last_steps(read_trace(self.trace(3)), 3)


class FastPaths(unittest.TestCase):
    def test_contests_of_one_path_are_summed(self) -> None:
        log = (
            "Fast path fused,fp16,a: taken, 1.0000 ms against 3.0000 ms\n"
            "1: 5.0, 5.0 avg loss\n"
            "Fast path fused,fp16,b: not taken, 2.0000 ms against 1.0000 ms\n"
            "Fast path fused,fp16,a: taken, 1.0000 ms against 3.0000 ms\n"
            "Fast path slices,fp16: not taken, as layer 3 is off\n"
        )
        text = format_paths(read_outcomes(log))
        self.assertIn("| fused | 1 of 2 | 4.000 | 2.000 | 2.00x |  |", text)
        self.assertIn("| slices | 0 of 1 |  |  |  | layer 3 is off |", text)


class Steps(WithFolder):
    def test_each_step_leaves_its_row_and_its_output_whatever_the_others_do(self) -> None:
        session = Session("title", self.folder, self.folder, 600)
        with contextlib.redirect_stdout(io.StringIO()):
            with session.step("first", 60):
                session.add("first", session.run(["printf", "1 image/s"]))
            self.assertIn("| first | 1 image/s |", (self.folder / "report.md").read_text())
            with session.step("hangs", 0.2):
                session.run(["sh", "-c", "sleep 600 & sleep 600"])
            with session.step("fails", 60):
                session.run(["sh", "-c", "echo last words | tr a-z A-Z >&2; exit 3"])
            with session.step("is absent", 60):
                session.run([self.folder / "absent"])
            with session.within(0), session.step("is late", 60):
                session.run(["true"])
            with session.step("last", 60):
                session.add("last", session.run(["printf", "2 images/s"]), "1", True)
        report = (self.folder / "report.md").read_text()
        self.assertIn("| hangs | it was stopped at its time limit; see log.txt |  | FAILED |", report)
        self.assertIn("| fails | exit status 3; see log.txt |  | FAILED |", report)
        self.assertIn("| is absent | FileNotFoundError", report)
        self.assertIn("| is late | no time was left |  | not run |", report)
        self.assertIn("| last | 2 images/s | 1 | met |", report)
        self.assertIn("LAST WORDS", (self.folder / "log.txt").read_text())
        self.assertFalse(session.passed())


if __name__ == "__main__":
    unittest.main()
