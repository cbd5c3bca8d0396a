#include "cli/loader_flags.h"
#include "cli/project_flags.h"
#include "cli/verbs.h"
#include "stoker/base/console.h"
#include "stoker/base/process.h"
#include "stoker/project/project.h"

namespace stoker {
namespace {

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
               recipe.size.width, recipe.size.height, recipe.iterations, recipe.batch, recipe.epochs);
    if (!recipe.anchors.empty())
        print_line("Anchors: {} (mean IoU {:.1f}%).", recipe.anchors, 100 * recipe.anchor_iou);
    print_line("\nNext:\n");
    if (!folder.empty()) print_line("  {}", command_to_enter(folder));
    print_line("  darknet detector train {} {}{}{}", shell_word(project.data_file),
               shell_word(project.cfg_file),
               project.weights_file.empty() ? "" : ' ' + shell_word(project.weights_file),
               project.validation_images > 0 ? " -map" : "");
}

}  // namespace

int run_init(Command& command) {
    Path source;
    std::string recipe = "modern";
    std::optional<uint64_t> seed;
    bool skip_unlabelled = false;
    command.argument("FOLDER", source, "Labelled images, in any layout that training reads");
    const ProjectFlags flags(command, ProjectFlags::Verb::init);
    command.choice("recipe", recipe, {"modern", "darknet"},
                   "How to train: in fewer steps, or as Darknet does");
    command.option("seed", seed, "For the split and the anchors; 0");
    add_skip_unlabelled(command, skip_unlabelled);
    command.parse();
    ProjectOptions options = flags.options();
    options.source = source;
    options.modern = recipe == "modern";
    options.seed = seed.value_or(0);
    options.skip_unlabelled = skip_unlabelled;

    const Project project = make_project(options);
    print_project(project, options.folder);
    if (project.weights_file.empty() && options.pretrained.empty()) {
        print_note(
            "\nThat trains from random weights. A pretrained start learns more in less time: run `darknet "
            "detector train {}`, or give `init` -model stoker-n.",
            shell_word(to_text(source)));
    }
    return kDone;
}

}  // namespace stoker
