#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "project/template.h"
#include "stoker/import/imported_network.h"
#include "stoker/project/labelled_image.h"
#include "stoker/project/project.h"

namespace stoker {

/// A network, and the weights that its training starts from.
struct Basis {
    Template model;
    std::string description = "random weights";
    int backbone = 0;        ///< The pretrained layers that come before any neck; 0 from scratch.
    bool has_heads = false;  ///< They are pretrained too, for the template's anchors.
    std::string weights;     ///< The bytes of a .weights file, unless there is an `imported` detector.
    std::optional<ImportedNetwork> imported;
    std::vector<std::string> class_names;  ///< The weights' own, if training could not guess them.
    bool stands_in = false;                ///< For a model whose backbone could not be had.
};

/// Whether -pretrained names weights, which then decide the network.
bool names_weights(const ProjectOptions& options);

/// The weights that -pretrained names, in their own network or under a neck.
Basis load_named_basis(const ProjectOptions& options, std::span<const LabelledImage> training, int classes);

/// The model on the backbone that its cfg names, unless there is none or -pretrained says `none`.
Basis load_own_basis(Template model, const ProjectOptions& options);

/// The same for the `chosen` one of the models. If its backbone cannot be had, as without a network, it takes
/// another whose backbone can, and warns.
Basis load_any_basis(std::span<const Template> models, size_t chosen, const ProjectOptions& options);

/// The .weights file to start from; empty for none. An imported detector's batch norm is first measured on
/// the training images, which `options.stop` ends with ImportStopped.
std::string start_weights(Basis& basis, Size input, std::span<const LabelledImage> training,
                          const ProjectOptions& options);

}  // namespace stoker
