#!/usr/bin/env bash
# Installs the packages that Stoker builds with, where they are missing, on Debian and Ubuntu.
# With --lint, also those that scripts/lint.sh and the window's test need. With --mingw, only those of `make windows`,
# and with --wine those of `make wine-check`.
set -euo pipefail

# package:program. A program that came from somewhere else will do.
wanted=(
    g++:g++ cmake:cmake ninja-build:ninja ccache:ccache pkg-config:pkg-config
    libcli11-dev libfmt-dev libutf8proc-dev doctest-dev libdnnl-dev
    libopencv-core-dev libopencv-imgproc-dev libopencv-imgcodecs-dev libopencv-dnn-dev
    libopencv-videoio-dev libjpeg-dev libstb-dev fonts-dejavu-core
    libavformat-dev libswscale-dev libsdl2-dev
    nlohmann-json3-dev rapidjson-dev libpugixml-dev libyaml-cpp-dev libprotozero-dev libcpp-httplib-dev
    libcurl4-openssl-dev libssl-dev
    libopenmpi-dev openmpi-bin:mpirun dpkg-dev file:file
)
cross=(
    g++-mingw-w64-x86-64-posix:x86_64-w64-mingw32-g++-posix cmake:cmake ninja-build:ninja ccache:ccache
    libcli11-dev libfmt-dev libstb-dev nlohmann-json3-dev rapidjson-dev libprotozero-dev
)
case "${1:-}" in
    "") ;;
    --lint) wanted+=(clang-format:clang-format clang-tidy-22:clang-tidy-22 libomp-22-dev shellcheck:shellcheck python3-venv python3-dev
        xvfb xauth xdotool) ;;
    --mingw) wanted=("${cross[@]}") ;;
    --wine) wanted=("${cross[@]}" doctest-dev wine:wine wine64:wineserver python3:python3) ;;
    *) echo "usage: $0 [--lint | --mingw | --wine]" >&2 && exit 2 ;;
esac

have_program() {
    command -v "$1" >/dev/null
}

have_package() {
    [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$1" 2>/dev/null) == installed* ]]
}

# Where nothing can be installed the build goes on, and CMake names what it cannot do without.
if ! have_program apt-get || ! have_program dpkg-query; then
    echo "This is not Debian or Ubuntu, so nothing was installed. Stoker uses your system's equivalents of:"
    echo "  ${wanted[*]%%:*}"
    exit 0
fi

missing=()
for entry in "${wanted[@]}"; do
    if [[ $entry == *:* ]] && have_program "${entry#*:}"; then continue; fi
    have_package "${entry%%:*}" || missing+=("${entry%%:*}")
done
if ((${#missing[@]} == 0)); then exit 0; fi

as_root=(env DEBIAN_FRONTEND=noninteractive)
if ((EUID != 0)); then
    if ! have_program sudo; then
        echo "Some packages are missing, and there is no sudo. To install them, run as root:"
        echo "  apt-get install --no-install-recommends ${missing[*]}"
        exit 0
    fi
    as_root=(sudo "${as_root[@]}")
fi

# One unreachable source of packages fails the update, though the others may have all that is needed.
"${as_root[@]}" apt-get update -qq || echo "warning: the package lists could not all be updated" >&2
# Where clang 22 is not offered, the system's own version will do.
apt-cache show clang-tidy-22 &>/dev/null || missing=("${missing[@]/-22/}")
echo "Installing the missing packages: ${missing[*]}"
"${as_root[@]}" apt-get install -qq --yes --no-install-recommends -o DPkg::Lock::Timeout=120 "${missing[@]}"
