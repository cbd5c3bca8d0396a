"""Train and run YOLO detectors from Darknet's files.

detector = stoker.Detector("net.cfg", "net.weights", names="obj.names")
for found in detector.detect("photo.jpg"):
    print(found.name, found.score, found.box)
"""

from stoker._detector import Detector
from stoker._native import core as _loaded
from stoker._results import Box, ClassScore, Detection, Evaluation, Progress
from stoker._runs import Run, evaluate, export, train

Error = _loaded.Error
__version__: str = _loaded.version

__all__ = [
    "Box",
    "ClassScore",
    "Detection",
    "Detector",
    "Error",
    "Evaluation",
    "Progress",
    "Run",
    "evaluate",
    "export",
    "train",
]
