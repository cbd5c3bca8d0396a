#pragma once

#include "model/layer_tools.h"

// The keys that heads of different kinds have in common. Each head overwrites those of the whole model, so
// the last one's stand.

namespace stoker {

constexpr Range<float> kNotNegative{0, INFINITY};

int read_classes(SectionReader& section, Model& model, int fallback);
/// `counters_per_class`; empty without it.
std::vector<int> read_class_counters(SectionReader& section, int classes);
/// Those of the augmentation.
void read_network_keys(SectionReader& section, Model& model);
void read_nms_and_map(SectionReader& section, Model& model);

}  // namespace stoker
