#!/usr/bin/env bash
# The work of `make example`, in BUILD/example: draws a data set, trains on it, and judges the result.
set -euo pipefail
cd "$(dirname "$0")/.."

root=$PWD
build=$(cd "${1:-build}" && pwd)
folder=$build/example
cfg=$root/cfg/example.cfg
weights=backup/example_final.weights
wanted_map=0.8

darknet() {
    printf '\n$ darknet %s\n' "$*"
    "$root/darknet" "$@"
}

rm -rf "$folder"
"$build/draw_shapes" "$folder"
cd "$folder"
echo "Working in $folder"

# Shows every 50th iteration. The loop is bash's own because some awks hold back their input.
darknet detector train shapes.data "$cfg" -seed 1 2>&1 | tee train.log | while IFS= read -r line; do
    if [[ $line =~ ^\ ([0-9]+):\  ]] && ((BASH_REMATCH[1] % 50 != 0)); then continue; fi
    case $line in
        "" | "Loaded: "* | "Saving weights to "*_last.weights) ;;
        *) echo "$line" ;;
    esac
done
darknet detector test shapes.data "$cfg" "$weights" valid/000.jpg -dont_show
darknet detector map shapes.data "$cfg" "$weights" | tee map.log

map=$(sed -n 's/.*mean average precision .* = \([0-9.]*\),.*/\1/p' map.log)
if ! LC_ALL=C awk -v map="$map" -v wanted="$wanted_map" 'BEGIN { exit !(map + 0 > wanted + 0) }'; then
    echo "The example failed: its mAP is ${map:-unknown}, and should be above $wanted_map." >&2
    exit 1
fi
printf '\nThe mAP is %s, on pictures that the network has not seen.\n' "$map"
echo "A picture of its detections is in $folder/predictions.jpg"
