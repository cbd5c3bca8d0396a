#!/usr/bin/env bash
# Checks Stoker on a machine with a GPU, measures it beside PyTorch, and writes report.md and log.txt.
# It needs no network, but a Python with PyTorch and Pillow. docs/gpu.md describes the report.
#
#   scripts/gpu-check.sh               builds, and then checks
#   scripts/gpu-check.sh -pack DIR     needs no GPU: builds, and copies the programs and their libraries to DIR
#   scripts/gpu-check.sh -build DIR    checks, or with -pack copies, a finished build or such a copy
#
#   -out DIR        where the report goes (default: build/gpu-check)
#   -python PATH    the Python that has PyTorch (default: python3)
#   -minutes N      when the last step is stopped, counted from the start (default: 10)
#   -only A,B       some of selftest, example, tests, sanitizer, paths, training, kernels, inference, photos and
#                   scaling, or one of yolov4-tiny and yolov4
#   -device cpu     tries out the script itself, without a GPU
#
# To build where the header-only libraries are missing, copy them with `-pack_headers DIR` and give `-headers DIR`.
# CUDAARCHS and CMAKE_ARGS are passed on to a build.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
programs=(darknet draw_shapes gpu_tests kernel_trace.so)

usage() {
    sed -n '2,/^set /s/^# \{0,1\}//p' "$0" >&2
    exit 2
}

fail() {
    echo "$1" >&2
    exit 1
}

pack_headers() {
    mkdir -p "$1"
    for library in CLI doctest fmt nlohmann protozero stb; do
        [[ -d /usr/include/$library ]] || fail "/usr/include/$library is missing. Run scripts/setup.sh."
        cp -RL "/usr/include/$library" "$1"
    done
    echo "Take $1 to the GPU machine, and give it there as -headers."
}

# The C and C++ run-time libraries stay behind, since the driver and cuDNN need those of their own machine.
pack_build() {
    local copy=$1 program
    [[ -z $(ls -A "$copy" 2>/dev/null) || -f $copy/packed.txt ]] || fail "$copy holds other files. Name a new folder."
    rm -rf "${copy:?}/lib"
    mkdir -p "$copy/lib"
    "$build/darknet" version >"$copy/packed.txt"
    for program in "${programs[@]}"; do
        if [[ ! -f $build/$program ]]; then
            echo "warning: $build has no $program, so the steps that need it will not run" >&2
            continue
        fi
        strip --strip-debug -o "$copy/$program" "$build/$program"
        ldd "$build/$program" | sed -nE 's/.* => (\/.*) \(0x.*/\1/p' |
            sed -E '/\/lib(c|m|dl|rt|pthread|util|resolv|stdc\+\+|gcc_s)\.so/d' | xargs -rd '\n' cp -Lft "$copy/lib"
    done
    echo "Take $copy ($(du -sm "$copy" | cut -f 1) MiB) to the GPU machine with the sources, and give it there as -build."
}

make_build() {
    local options=(-DSTOKER_GPU=ON -DSTOKER_TESTS=ON -DSTOKER_ONEDNN=OFF -DSTOKER_MPI=OFF -DCMAKE_CUDA_FLAGS=-lineinfo)
    if [[ -n $pack ]]; then
        # Debian's OpenCV would bring 170 MB of other libraries with it.
        options+=(-DSTOKER_JPEG=ON -DSTOKER_OPENCV=OFF)
    elif [[ -z ${CUDAARCHS:-} ]]; then
        # Compiling for this machine's GPUs alone saves minutes.
        CUDAARCHS=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null |
            grep -E '^[0-9]+\.[0-9]$' | tr -d . | sort -un | paste -sd ';' || true)
        [[ -n $CUDAARCHS || $device == cpu ]] ||
            fail "nvidia-smi finds no GPU. If there is one, give its compute capability, as in CUDAARCHS=86."
        CUDAARCHS=${CUDAARCHS:-75}
    fi
    [[ -z ${CUDAARCHS:-} ]] || options+=("-DCMAKE_CUDA_ARCHITECTURES=$CUDAARCHS")
    [[ -z $headers ]] || options+=("-DCMAKE_INCLUDE_PATH=$headers" -DCMAKE_DISABLE_FIND_PACKAGE_fmt=ON)
    local more
    read -ra more <<<"${CMAKE_ARGS:-}"

    echo "Building in $build"
    if ! {
        cmake -S "$root" -B "$build" "${options[@]}" "${more[@]}" &&
            cmake --build "$build" --parallel "$(nproc)" --target gpu_check
    } >"$out/build.log" 2>&1; then
        tail -n 30 "$out/build.log" >&2
        fail "The build failed; see $out/build.log."
    fi
}

build="" pack="" headers="" out=$root/build/gpu-check python=python3 device=cuda minutes=10 only=()
while (($#)); do
    (($# >= 2)) || usage
    case "${1#-}" in
        pack_headers | -pack-headers)
            pack_headers "$2"
            exit
            ;;
        build | -build) build=$(realpath -e "$2") ;;
        pack | -pack) pack=$(realpath -m "$2") ;;
        headers | -headers) headers=$(realpath -e "$2") ;;
        out | -out) out=$(realpath -m "$2") ;;
        python | -python) python=$2 ;;
        minutes | -minutes) minutes=$2 ;;
        only | -only) IFS=, read -ra only <<<"$2" ;;
        device | -device) device=$2 ;;
        *) usage ;;
    esac
    shift 2
done
[[ ($device == cuda || $device == cpu) && $minutes =~ ^[1-9][0-9]*$ ]] || usage
[[ -z $build || -f $build/darknet ]] || fail "$build holds no darknet."
mkdir -p "$out"

if [[ -n $pack ]]; then
    [[ $pack != "$build" ]] || fail "-pack and -build name the same folder."
    [[ -n $build ]] || { build=$root/build-gpu-pack && make_build; }
    pack_build "$pack"
    exit
fi

# PyTorch's copy of cuDNN loads cuBLAS and NVRTC from the packages beside it. NCCL and CUPTI are there too.
packages=$("$python" -c 'import nvidia; print(list(nvidia.__path__)[0])' 2>/dev/null || true)
libraries=${LD_LIBRARY_PATH:-}
use_packages() {
    [[ -d $packages/cudnn ]] || return 0
    export CUDNN_ROOT=${CUDNN_ROOT:-$packages/cudnn} NCCL_ROOT=${NCCL_ROOT:-$packages/nccl}
    for folder in "$packages"/*/lib; do libraries=$folder${libraries:+:$libraries}; done
}

if [[ -z $build ]]; then
    build=$root/build-gpu
    use_packages
    make_build
else
    # A copy may have lost its permissions on the way.
    [[ -x $build/darknet ]] || (cd "$build" && chmod -f +x "${programs[@]}") || true
    version=$(LD_LIBRARY_PATH=$build/lib${libraries:+:$libraries} timeout 60 "$build/darknet" version 2>&1) ||
        fail "$version"$'\n'"$build/darknet does not run on this machine. Build here: leave -build out."
    # A build that finds its own cuDNN must not get the parts of another.
    [[ $version != *"cuDNN 9 cannot be loaded"* ]] || use_packages
    libraries=$build/lib${libraries:+:$libraries}
fi

# The margin is for ending the last step and writing the report.
exec "$python" "$root/scripts/gpu_check.py" "$build" "$out" --device "$device" --libraries "$libraries" \
    --seconds $((60 * minutes - 15 - SECONDS)) --only "${only[@]}"
