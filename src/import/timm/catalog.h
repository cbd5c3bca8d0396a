#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace stoker::timm {

/// Architectures that differ only in what their tensors show: widths, depths, kernel sizes and optional
/// parts.
enum class Family {
    resnet,
    mobilenet_v2,
    mobilenet_v3_small,
    mobilenet_v3_large,
    mobilenet_v4,
    efficientnet,
    efficientnet_v2
};

/// A model's name is its architecture, a dot, and the tag of its weights.
inline std::string_view architecture_of(std::string_view model) {
    return model.substr(0, model.find('.'));
}

std::optional<Family> find_family(std::string_view architecture);
/// Throws an Error, which starts with `source`, for an architecture that Stoker cannot import.
Family family_of(std::string_view architecture, std::string_view source);

/// The model that timm takes for an architecture without a tag. Empty if Stoker does not know it.
std::string default_model(std::string_view architecture);

/// Weights whose bytes are known. All were trained with ImageNet's normalisation, at 224 pixels.
struct PinnedModel {
    std::string_view name, licence, revision, sha256;
    uint64_t bytes = 0;
};

std::span<const PinnedModel> pinned_models();

}  // namespace stoker::timm
