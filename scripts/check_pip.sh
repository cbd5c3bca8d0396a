#!/usr/bin/env bash
# Installs the Python package in each way that is named, and tries it and its `darknet` command in a new virtual
# environment outside the checkout.
#
#   scripts/check_pip.sh [folder] [wheel] [git]     without a word, all three
#
# `git` takes the last commit. CMAKE_ARGS goes to the builds: with the same settings as `make` had, ccache serves them.
set -euo pipefail
root=$(realpath "$(dirname "$0")/..")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_QUIET=1 PIP_NO_COMPILE=1
unset PYTHONPATH

try_package() {
    "$1/bin/darknet" version
    "$1/bin/python" - "$root/tests/library" <<'PYTHON'
import importlib.metadata, pathlib, sys
import numpy, stoker

package = pathlib.Path(stoker.__file__).parent
assert package.is_relative_to(sys.prefix), package
assert (package / "py.typed").is_file() and (package / "_core.pyi").is_file()
assert stoker.__version__ == importlib.metadata.version("stoker")
installed = {one.name for one in importlib.metadata.distributions()}
assert installed - {"pip", "setuptools"} == {"numpy", "stoker"}, installed

cfg, weights, names = (f"{sys.argv[1]}/colours.{end}" for end in ("cfg", "weights", "names"))
image = numpy.zeros((48, 64, 3), numpy.uint8)
image[24:, 32:, 2] = 255
(found,) = stoker.Detector(cfg, weights, names=names).detect(image)
assert (found.name, found.box) == ("blue", (32, 24, 64, 48)), found
PYTHON
}

(($# > 0)) || set -- folder wheel git
for way in "$@"; do
    echo "== $way (at $SECONDS s)"
    python3 -m venv "$way"
    case $way in
        folder) (cd "$root" && "$scratch/$way/bin/pip" install .) ;;
        wheel) "$way/bin/pip" wheel --no-deps --wheel-dir wheels "$root" && "$way/bin/pip" install wheels/*.whl ;;
        git) "$way/bin/pip" install "git+file://$root" ;;
        *) echo "usage: $0 [folder] [wheel] [git]" >&2 && exit 2 ;;
    esac
    try_package "$scratch/$way"
done
echo "The package works (at $SECONDS s)."
