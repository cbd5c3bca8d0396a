#pragma once

#include <string>
#include <vector>

#include "stoker/eval/detections.h"

namespace stoker::test {

/// What Darknet found in each image of the COCO sample, with a score above `threshold`.
std::vector<Detections> golden_detections(float threshold);
std::vector<std::string> coco_names();
/// The entries of the sample's list.
std::vector<std::string> coco_files();
std::string golden_text(std::string_view name);

}  // namespace stoker::test
