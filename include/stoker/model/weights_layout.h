#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "stoker/model/model.h"

// The bytes of a .weights file, for code that does more than read and write one.

namespace stoker {

struct WeightsHeader {
    uint64_t seen = 0;
    int64_t bytes = 0;  ///< Its own, which depend on the version.
};

WeightsHeader read_weights_header(const Path& path);

/// A layer's arrays in the file's order, which has the kernel last. None if it shares another's.
std::vector<ParameterArray> stored_arrays(const Layer& layer);

/// The file that write_weights() would write for the first `layers`, with no image seen.
std::string format_weights(const Model& model, const Parameters& parameters, int layers);

}  // namespace stoker
