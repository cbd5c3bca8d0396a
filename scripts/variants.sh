#!/usr/bin/env bash
# Builds and tests Stoker on Linux in other ways than `make test` does, each in build-VARIANT.
#
#   scripts/variants.sh [VARIANT...]    (default: all)
#
#   bare      no optional library
#   newest    oneDNN 3 and OpenCV 5
#   clang     clang, with the recent releases of the small libraries that vcpkg gives to Windows
#
# The last two take those libraries from conda-forge, with micromamba. CLANG names the compiler, JOBS is the number
# of compilers at once, and CTEST_ARGS goes to ctest.
set -euo pipefail
cd "$(dirname "$0")/.."

jobs=${JOBS:-$(nproc)}
read -ra ctest_args <<<"${CTEST_ARGS:-}"
(($#)) || set -- bare newest clang

# check PRESET CMAKE_ARGS...
check() {
    cmake --preset "$@"
    cmake --build --preset "$1" --parallel "$jobs"
    "build-$1/darknet" version
    ctest --preset "$1" --parallel "$jobs" "${ctest_args[@]}"
}

# check_with PRESET 'PACKAGES' CMAKE_ARGS...
check_with() {
    local preset=$1 prefix=$PWD/build-$1/libraries packages
    read -ra packages <<<"$2"
    shift 2
    if [[ ! -e $prefix/complete ]]; then
        command -v micromamba >/dev/null || { echo "$preset needs micromamba, which was not found." >&2 && exit 1; }
        micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "${packages[@]}"
        touch "$prefix/complete"
    fi
    # They need the newer C++ library that comes with them, which the linker does not see.
    # And CMake leaves a folder inside the project off the path of what it installs.
    check "$preset" -DCMAKE_PREFIX_PATH="$prefix" -DCMAKE_EXE_LINKER_FLAGS=-Wl,--allow-shlib-undefined \
        -DCMAKE_INSTALL_RPATH="$prefix/lib" "$@"
}

for variant in "$@"; do
    printf '\n==== %s ====\n' "$variant"
    case $variant in
        bare) check bare ;;
        newest) check_with newest 'onednn=3 libopencv=5' ;;
        clang)
            # The last two settings hide the system's compiled cpp-httplib.
            check_with clang 'cli11 cpp-httplib doctest fmt>=12.2 libjpeg-turbo nlohmann_json pugixml rapidjson yaml-cpp' \
                -DCMAKE_CXX_COMPILER="${CLANG:-$(command -v clang++-22 || echo clang++)}" \
                -DCMAKE_DISABLE_FIND_PACKAGE_PkgConfig=ON -DHTTPLIB_LIBRARY=OFF
            ;;
        *) echo "$variant is no variant. Choose from bare, newest and clang." >&2 && exit 2 ;;
    esac
done
echo "Passed: $*"
