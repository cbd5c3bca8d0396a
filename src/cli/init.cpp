#include <cmath>

#include "cli/loader_flags.h"
#include "cli/verbs.h"
#include "stoker/base/console.h"
#include "stoker/base/process.h"
#include "stoker/base/text.h"
#include "stoker/config/shipped.h"
#include "stoker/project/project.h"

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

Size parse_size(std::string_view text) {
    const size_t cross = text.find_first_of("xX");
    if (cross == std::string_view::npos) return {parse_side(text), parse_side(text)};
    return {parse_side(text.substr(0, cross)), parse_side(text.substr(cross + 1))};
}

void print_project(const Project& project, const Path& folder) {
    print_line("{} images for training and {} for validation{}.\n", project.training_images,
               project.validation_images, project.kept_split ? ", as the data set has them" : "");
    print_line("  {:>5}  {:>14}  {:>16}  name", "class", "training boxes", "validation boxes");
    for (size_t id = 0; id < project.classes.size(); ++id) {
        const ClassSummary& summary = project.classes[id];
        print_line("  {:5}  {:14}  {:16}  {}", id, summary.training_boxes, summary.validation_boxes,
                   summary.name);
    }
    const Recipe& recipe = project.recipe;
    print_line("\n{}: {} x {} pixels, {} iterations of {} images ({:.0f} epochs).", project.cfg_file,
               recipe.size.width, recipe.size.height, recipe.iterations, recipe.batch,
               1.0 * recipe.iterations * recipe.batch / project.training_images);
    print_line("Anchors: {} (mean IoU {:.1f}%).\n\nNext:\n", recipe.anchors, 100 * recipe.anchor_iou);
    if (!folder.empty()) print_line("  {}", command_to_enter(folder));
    print_line("  darknet detector train {} {}{}", shell_word(project.data_file),
               shell_word(project.cfg_file), project.validation_images > 0 ? " -map" : "");
}

}  // namespace

int run_init(Command& command) {
    ProjectOptions options;
    std::string size, models, recipe = "modern";
    float valid_share = 0;
    std::optional<uint64_t> seed;
    for (const std::string& model : shipped_models()) models += model + ", ";
    command.argument("FOLDER", options.source, "Labelled images, in any layout that training reads");
    command.option("model", options.model, "NAME|CFG", fmt::format("The network: {}or a cfg file", models));
    command.choice("recipe", recipe, {"modern", "darknet"},
                   "How to train: in fewer steps, or as Darknet does");
    command.option("size", size, "N|WxH", "The input size; 416, 256 for nano, or a cfg file's own");
    command.option("batch", options.batch, {2, 1 << 16}, "Images in one iteration; by the size of the set");
    command.option("iterations", options.iterations, {1, 1'000'000'000},
                   "max_batches; by the size of the set");
    command.option("valid", valid_share, {0, 0.9F},
                   "Split anew, with this share for validation; 0 keeps the set's split, or takes 0.2");
    command.option("names", options.names, "A file of class names, one a line; the set's own");
    command.option("name", options.name, "TEXT", "What the project's files are called; after the folder");
    command.option("out", options.folder, "Where they go; the working directory");
    command.option("seed", seed, "For the split and the anchors; 0");
    add_skip_unlabelled(command, options.skip_unlabelled);
    command.parse();
    if (!size.empty()) options.size = parse_size(size);
    if (valid_share > 0) options.valid_share = valid_share;
    options.modern = recipe == "modern";
    options.seed = seed.value_or(0);

    print_project(make_project(options), options.folder);
    return kDone;
}

}  // namespace stoker
