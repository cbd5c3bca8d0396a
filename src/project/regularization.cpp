#include "project/regularization.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <string>

namespace stoker {
namespace {

constexpr size_t kNet = 0;
constexpr std::string_view kMark = "Against overfitting in a long run. Otherwise: ", kUnset = "no such key";

struct Key {
    std::string_view name, value;
    bool yields = false;  ///< To a value that the cfg has.
};

// Samples stay hard to the end of the run.
constexpr Key kAugmentation[] = {{"mosaic_share", "0.5"}, {"mosaic_off", "0"},    {"mixup", "1", true},
                                 {"scale_jitter", "0.6"}, {"rotate", "10", true}, {"hue", "0.05"}};

// At the full rate, the decay alone would shrink a kernel by a factor of e in kDecayEpochs.
constexpr std::string_view kDecay = "adamw_decay";
constexpr double kDecayEpochs = 15, kLeastDecay = 0.05, kMostDecay = 1;

void replace(CfgEditor& cfg, const Key& key) {
    const std::optional<std::string> old = cfg.value(kNet, key.name);
    if (old == key.value || (old && key.yields)) return;
    cfg.set(kNet, key.name, key.value, fmt::format("{}{}", kMark, old.value_or(std::string(kUnset))));
}

bool restore(CfgEditor& cfg, std::string_view key) {
    const std::string comment = cfg.comment(kNet, key);
    if (!comment.starts_with(kMark)) return false;
    const std::string old = comment.substr(kMark.size());
    cfg.remove(kNet, key);
    if (old != kUnset) cfg.set(kNet, key, old);
    return true;
}

}  // namespace

void add_regularization(CfgEditor& cfg, double learning_rate, double epoch_iterations) {
    for (const Key& key : kAugmentation) replace(cfg, key);
    const double decay = 1 / (learning_rate * epoch_iterations * kDecayEpochs);
    replace(cfg, {kDecay, fmt::format("{:.2f}", std::clamp(decay, kLeastDecay, kMostDecay))});
}

bool remove_regularization(CfgEditor& cfg) {
    bool found = restore(cfg, kDecay);
    for (const Key& key : kAugmentation) {
        if (cfg.value(kNet, key.name) == key.value && restore(cfg, key.name)) found = true;
    }
    return found;
}

}  // namespace stoker
