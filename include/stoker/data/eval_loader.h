#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "stoker/base/buffer.h"
#include "stoker/data/dataset.h"
#include "stoker/data/image_cache.h"
#include "stoker/data/network_input.h"

namespace stoker {

struct EvalBatch {
    size_t first = 0;  ///< The data set's index of the first image.
    int images = 0;    ///< Only the last batch can be short.
    /// [batch_images][height][width][channels], always whole: what no image fills is 0.5.
    const float* input = nullptr;
    /// One for each image. Empty for one that cannot be decoded, which has been named in a warning.
    std::span<const std::optional<Placement>> placements;
    const uint8_t* bytes = nullptr;  ///< In place of `input`, with EvalDelivery::as_bytes.
};

/// How the consumer wants its batches.
struct EvalDelivery {
    bool as_bytes = false;  ///< Rounded to 8 bits.
    int held_batches = 1;   ///< A batch is valid until so many more have been asked for.
    std::function<Buffer(size_t)> allocate = allocate_host_buffer;
};

/// One pass over a data set in its order, prepared ahead on threads.
class EvalLoader {
public:
    /// `threads` 0 is automatic. The data set and the cache must outlive the loader. It walks only the
    /// images from `begin`, which starts a batch, to before `end`.
    EvalLoader(const Dataset& dataset, ImageCache& cache, const InputFormat& format, int batch_images,
               int threads = 0, size_t begin = 0, size_t end = SIZE_MAX, const EvalDelivery& delivery = {});
    ~EvalLoader();

    /// Nothing after the last batch.
    std::optional<EvalBatch> next();

private:
    class State;
    std::unique_ptr<State> state_;
};

/// Loads one file just as a pass would with a default cache. It warns if part of the picture is lost.
DecodedImage load_for_network(const Path& file, const InputFormat& format);
/// The same, and writes its input.
Placement load_network_input(const Path& file, const InputFormat& format, float* input);

}  // namespace stoker
