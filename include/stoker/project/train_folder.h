#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/eval/coco.h"
#include "stoker/project/project.h"
#include "stoker/train/trainer.h"

namespace stoker {

/// What train_folder() leaves. A run that was interrupted has no report, ONNX file or figures.
struct TrainedProject {
    bool interrupted = false;
    Path folder, data, cfg, names;
    Path weights;  ///< The best, or an interrupted run's last. Empty if it kept no step.
    Path onnx, report;
    std::vector<std::string> class_names;
    /// Of `weights` on the validation images.
    std::optional<MapResult> map;
    std::optional<CocoResult> coco;
};

/// From labelled images to a detector. It makes a project of `project.source`, chooses all that `project`
/// leaves open to suit the data, the device and `training.seconds`, trains, measures and exports. The same
/// call again goes on with a run that was interrupted.
///
/// `project.folder` is the project's own folder; if it is empty, one is made under runs/ in the working
/// directory. The paths of `training`, and its `map`, `resume` and `clear`, are set here.
TrainedProject train_folder(const Machines& machines, const ProjectOptions& project, TrainOptions training);

/// The seconds of numbers with their units, as in 90s or 1h30m. Nothing for any other text, such as a bare
/// number, which could mean hours or seconds.
std::optional<double> parse_duration(std::string_view text);

}  // namespace stoker
