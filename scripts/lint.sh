#!/usr/bin/env bash
# Checks all C++, Python and shell code. With --format, repairs the layout instead.
# `scripts/setup.sh --lint` installs the tools, except those from pip, which go into the build folder.
set -euo pipefail
cd "$(dirname "$0")/.."

work=${BUILD:-build}/lint
jobs=${JOBS:-$(nproc)}
# From version 22 it passes over system headers, which makes it three times as fast.
clang_tidy=$(command -v clang-tidy-22 || echo clang-tidy)

mapfile -t cpp_files < <(find include python src tests -type f \
    \( -name '*.h' -o -name '*.hpp' -o -name '*.c' -o -name '*.cpp' -o -name '*.cuh' -o -name '*.cu' \) | sort)
mapfile -t python_files < <(find python scripts tests -name '*.py' -o -name '*.pyi' | sort)

require() {
    for program in "$@"; do
        command -v "$program" >/dev/null && continue
        echo "$program was not found. Run scripts/setup.sh --lint." >&2
        exit 1
    done
}

find_python_tools() {
    if command -v ruff >/dev/null && command -v mypy >/dev/null && python3 -c 'import nanobind' 2>/dev/null; then return; fi
    if ! "$work/venv/bin/python" -c 'import mypy, nanobind' 2>/dev/null; then
        echo "Installing ruff, mypy and nanobind into $work/venv"
        python3 -m venv "$work/venv"
        "$work/venv/bin/pip" install --quiet --disable-pip-version-check ruff==0.17.8 mypy==2.5.0 nanobind==3.1.0
    fi
    PATH=$(realpath "$work/venv/bin"):$PATH
}

# Configures one build, without compiling it, and lists the C++ sources that it has.
sources_of() {
    local folder=$work/$1
    shift
    cmake -S . -B "$folder" -G Ninja -DSTOKER_TESTS=ON "$@" >/dev/null
    sed -n 's/^ *"file": "\(.*\.cpp\)",\{0,1\}$/\1/p' "$folder/compile_commands.json" |
        xargs -d '\n' realpath --relative-to=. | sort -u
}

# Each source is checked once, with the flags of the first build that has it: the one with every
# library that is found, with none, with CUDA and OpenCV alone, or for Windows. The largest go first, to keep all cores busy.
tidy() {
    mkdir -p "$work"
    sources_of full -DSTOKER_PYTHON=ON "-DPython_EXECUTABLE=$(command -v python3)" >"$work/full.txt"
    sources_of bare -DSTOKER_SWITCHES=OFF >"$work/bare.txt"
    sources_of cuda -DSTOKER_SWITCHES=OFF -DSTOKER_GPU=AUTO -DSTOKER_OPENCV=AUTO -DSTOKER_VIDEO=AUTO >"$work/cuda.txt"
    : >"$work/windows.txt"
    if command -v x86_64-w64-mingw32-g++-posix >/dev/null; then
        sources_of windows --preset mingw -DSTOKER_PRECOMPILE=OFF >"$work/windows.txt"
    fi
    local queue=() file list
    for file in "${cpp_files[@]}"; do
        [[ $file == *.cpp ]] || continue
        if list=$(grep -lxF "$file" "$work"/{full,bare,cuda,windows}.txt); then
            queue+=("$(wc -c <"$file") -p ${list%%.txt*} $file")
        elif [[ $file == */cuda/* ]] && ! command -v nvcc >/dev/null; then
            echo "note: $file needs the CUDA Toolkit, and was not given to clang-tidy"
        elif [[ $file =~ windows|win32 && ! -s $work/windows.txt ]]; then
            echo "note: $file needs MinGW-w64, and was not given to clang-tidy"
        else
            echo "$file is in no build, so it cannot be checked. Is a library missing?" >&2
            return 1
        fi
    done
    echo "clang-tidy: ${#queue[@]} files"
    printf '%s\n' "${queue[@]}" | sort -rn | cut -d ' ' -f 2- |
        xargs -L 1 -P "$jobs" "$clang_tidy" --quiet --extra-arg=-Wno-unknown-warning-option \
            --extra-arg=-Wno-c2y-extensions --extra-arg=-Wno-deprecated-declarations \
            --extra-arg=-Wno-ignored-optimization-argument --extra-arg=-fno-caret-diagnostics
}

case "${1:-}" in
    --format)
        require clang-format
        find_python_tools
        clang-format -i "${cpp_files[@]}"
        ruff format "${python_files[@]}"
        ;;
    "")
        require clang-format "$clang_tidy" shellcheck cmake ninja
        find_python_tools
        clang-format --dry-run --Werror "${cpp_files[@]}"
        shellcheck scripts/*.sh .ci/run
        ruff format --check "${python_files[@]}"
        ruff check "${python_files[@]}"
        mypy scripts python/stoker
        tidy
        echo "Lint passed."
        ;;
    *) echo "usage: $0 [--format]" >&2 && exit 2 ;;
esac
