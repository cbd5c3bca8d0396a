#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "import/timm/catalog.h"
#include "stoker/base/files.h"

namespace stoker::timm {

/// For config.json and README.md. The descriptions of 21,000 classes fit.
constexpr uint64_t kLargestCardFile = 8'000'000;

/// What the tensors do not say. The defaults are timm's.
struct ModelCard {
    Family family = Family::resnet;
    std::vector<float> mean = {0.485F, 0.456F, 0.406F}, deviation = {0.229F, 0.224F, 0.225F};
    int height = 224, width = 224;
    std::string licence;
};

/// Reads timm's config.json. Throws an Error, which starts with `name`, if Stoker cannot import the model.
ModelCard read_config(const Path& config, const std::string& name);

/// From the front matter of a README.md. Empty if it names none, or there is no such file.
std::string read_licence(const Path& readme);

}  // namespace stoker::timm
