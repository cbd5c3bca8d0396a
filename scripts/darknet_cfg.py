"""Reads Darknet's cfg and .data files, and derives variants of a cfg, for the benchmark."""

import re
from dataclasses import dataclass, field
from pathlib import Path

ALIASES = {"network": "net", "conv": "convolutional", "max": "maxpool"}
NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def leading_number(text: str) -> float:
    """Darknet reads the longest numeric prefix, and 0 if there is none."""
    found = NUMBER.match(text)
    return float(found.group()) if found else 0.0


@dataclass
class Section:
    name: str
    where: str
    keys: dict[str, str] = field(default_factory=dict)

    def number(self, key: str, default: float) -> float:
        return leading_number(self.keys[key]) if key in self.keys else default

    def integer(self, key: str, default: int) -> int:
        return int(self.number(key, default))

    def integers(self, key: str) -> list[int]:
        if key not in self.keys:
            raise ValueError(f"{self.where}: [{self.name}] needs `{key}`")
        return [int(leading_number(item)) for item in self.keys[key].split("#")[0].split(",")]


def read_sections(path: Path) -> list[Section]:
    """The first section is nameless, and holds the keys before any heading: all of a .data file."""
    sections = [Section("", str(path))]
    for number, written in enumerate(path.read_text(encoding="utf-8-sig").splitlines(), 1):
        line = written.strip()
        if line.startswith("["):
            name = line.strip("[] ")
            sections.append(Section(ALIASES.get(name, name), f"{path}:{number}"))
        elif "=" in line and line[0] not in "#;":
            key, value = line.split("=", 1)
            sections[-1].keys.setdefault(key.strip(), value.strip())
    return sections


def read_cfg(path: Path) -> list[Section]:
    sections = read_sections(path)[1:]
    if not sections or sections[0].name != "net":
        raise ValueError(f"{path}: the first section must be [net]")
    for section in sections:
        section.keys = {key: "".join(value.split()) for key, value in section.keys.items()}
    return sections


def format_cfg(sections: list[Section]) -> str:
    return "\n".join(
        f"[{section.name}]\n" + "".join(f"{key}={value}\n" for key, value in section.keys.items())
        for section in sections
    )


def set_classes(sections: list[Section], classes: int) -> None:
    """Changes every head, and the filters of the convolution that feeds it."""
    for index, head in enumerate(sections):
        if head.name == "yolo":
            anchors = len(head.integers("mask")) if "mask" in head.keys else head.integer("num", 1)
            head.keys["classes"] = str(classes)
            sections[index - 1].keys["filters"] = str(anchors * (classes + 5))


def images_per_pass(net: Section) -> int:
    return max(1, net.integer("batch", 1) // net.integer("subdivisions", 1))


def images_per_iteration(net: Section) -> int:
    return images_per_pass(net) * net.integer("subdivisions", 1)


def find_path(written: str, named_in: Path) -> Path:
    """From the working directory, then from the folder of the file that names it."""
    path = Path(written).expanduser()
    return (path if path.exists() else named_in.parent / path).absolute()


def listed_images(data: Path, key: str) -> list[Path]:
    """Those of the list that a .data file names by `key`."""
    keys = {"train": "data/train.txt"} | read_sections(data)[0].keys  # Darknet's default
    if key not in keys:
        raise SystemExit(f"{data} needs the key {key}")
    listing = find_path(keys[key], data)
    lines = (line.strip() for line in listing.read_text(encoding="utf-8-sig").splitlines())
    return [find_path(line, listing) for line in lines if line]


def write_absolute_data(data: Path, folder: Path) -> Path:
    """A copy of a .data file and its training list that Darknet can use from any working directory."""
    keys = read_sections(data)[0].keys
    (folder / "train.txt").write_text("".join(f"{image}\n" for image in listed_images(data, "train")))
    keys |= {
        "train": str(folder / "train.txt"),
        "valid": str(folder / "train.txt"),
        "names": str(find_path(keys.get("names", "data/names.list"), data)),
        "backup": str(folder),
    }
    copy = folder / "absolute.data"
    copy.write_text("".join(f"{key}={value}\n" for key, value in keys.items()))
    return copy
