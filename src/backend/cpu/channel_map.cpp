#include "backend/cpu/channel_map.h"

#include <memory>

namespace stoker {

float* AlignedFloats::room_for(size_t count) {
    storage_.resize(std::max(storage_.size(), count + 16));
    void* start = storage_.data();
    size_t space = storage_.size() * sizeof(float);
    return static_cast<float*>(std::align(64, count * sizeof(float), start, space));
}

const ChannelMap& ChannelMapper::prepare(const Normalization& n, int channels) {
    int repeats = 1;
    while (channels * repeats < 128 || (channels * repeats % 16 != 0 && channels * repeats < 512))
        repeats *= 2;

    const bool batch_norm = n.mean != nullptr;
    const float* mean =
        mean_.tabulate(channels, repeats, [&](size_t c) { return batch_norm ? n.mean[c] : 0; });
    const float* gain = gain_.tabulate(channels, repeats, [&](size_t c) {
        return batch_norm ? n.scale[c] * inverse_deviation(n.variance[c]) : 1;
    });
    const float* offset = offset_.tabulate(
        channels, repeats, [&](size_t c) { return (n.bias != nullptr ? n.bias[c] : 0) - gain[c] * mean[c]; });
    return map_ = {gain, offset, mean, repeats, n.activation};
}

}  // namespace stoker
