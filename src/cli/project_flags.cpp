#include "cli/project_flags.h"

#include <cmath>

#include "stoker/base/console.h"
#include "stoker/base/text.h"
#include "stoker/config/shipped.h"

namespace stoker {
namespace {

int parse_side(std::string_view text) {
    constexpr int kStep = 32, kLargest = 16384;
    const double side = parse_number(text).value_or(0);
    if (side < kStep || side > kLargest || std::fmod(side, kStep) != 0) {
        throw UsageError(
            fmt::format("-size takes multiples of {} up to {}, as in 416 or 640x480, and not '{}'", kStep,
                        kLargest, text));
    }
    return static_cast<int>(side);
}

}  // namespace

Size parse_size_flag(std::string_view text) {
    const size_t cross = text.find_first_of("xX");
    if (cross == std::string_view::npos) return {parse_side(text), parse_side(text)};
    return {parse_side(text.substr(0, cross)), parse_side(text.substr(cross + 1))};
}

ProjectFlags::ProjectFlags(Command& command, Verb verb) : command_(command) {
    const auto help = [&](std::string_view meaning, const char* in_init, const char* in_train = nullptr) {
        return verb == Verb::init
                   ? fmt::format("{}; {}", meaning, in_init)
                   : fmt::format("{}; {} (without CFG)", meaning, in_train != nullptr ? in_train : in_init);
    };
    std::string models;
    for (const std::string& model : shipped_models()) models += model + ", ";
    command.option("model", options_.model, "NAME|CFG",
                   help(fmt::format("The network: {}or a cfg file", models), "yolov4-tiny", "by the time"));
    command.option(
        "pretrained", options_.pretrained, "NAME|FILE|none",
        help("The start: a timm model's name, or a .safetensors, .onnx or .weights file", "the model's own"));
    command.option("size", size_, "N|WxH",
                   help("The input size", "416, or the model's own", "by the time and the objects"));
    command.option("batch", options_.batch, {2, 1 << 16},
                   help("Images in one iteration", "by the size of the set", "by the length"));
    command.option("iterations", options_.iterations, {1, 1'000'000'000},
                   help("max_batches", "by the size of the set", "by the set and the device"));
    command.flag("tile", tile_, help("Train and detect in tiles", "if objects are tiny"));
    command.flag("no_tile", no_tile_, "Never choose tiles");
    command.option(
        "valid", valid_share_, {0, 0.9F},
        help("Split anew, with this share for validation", "0 keeps the set's split, or takes 0.2"));
    command.option("names", options_.names, help("A file of class names, one a line", "the set's own"));
    command.option("name", options_.name, "TEXT",
                   help("What the project's files are called", "after the folder"));
    command.option("out", options_.folder, help("Where they go", "the working directory", "runs/NAME"));
}

ProjectOptions ProjectFlags::options() const {
    if (tile_ && no_tile_) throw UsageError("-tile contradicts -no_tile");
    ProjectOptions options = options_;
    if (!size_.empty()) options.size = parse_size_flag(size_);
    if (valid_share_ > 0) options.valid_share = valid_share_;
    if (tile_ || no_tile_) options.tile = tile_;
    return options;
}

void ProjectFlags::refuse() const {
    // Darknet lets this one go with any verb.
    if (command_.given("out")) print_warning("-out has no effect on `detector train`");
    for (const char* flag : {"model", "pretrained", "size", "batch", "iterations", "tile", "no_tile", "valid",
                             "names", "name"}) {
        if (!command_.given(flag)) continue;
        throw UsageError(fmt::format(
            "-{} is for training without a CFG. With one, the cfg, the .data file and WEIGHTS decide; "
            "`detector init` takes the flag and writes them.",
            flag));
    }
}

}  // namespace stoker
