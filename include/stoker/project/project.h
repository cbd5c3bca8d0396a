#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "stoker/base/diagnostics.h"
#include "stoker/base/files.h"
#include "stoker/base/stop_token.h"
#include "stoker/image/image.h"

namespace stoker {

/// Whatever is left empty is worked out.
struct ProjectOptions {
    Path source;  ///< Anything that read_data_file() takes. Nothing is written there.
    Path folder;  ///< For the project's files. Empty for the working directory.
    std::string name;
    Path names;
    std::string model;  ///< One of shipped_models(), or a cfg's path.
    /// A hub's name; a .safetensors, .onnx or .weights file; or "none". Empty for the model's own start.
    std::string pretrained;
    std::optional<bool> tile;  ///< Without it, the objects' size decides.
    std::optional<Size> size;
    std::optional<int> batch, iterations;
    std::optional<float> valid_share;  ///< Splits anew, even if the source has a split.
    uint64_t seed = 0;
    bool modern = false;  ///< Otherwise Darknet's recipe.
    bool skip_unlabelled = false;
    int threads = 0;  ///< For the work on the CPU before and after training; 0 is every usable core.
    StopToken stop;   ///< Ends a download or a measurement, with ImportStopped.
};

/// What the cfg was given.
struct Recipe {
    Size size;
    int batch = 0, iterations = 0;
    double epochs = 0;
    double tile_scale = 0;  ///< 0 without tiles.
    std::string anchors;    ///< Empty if it has none, or has kept those of pretrained heads.
    double anchor_iou = 0;
};

struct ClassSummary {
    std::string name;
    size_t training_boxes = 0, validation_boxes = 0;
};

struct Project {
    std::string data_file, cfg_file;  ///< Within the folder.
    std::string weights_file;         ///< There too: what training starts from. Empty for random weights.
    size_t training_images = 0, validation_images = 0;
    bool kept_split = false;
    std::vector<ClassSummary> classes;
    Recipe recipe;
    Topics warned_of;
};

/// Writes the lists, .names, .data, cfg and any pretrained weights that training needs. A file that is there
/// with the same content stays; one with another content is an Error, before anything is written. The project
/// is then read back and checked, and removed again if it is not the data set's faithful copy.
Project make_project(const ProjectOptions& options);

}  // namespace stoker
