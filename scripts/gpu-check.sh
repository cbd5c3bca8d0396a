#!/usr/bin/env bash
# Builds Stoker on a machine with a GPU, checks it against the targets, and writes one report.
# With several GPUs it also measures how training scales over them.
# It needs no network: only nvcc, CMake, a C++ compiler, and PyTorch with its cuDNN package.
#
#   scripts/gpu-check.sh -pack_headers DIR    where `make` works: copies the header-only libraries to DIR
#   scripts/gpu-check.sh -headers DIR         on the GPU machine
#
#   -out DIR       the build, the logs and report.md (default: build/gpu-check)
#   -python PATH   the Python that has PyTorch (default: python3)
#   -device cpu    tries out the script itself, without a GPU
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)

usage() {
    sed -n '2,/^set /s/^# \{0,1\}//p' "$0" >&2
    exit 2
}

pack_headers() {
    mkdir -p "$1"
    for library in CLI fmt nlohmann protozero stb; do
        if [[ ! -d /usr/include/$library ]]; then
            echo "/usr/include/$library is missing. Run scripts/setup.sh." >&2
            exit 1
        fi
        cp -RL "/usr/include/$library" "$1"
    done
    echo "Take $1 to the GPU machine, and give it there as -headers."
}

headers="" out=$root/build/gpu-check python=python3 device=cuda
while (($#)); do
    (($# >= 2)) || usage
    case "${1#-}" in
        pack_headers | -pack-headers)
            pack_headers "$2"
            exit
            ;;
        headers | -headers) headers=$(realpath -e "$2") ;;
        out | -out) out=$(realpath -m "$2") ;;
        python | -python) python=$2 ;;
        device | -device) device=$2 ;;
        *) usage ;;
    esac
    shift 2
done
[[ $device == cuda || $device == cpu ]] || usage
mkdir -p "$out"

# Both sides use PyTorch's copy of cuDNN, which loads cuBLAS and NVRTC from the packages beside it.
# NCCL comes from there too.
packages=$("$python" -c 'import nvidia; print(list(nvidia.__path__)[0])' 2>/dev/null || true)
if [[ -d $packages/cudnn ]]; then
    export CUDNN_ROOT=${CUDNN_ROOT:-$packages/cudnn}
    export NCCL_ROOT=${NCCL_ROOT:-$packages/nccl}
    for folder in "$packages"/*/lib; do
        export LD_LIBRARY_PATH=$folder${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    done
fi

# Compiling for this machine's GPUs alone saves minutes.
if [[ -z ${CUDAARCHS:-} ]]; then
    CUDAARCHS=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null |
        grep -E '^[0-9]+\.[0-9]$' | tr -d . | sort -un | paste -sd ';' || true)
fi
if [[ -z $CUDAARCHS && $device == cuda ]]; then
    echo "nvidia-smi finds no GPU. If there is one, give its compute capability, as in CUDAARCHS=86." >&2
    exit 1
fi

echo "Building in $out/build"
if ! {
    cmake -S "$root" -B "$out/build" -DSTOKER_GPU=ON -DSTOKER_{OPENCV,ONEDNN}=OFF \
        -DCMAKE_CUDA_ARCHITECTURES="${CUDAARCHS:-75}" -DCMAKE_CUDA_FLAGS=-lineinfo \
        -DCMAKE_INCLUDE_PATH="$headers" -DCMAKE_DISABLE_FIND_PACKAGE_fmt=ON &&
        cmake --build "$out/build" --parallel "$(nproc)" --target darknet draw_shapes
} >"$out/build.log" 2>&1; then
    tail -n 30 "$out/build.log" >&2
    echo "The build failed; see $out/build.log." >&2
    exit 1
fi

exec "$python" "$root/scripts/gpu_check.py" "$out" --device "$device" --spent "$SECONDS"
