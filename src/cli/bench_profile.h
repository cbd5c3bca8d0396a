#pragma once

#include <string>

#include "stoker/engine/profile.h"
#include "stoker/model/model.h"

namespace stoker {

/// What `detector bench -profile` measured.
struct BenchProfile {
    struct Row {
        StepPart part;
        std::string layer;  ///< Its kind and shape.
        Cost cost;
    };

    Peaks peaks;
    std::vector<Row> rows;  ///< By layer.
};

BenchProfile measure_profile(Backend& backend, const Model& model, DataType type, double seconds);

std::string format_profile_text(const BenchProfile& profile);
/// One object.
std::string format_profile_json(const BenchProfile& profile);

}  // namespace stoker
