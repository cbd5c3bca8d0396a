#pragma once

#include "stoker/check/check.h"

namespace stoker {

struct ImageFacts {
    bool usable = false;
    Size size;             ///< 0 x 0 if it is not known.
    uint64_t content = 0;  ///< A hash of the file, if that was read whole.
};

std::vector<ImageFacts> check_images(const Dataset& set, bool decode, FaultLog& faults);
void find_shared_images(const Dataset& train, std::span<const ImageFacts> train_facts, const Dataset& valid,
                        std::span<const ImageFacts> valid_facts, FaultLog& faults);

/// Whether the network can learn these boxes: their sizes, their number and the anchors.
void check_fit(const Model& model, const Dataset& train, std::span<const ImageFacts> facts, FaultLog& faults,
               Diagnostics& diagnostics);

template <typename... Args>
void warn_of(const char* kind, const Location& where, Diagnostics& diagnostics,
             fmt::format_string<Args...> format, Args&&... args) {
    diagnostics.add(
        {.where = where, .message = fmt::format(format, std::forward<Args>(args)...), .kind = kind});
}

}  // namespace stoker
