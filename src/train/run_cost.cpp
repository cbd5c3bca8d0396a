#include "train/run_cost.h"

#include <algorithm>

namespace stoker {
namespace {

double cost_with_frozen(const Model& model, int frozen_layers) {
    // Moving a value through memory takes about as long as this much arithmetic.
    constexpr double kFlopsOfValue = 100;
    // A frozen layer makes one of the three products, and needs no statistics.
    constexpr double kFrozenShare = 0.25;
    double cost = 0;
    for (int index = 0; index < std::ssize(model.layers); ++index) {
        const Layer& layer = model.layers[index];
        const double own =
            layer.kind->flops({model, index}) + kFlopsOfValue * static_cast<double>(layer.shape.count());
        cost += index < frozen_layers ? kFrozenShare * own : own;
    }
    return cost;
}

double frozen_cost(const Model& model) {
    const FineTuneSettings& keys = model.net.fine_tune;
    return cost_with_frozen(model, std::max(keys.backbone, keys.frozen_layers)) /
           cost_with_frozen(model, keys.frozen_layers);
}

}  // namespace

RunCost::RunCost(const Model& model, const RunSchedule& schedule)
    : schedule_(schedule),
      sizes_{{model.net.width, model.net.height}, model.net.augment},
      frozen_start_(model.net.fine_tune.frozen_start),
      frozen_(frozen_cost(model)) {
    sizes_.augment.random = 0;  // its sizes even out
}

double RunCost::between(int from, int to, int length) const {
    if (to <= from) return 0;
    if (frozen_start_ == 0 && sizes_.augment.size_start == 1) return to - from;
    SizeSchedule sizes = sizes_;
    sizes.max_batches = length;
    const double thaw = frozen_start_ == 0         ? 0
                        : schedule_.thawed_at >= 0 ? schedule_.thawed_at
                                                   : double{frozen_start_} * length;
    const int64_t count = to - from, samples = std::min<int64_t>(count, 256);
    double pixels = 0;
    for (int64_t i = 0; i < samples; ++i) {
        const int64_t finished = from + count * (2 * i + 1) / (2 * samples);
        const Size size = sizes.at(finished);
        pixels += (static_cast<double>(finished) < thaw ? frozen_ : 1) * size.width * size.height;
    }
    return pixels / sizes.base.width / sizes.base.height * static_cast<double>(count) /
           static_cast<double>(samples);
}

}  // namespace stoker
