#include "model/training_keys.h"

#include <algorithm>
#include <string>
#include <string_view>

#include "stoker/base/text.h"

namespace stoker {
namespace {

/// Of [net], only these shape a detection, and `time_steps` would make the network recurrent. What looks like
/// one of them stays too, to be named as misspelt.
bool matters_to_inference(std::string_view key) {
    const std::string keys[] = {"width", "height",     "channels", "letter_box",
                                "tile",  "tile_scale", "thresh",   "time_steps"};
    return nearest_word(key, keys).has_value();
}

constexpr std::string_view kLayerKeysOfTraining[] = {
    // Of any layer.
    "learning_rate", "stopbackward", "onlyforward", "dont_update", "burnin_update", "train_only_bn", "clip",
    // Of convolutions and dropout.
    "dontload", "dontloadscales", "assisted_excitation", "grad_centr", "probability", "dropblock",
    // Of heads: augmentation, then the loss.
    "jitter", "resize", "random", "max", "loss", "iou_loss", "iou_thresh_kind", "ignore_thresh",
    "truth_thresh", "iou_thresh", "iou_normalizer", "obj_normalizer", "cls_normalizer", "delta_normalizer",
    "uc_normalizer", "max_delta", "label_smooth_eps", "objectness_smooth", "focal_loss", "counters_per_class",
    "show_details", "thresh", "bias_match", "rescore", "coord_scale", "object_scale", "noobject_scale",
    "class_scale", "dfl_normalizer", "topk"};

}  // namespace

void drop_needless_keys(std::vector<Section>& sections, CfgUse use) {
    if (use == CfgUse::training) return;
    for (Section& section : sections) {
        std::erase_if(section.entries, [&](const Entry& entry) {
            if (&section == sections.data()) return !matters_to_inference(entry.key);
            const HeadTraits* head = find_head_traits(section.name);
            if (entry.key == "map")
                return use == CfgUse::detection && (head == nullptr || !head->renames_detections);
            return std::ranges::count(kLayerKeysOfTraining, entry.key) > 0;
        });
    }
}

}  // namespace stoker
