#pragma once

#include "project/template.h"
#include "stoker/import/imported_network.h"

// A template may be a backbone, a comment line `# neck`, and the layers that make a detector of it.

namespace stoker {

/// The number of layers before that line; 0 without one.
int backbone_layers(const Template& source);

/// Whether the template's backbone is the first layers of `backbone`.
bool has_backbone(const Template& source, const Model& backbone);

/// The template with another backbone, whose stages take the place of those with the same strides.
Template with_backbone(const Template& source, const ImportedNetwork& backbone);

/// The layers that the comments of an imported cfg name, or else the last of each stride.
std::vector<StageEnd> find_stage_ends(const Model& backbone, std::string_view cfg);

}  // namespace stoker
