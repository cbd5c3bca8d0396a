"""The package `stoker`, wherever Python finds it. It needs numpy and Pillow."""

import ctypes
import os
import platform
import signal
import subprocess
import sys
import tempfile
import threading
import unittest
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

import stoker

HERE = Path(__file__).resolve().parent
# colours.cfg says what it finds.
CFG, WEIGHTS, NAMES = (HERE / f"colours.{extension}" for extension in ("cfg", "weights", "names"))
Found = list[tuple[str, tuple[int, ...]]]


def quarters(width: int = 64, height: int = 48) -> np.ndarray:
    image = np.zeros((height, width, 3), np.uint8)
    image[: height // 2, : width // 2, 0] = 255
    image[height // 2 :, width // 2 :, 2] = 255
    return image


def both(width: int = 64, height: int = 48) -> Found:
    return [("blue", (width // 2, height // 2, width, height)), ("red", (0, 0, width // 2, height // 2))]


def plain(detections: list[stoker.Detection]) -> Found:
    return sorted((found.name, tuple(round(side) for side in found.box)) for found in detections)


def run_python(program: str) -> tuple[int, str, str]:
    command = [sys.executable, "-c", program]
    done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=120)
    return done.returncode, done.stdout, done.stderr


class InFolder(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.addCleanup(os.chdir, Path.cwd())
        os.chdir(folder.name)
        self.detector = stoker.Detector(CFG, WEIGHTS, names=NAMES, device="cpu", threads=1)


class Detecting(InFolder):
    def test_int8(self) -> None:
        self.assertEqual(
            plain(stoker.Detector(CFG, WEIGHTS, NAMES, device="cpu", precision="int8").detect(quarters())),
            both(),
        )
        Path("bare.weights").write_bytes(WEIGHTS.read_bytes())
        with self.assertRaisesRegex(stoker.Error, "darknet detector calibrate"):
            stoker.Detector(CFG, "bare.weights", device="cpu", precision="int8")

    def test_every_kind_of_image(self) -> None:
        rgb = quarters()
        bgr = rgb[..., ::-1].copy()
        rgba, bgra = (np.dstack([image, np.full((48, 64), 255, np.uint8)]) for image in (rgb, bgr))
        Image.fromarray(rgb).save("é.png")
        images = {
            "array": rgb,
            "read-only": np.frombuffer(rgb.tobytes(), np.uint8).reshape(rgb.shape),
            "BGR view": bgr[..., ::-1],
            "RGBA": rgba,
            "three of RGBA": rgba[..., :3],
            "three of BGRA": bgra[..., 2::-1],
            "three of ARGB": np.roll(rgba, 1, axis=2)[..., 1:],
            "crop": np.pad(rgb, ((3, 4), (5, 6), (0, 0)), constant_values=255)[3:-4, 5:-6],
            "bottom up": rgb[::-1].copy()[::-1],
            "every other": quarters(128, 96)[::2, ::2],
            "planes": rgb.transpose(2, 0, 1).copy().transpose(1, 2, 0),
            "PIL": Image.fromarray(rgb),
            "PIL with a palette": Image.fromarray(rgb).quantize(),
            "text": "é.png",
            "Path": Path("é.png"),
        }
        for name, image in images.items():
            with self.subTest(name):
                self.assertEqual(plain(self.detector.detect(image, threshold=0.25)), both())
        batched = stoker.Detector(CFG, WEIGHTS, ["red", "blue"], device="cpu", threads=1, batch=4)
        self.assertEqual(
            [plain(found) for found in batched.detect(list(images.values()))], [both()] * len(images)
        )
        self.assertEqual(batched.detect([]), [])

    def test_scores_and_grey(self) -> None:
        sure = 1 / (1 + np.exp(-8))
        found = self.detector.detect(quarters(32, 32))[0]
        self.assertAlmostEqual(found.score, sure * sure, places=5)
        self.assertEqual(found.name, self.detector.names[found.class_id])
        white = self.detector.detect(quarters(32, 32)[..., 0], 0.0003)
        self.assertEqual(plain(white), [("blue", (0, 0, 16, 16)), ("red", (0, 0, 16, 16))])
        self.assertAlmostEqual(white[0].score, sure * (1 - sure), places=6)

    def test_faults_are_named_and_the_next_call_works(self) -> None:
        Path("cut.jpg").write_bytes(b"\xff\xd8\xff\xe0")
        cases = [
            (None, TypeError, "cv2.imread"),
            (quarters() / 255, TypeError, "float64"),
            (quarters().transpose(2, 0, 1), ValueError, "transpose"),
            (quarters()[np.newaxis], ValueError, "list"),
            (quarters()[:0], ValueError, "each side"),
            (Image.new("I;16", (8, 8)), ValueError, "8 bits"),
            ("missing.jpg", stoker.Error, "missing.jpg"),
            ([quarters(), "cut.jpg"], stoker.Error, "cut.jpg"),
        ]
        for image, error, words in cases:
            with self.subTest(words):
                self.assertRaisesRegex(error, words, self.detector.detect, image)
                self.assertEqual(plain(self.detector.detect(quarters())), both())
        self.assertRaisesRegex(ValueError, "from 0 to 1", self.detector.detect, quarters(), 25)
        self.assertRaisesRegex(stoker.Error, "no.weights", stoker.Detector, CFG, "no.weights")
        self.assertRaisesRegex(ValueError, "cuda:1", stoker.Detector, CFG, WEIGHTS, device="gpu")
        self.assertRaisesRegex(ValueError, "2 classes", stoker.Detector, CFG, WEIGHTS, ["one"])

    def test_warnings_are_logged(self) -> None:
        Path("long.weights").write_bytes(WEIGHTS.read_bytes() + b"1234")
        with self.assertLogs("stoker", "WARNING") as logged:
            stoker.Detector(CFG, "long.weights", device="cpu")
        self.assertIn("long.weights", logged.output[0])

    def test_threads_share_a_detector(self) -> None:
        widths = range(40, 140, 2)
        with ThreadPoolExecutor(4) as pool:
            found = list(pool.map(lambda width: plain(self.detector.detect(quarters(width))), widths))
        self.assertEqual(found, [both(width) for width in widths])

    def test_other_threads_run_during_a_call(self) -> None:
        # With this interval, a thread that is waiting gets the GIL only if the call gives it up.
        self.addCleanup(sys.setswitchinterval, sys.getswitchinterval())
        image, go, ran = quarters(), threading.Event(), threading.Event()
        other = threading.Thread(target=lambda: go.wait() and ran.set())
        other.start()
        sys.setswitchinterval(1000)
        go.set()
        self.assertTrue(any(self.detector.detect(image) and ran.is_set() for _ in range(20000)))
        other.join()

    def test_python_exits_while_a_daemon_thread_detects(self) -> None:
        program = f"""
import threading, time, numpy, stoker
detector, started = stoker.Detector({str(CFG)!r}, {str(WEIGHTS)!r}, device="cpu"), threading.Event()
def watch():
    while True:
        detector.detect(numpy.zeros((48, 64, 3), numpy.uint8))
        started.set()
threading.Thread(target=watch, daemon=True).start()
assert started.wait(60)
"""
        self.assertEqual(run_python(program), (0, "", ""))

    def test_an_odd_png_prints_nothing(self) -> None:
        Image.fromarray(quarters()).save("odd.png")
        png, chunk = Path("odd.png").read_bytes(), b"iCCPno profile"
        odd = (len(chunk) - 4).to_bytes(4, "big") + chunk + zlib.crc32(chunk).to_bytes(4, "big")
        Path("odd.png").write_bytes(png[:33] + odd + png[33:])  # after the header
        detector = f"stoker.Detector({str(CFG)!r}, {str(WEIGHTS)!r}, device='cpu')"
        self.assertEqual(
            run_python(f"import stoker; print(len({detector}.detect('odd.png')))"), (0, "2\n", "")
        )

    @unittest.skipUnless(platform.libc_ver()[0] == "glibc", "reads the peak of memory from Linux")
    def test_views_are_not_copied(self) -> None:
        def peak() -> int:
            return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])

        # Pages of zeros take no memory, and their copy would.
        bgr, rgba = np.zeros((6000, 6000, 3), np.uint8), np.zeros((6000, 6000, 4), np.uint8)
        before = peak()
        self.detector.detect([bgr, bgr[..., ::-1], bgr[::-1, 10:-10], rgba, rgba[..., :3], rgba[..., 2::-1]])
        self.assertLess(peak() - before, bgr.nbytes / 2)

    @unittest.skipUnless(platform.libc_ver()[0] == "glibc", "asks glibc's allocator")
    def test_memory_is_flat(self) -> None:
        """STOKER_CALLS asks for more calls."""

        class Heap(ctypes.Structure):
            _fields_ = (("counts", ctypes.c_size_t * 10),)

        mallinfo2 = ctypes.CDLL(None).mallinfo2
        mallinfo2.restype = Heap
        image = quarters()[..., ::-1]

        def after(calls: int) -> int:
            for _ in range(calls):
                self.detector.detect(image)
                self.assertRaises(stoker.Error, self.detector.detect, "missing.jpg")
            counts = mallinfo2().counts
            mapped, in_use = counts[4], counts[7]
            return mapped + in_use + 16 * sys.getallocatedblocks()

        calls, before = int(os.environ.get("STOKER_CALLS", "2000")), after(300)
        growth = after(calls) - before
        print(f"the heap grew by {growth} bytes in {calls} calls")
        self.assertLess(growth, 24000)


class Runs(InFolder):
    def setUp(self) -> None:
        super().setUp()
        Path("set").mkdir()
        for i in range(10):
            Image.fromarray(quarters(64 + 2 * i)).save(f"set/{i}.png")
            # The blue one's label is right in only 4 of them.
            blue = "0.75 0.75" if i < 4 else "0.25 0.75"
            Path(f"set/{i}.txt").write_text(f"0 0.25 0.25 0.5 0.5\n1 {blue} 0.5 0.5\n")
        Path("all.txt").write_text("".join(f"set/{i}.png\n" for i in range(10)))
        Path("set.data").write_text(f"classes=2\nvalid=all.txt\nnames={NAMES}\n")

    def test_evaluate(self) -> None:
        scores = stoker.evaluate("set.data", CFG, WEIGHTS, device="cpu", threads=1)
        self.assertEqual((scores.images, scores.precision, scores.recall), (10, 0.7, 0.7))
        self.assertEqual(scores.classes[0], stoker.ClassScore(0, "red", 10, 1, 1, 1))
        self.assertEqual((scores.classes[1].name, scores.classes[1].recall), ("blue", 0.4))
        self.assertAlmostEqual(scores.map, (1 + scores.classes[1].average_precision) / 2)
        self.assertAlmostEqual(scores.ap, scores.ap50)

    def test_unlabelled_images_are_left_out_on_request(self) -> None:
        Path("set/9.txt").unlink()
        for skip, images in ((False, 10), (True, 9)):
            scores = stoker.evaluate("set.data", CFG, WEIGHTS, skip_unlabelled=skip, device="cpu", threads=1)
            self.assertEqual(scores.images, images)

    def test_the_seed_does_not_change_the_split(self) -> None:
        # Pictures that look alike would stay on one side of it.
        for i, noise in enumerate(np.random.default_rng(1).integers(0, 256, (10, 16, 16, 3), np.uint8)):
            Image.fromarray(noise).resize((64, 64)).save(f"set/{i}.png")
        Path("set/9.txt").unlink()
        splits = []
        for seed in (1, 2):
            run = self.train(iterations=2, valid=1 / 3, skip_unlabelled=True, seed=seed, out=str(seed))
            splits.append(
                [(run.folder / f"set_{part}.txt").read_text().splitlines() for part in ("train", "valid")]
            )
        self.assertEqual([len(images) for images in splits[0]], [6, 3])
        self.assertEqual(splits[0], splits[1])

    def test_export(self) -> None:
        content = stoker.export(CFG, WEIGHTS, "colours.onnx").read_bytes()
        self.assertTrue(all(name in content for name in (b"images", b"Conv", b"boxes", b"scores")))
        self.assertRaisesRegex(ValueError, ".onnx", stoker.export, CFG, WEIGHTS, "colours.engine")
        content = stoker.export(CFG, WEIGHTS, "final.onnx", size=64, pixels=True, nms=True).read_bytes()
        self.assertTrue(all(name in content for name in (b"pixels", b"NonMaxSuppression", b'["red","blue"]')))
        self.assertRaisesRegex(ValueError, "nms=True", stoker.export, CFG, WEIGHTS, "a.onnx", threshold=0.5)

    def train(self, **keywords: object) -> stoker.Run:
        small = {
            "model": CFG,
            "pretrained": "none",
            "size": 32,
            "batch": 2,
            "device": "cpu",
            "threads": 1,
            "seed": 1,
            "out": "run",
        }
        return stoker.train("set", names=NAMES, **(small | keywords))

    def test_train(self) -> None:
        steps: list[stoker.Progress] = []
        run = self.train(iterations=20, on_progress=steps.append)
        self.assertEqual([step.iteration for step in steps], list(range(1, 21)))
        self.assertTrue(run.onnx.is_file() and run.report.is_file())
        self.assertEqual(run.detector(device="cpu").names, ("red", "blue"))
        self.assertEqual(
            stoker.evaluate(run.data, run.cfg, run.weights, device="cpu").map, run.evaluation.map
        )
        self.assertRaisesRegex(ValueError, "unit", self.train, time=10)
        self.assertRaisesRegex(ValueError, "multiple of 32", self.train, size=300)
        self.assertRaisesRegex(TypeError, "iterations must be a whole number", self.train, iterations=1e3)
        self.assertRaisesRegex(ValueError, "seed is too small", self.train, seed=-1)

    def test_ctrl_c_saves_and_the_same_call_goes_on(self) -> None:
        self.addCleanup(
            signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler)
        )
        first_steps = []

        def interrupt(progress: stoker.Progress) -> None:
            first_steps.append(progress.iteration)
            signal.raise_signal(signal.SIGINT)

        for _ in range(2):
            self.assertRaises(KeyboardInterrupt, self.train, iterations=10**6, on_progress=interrupt)
            self.assertTrue(list(Path("run").rglob("*_last.weights")))
        self.assertEqual(first_steps[0], 1)
        self.assertGreater(first_steps[1], 1)

    @unittest.skipUnless(hasattr(os, "mkfifo"), "holds the run up with a named pipe")
    def test_a_second_ctrl_c_does_not_wait(self) -> None:
        os.mkfifo("stuck.names")
        program = """
import signal, threading, stoker
handled, presses = threading.Semaphore(0), []
def interrupt(*_):
    presses.append(1)
    handled.release()
    raise KeyboardInterrupt
def press():
    global pipe
    pipe = open("stuck.names", "w")  # The run has begun to read it, and waits for its end.
    for _ in range(2):
        signal.raise_signal(signal.SIGINT)
        handled.acquire()
signal.signal(signal.SIGINT, interrupt)
threading.Thread(target=press, daemon=True).start()
try:
    stoker.train("set", names="stuck.names", pretrained="none", device="cpu")
except KeyboardInterrupt:
    print(len(presses))
"""
        self.assertEqual(run_python(program), (0, "2\n", ""))


if __name__ == "__main__":
    unittest.main()
