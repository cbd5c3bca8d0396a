#!/usr/bin/env bash
# Runs libFuzzer, with ASan and UBSan, on each parser for a fixed amount of CPU time.
#
#   scripts/fuzz.sh [TARGET...]    cfg data weights yaml labels disk_cache json xml labelme cvat csv state
#                                  safetensors onnx (default: all)
#
# FUZZ_SECONDS (300) is the time for each, CXX the clang to use, BUILD (build/fuzz) the folder and JOBS (2) the
# compilers at once. The corpora stay in that folder for the next run, and so does any input that fails.
set -euo pipefail
cd "$(dirname "$0")/.."

build=${BUILD:-build/fuzz}
seconds=${FUZZ_SECONDS:-300}
[ $# -gt 0 ] || set -- cfg data weights yaml labels disk_cache json xml labelme cvat csv state safetensors onnx

cmake -S . -B "$build" -DCMAKE_CXX_COMPILER="${CXX:-clang++}" -DCMAKE_BUILD_TYPE=Fuzz \
    -DCMAKE_CXX_FLAGS="-O1 -gline-tables-only -fsanitize=fuzzer-no-link -D_GLIBCXX_ASSERTIONS" \
    -DSTOKER_SANITIZE=address,undefined,float-cast-overflow -DSTOKER_TESTS=ON -DSTOKER_FUZZ=ON \
    -DSTOKER_{GPU,MPI,OPENCV,ONEDNN,OPENMP,AVX}=OFF >/dev/null

# Runs one target until it has had its time. libFuzzer counts wall time, which a busy machine does not give.
fuzz() {
    local target=$1 program=$2 corpus=$build/corpus/$1 log=$build/$1.log
    local used=0 runs=0 round TIMEFORMAT='%0U + %0S'
    mkdir -p "$corpus"
    while [ "$used" -lt "$seconds" ]; do
        if ! round=$({ time STOKER_FUZZ_TARGET=$target STOKER_FUZZ_CORPUS=$corpus "$program" "$corpus" \
            -max_total_time=$((seconds - used + 1)) -max_len=4096 -timeout=60 -rss_limit_mb=2048 \
            -print_final_stats=1 -artifact_prefix="$build/$target-" >"$log" 2>&1; } 2>&1); then
            tail -n 60 "$log"
            echo "$target: a finding, after $used s; see $log"
            return 1
        fi
        used=$((used + round))
        runs=$((runs + $(awk '/^stat::number_of_executed_units/ { print $2 }' "$log")))
    done
    echo "$target: no finding in $runs runs and $used s of CPU time"
}

status=0
for target in "$@"; do
    case $target in
        cfg | data | weights | yaml) group=settings ;;
        labels | disk_cache | json | xml | labelme | cvat | csv) group=data ;;
        state) group=state ;;
        safetensors | onnx) group=import ;;
        *) echo "$target is no target" >&2 && exit 2 ;;
    esac
    cmake --build "$build" -j "${JOBS:-2}" --target "fuzz_$group" >"$build/build.log" 2>&1 ||
        { cat "$build/build.log" && exit 1; }
    fuzz "$target" "$build/fuzz_$group" || status=1
done
exit $status
