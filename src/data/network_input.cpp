#include "stoker/data/network_input.h"

#include <algorithm>
#include <vector>

namespace stoker {
namespace {

/// The two source pixels that a target pixel lies between.
struct Between {
    int before, after;
    float share;  ///< Of the second.
};

/// Positions are found in float, as Darknet finds them, so that published scores come out exactly.
Between locate(int index, int source, int target) {
    if (index == target - 1) return {source - 1, source - 1, 0};
    const float position = index * (static_cast<float>(source - 1) / static_cast<float>(target - 1));
    const int before = std::min(static_cast<int>(position), source - 1);
    return {before, std::min(before + 1, source - 1), position - before};
}

void resize_row(const uint8_t* source, const std::vector<Between>& columns, int channels, float* target) {
    static const auto kUnit = [] {
        std::array<float, 256> unit{};
        for (size_t i = 0; i < unit.size(); ++i) unit[i] = static_cast<float>(i) / 255;
        return unit;
    }();
    for (const auto [before, after, share] : columns) {
        for (int c = 0; c < channels; ++c) {
            *target++ = (1 - share) * kUnit[source[before * channels + c]] +
                        share * kUnit[source[after * channels + c]];
        }
    }
}

Size fit(Size picture, Size input) {
    const auto [width, height] = input;
    if (static_cast<float>(width) / picture.width < static_cast<float>(height) / picture.height) {
        return {width,
                std::clamp(static_cast<int>(int64_t{picture.height} * width / picture.width), 1, height)};
    }
    return {std::clamp(static_cast<int>(int64_t{picture.width} * height / picture.height), 1, width), height};
}

}  // namespace

Box Placement::to_image(const Box& box) const {
    const float share_x = static_cast<float>(fitted.width) / input.width;
    const float share_y = static_cast<float>(fitted.height) / input.height;
    return {(box.x - (1 - share_x) / 2) / share_x, (box.y - (1 - share_y) / 2) / share_y, box.w / share_x,
            box.h / share_y};
}

Placement write_network_input(Pixels pixels, Size original, const InputFormat& format, float* input) {
    const ImageView image = pixels.view;
    const Size whole{format.width, format.height};
    const Size fitted = format.letter_box ? fit(original, whole) : whole;
    if (fitted != whole) std::fill_n(input, format.values(), 0.5F);

    std::vector<Between> columns(fitted.width);
    for (int x = 0; x < fitted.width; ++x) columns[x] = locate(x, image.width, fitted.width);
    std::vector<float> lower(columns.size() * format.channels);
    const size_t left = (whole.width - fitted.width) / 2, top = (whole.height - fitted.height) / 2;
    for (int y = 0; y < fitted.height; ++y) {
        const auto [above, below, share] = locate(y, image.height, fitted.height);
        float* row = input + ((top + y) * whole.width + left) * format.channels;
        resize_row(image.row(above), columns, format.channels, row);
        resize_row(image.row(below), columns, format.channels, lower.data());
        for (size_t i = 0; i < lower.size(); ++i) row[i] = (1 - share) * row[i] + share * lower[i];
    }
    return {original, fitted, whole};
}

}  // namespace stoker
