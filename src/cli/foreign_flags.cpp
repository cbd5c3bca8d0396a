#include "cli/foreign_flags.h"

#include <utility>

namespace stoker {
namespace {

using enum ForeignFlag::Scope;
constexpr bool kValue = true, kSwitch = false, kRefused = true;

constexpr ForeignFlag kFlags[] = {
    // Either program takes these with any command.
    {"colour", kSwitch, all_verbs, "Output has no colour."},
    {"cuda_debug_sync", kSwitch, all_verbs,
     "To wait for each kernel, give -no_cuda_graph and set CUDA_LAUNCH_BLOCKING=1."},
    {"gpus", kValue, all_verbs},
    {"i", kValue, all_verbs},
    {"nogpu", kSwitch, all_verbs},
    {"save_weights", kValue, all_verbs},
    {"skip_classes", kValue, all_verbs},

    // The fork's export to ONNX.
    {"boxes", kSwitch, export_verb, "The file always gives boxes."},
    {"dontfuse", kSwitch, export_verb, "Batch norm is always folded in, which changes no result."},
    {"fp32", kSwitch, export_verb, "The file is in fp32 unless -fp16 or -int8 is given."},
    {"fuse", kSwitch, export_verb, "Batch norm is always folded in."},
    {"noboxes", kSwitch, export_verb, "the file always gives boxes and scores, not the heads' raw values.",
     kRefused},

    // Those of `detector` and `detect`.
    {"avgframes", kValue, darknet_verbs, "It changes no detection in Darknet either."},
    {"benchmark"},
    {"benchmark_layers", kSwitch, darknet_verbs, "`detector bench -profile` times each layer."},
    {"boxes"},
    {"c", kValue},
    {"chart", kValue},
    {"clear"},
    {"dontdraw_bbox"},
    {"dontfuse"},
    {"ext_output"},
    {"fp16", kSwitch, darknet_verbs, "-precision chooses the type to compute in."},
    {"fp32", kSwitch, darknet_verbs, "-precision chooses the type to compute in."},
    {"fuse"},
    {"heatmaps", kSwitch, darknet_verbs, "No heatmaps are drawn."},
    {"height", kValue},
    {"hier", kValue},
    {"http_post_host", kValue, darknet_verbs, "Nothing is sent. Let your program read -json_port."},
    {"iou_thresh", kValue},
    {"json_file_output", kValue},
    {"json_port", kValue},
    {"letter_box"},
    {"map"},
    {"mAP_epochs", kValue},
    {"mjpeg_port", kValue},
    {"nms", kValue},
    {"noboxes"},
    {"num_of_clusters", kValue},
    {"out", kValue},
    {"out_filename", kValue},
    {"points", kValue},
    {"prefix", kValue},
    {"random"},
    {"s", kValue},
    {"save_labels"},
    {"show"},
    {"show_imgs"},
    {"thresh", kValue},
    {"time_limit_sec", kValue},
    {"width", kValue},
};

constexpr std::pair<std::string_view, std::string_view> kSpellings[] = {
    {"camera", "c"},         {"color", "colour"},    {"h", "help"},
    {"heatmap", "heatmaps"}, {"nmsthresh", "nms"},   {"nocolor", "nocolour"},
    {"nofuse", "dontfuse"},  {"noshow", "dontshow"}, {"showdetails", "verbose"},
    {"threshold", "thresh"}, {"trace", "verbose"}};

}  // namespace

std::span<const ForeignFlag> foreign_flags() {
    return kFlags;
}

std::string_view usual_flag_name(std::string_view name) {
    for (const auto& [spelling, usual] : kSpellings) {
        if (name == spelling) return usual;
    }
    return name;
}

}  // namespace stoker
