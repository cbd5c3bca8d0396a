#include "stoker/data/network_input.h"

#include <algorithm>
#include <array>
#include <span>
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

/// Mixes two rows of bytes into floats in 0..1. It is the bulk of a resize, in a form that becomes vector
/// code.
void blend_rows(const uint8_t* upper, const uint8_t* lower, float share, size_t count, float* target) {
    const float of_upper = (1 - share) / 255, of_lower = share / 255;
    for (size_t i = 0; i < count; ++i) target[i] = of_upper * upper[i] + of_lower * lower[i];
}

/// Each pixel is worked out as one vector of four floats, whose last the next pixel overwrites. So `source`
/// has a spare float at its end. `columns` count floats, not pixels.
template <ChannelOrder kOrder>
void resize_colour_row(const float* source, std::span<const Between> columns, float* target) {
    constexpr size_t kRed = kOrder == ChannelOrder::rgb ? 0 : 2;
    const auto write = [source](Between column, float* pixel) {
        const float *before = source + column.before, *after = source + column.after;
        const auto mix = [&](size_t c) { return before[c] + column.share * (after[c] - before[c]); };
        const float first = mix(0), second = mix(1), third = mix(2), spare = mix(3);
        pixel[kRed] = first;
        pixel[1] = second;
        pixel[2 - kRed] = third;
        pixel[3] = spare;
    };
    for (const Between& column : columns.first(columns.size() - 1)) {
        write(column, target);
        target += 3;
    }
    std::array<float, 4> last{};
    write(columns.back(), last.data());
    std::copy_n(last.begin(), 3, target);
}

void resize_grey_row(const float* source, std::span<const Between> columns, int channels, float* target) {
    for (const auto [before, after, share] : columns)
        target = std::fill_n(target, channels, source[before] + share * (source[after] - source[before]));
}

/// With the weights and the rounding of to_grey().
const uint8_t* grey_row(Pixels pixels, int y, uint8_t* target) {
    const int red = pixels.order == ChannelOrder::rgb ? 0 : 2;
    const uint8_t* pixel = pixels.view.row(y);
    for (int x = 0; x < pixels.view.width; ++x, pixel += pixels.view.channels)
        target[x] =
            static_cast<uint8_t>((299 * pixel[red] + 587 * pixel[1] + 114 * pixel[2 - red] + 500) / 1000);
    return target;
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
    return write_network_band(pixels, original, format, 0, 1, input);
}

Placement write_network_band(Pixels pixels, Size original, const InputFormat& format, int part, int parts,
                             float* input) {
    const ImageView image = pixels.view;
    const Size whole{format.width, format.height};
    const Size fitted = format.letter_box ? fit(original, whole) : whole;
    const int begin = whole.height * part / parts, end = whole.height * (part + 1) / parts;
    const size_t input_row = static_cast<size_t>(whole.width) * format.channels;
    if (fitted != whole) std::fill(input + begin * input_row, input + end * input_row, 0.5F);

    const bool drops_colour = format.channels == 1 && image.channels > 1;
    const int channels = drops_colour ? 1 : image.channels;
    std::vector<Between> columns(fitted.width);
    for (int x = 0; x < fitted.width; ++x) {
        const auto [before, after, share] = locate(x, image.width, fitted.width);
        columns[x] = {before * channels, after * channels, share};
    }
    const size_t row_values = static_cast<size_t>(image.width) * channels;
    std::vector<float> blended(row_values + 1);
    std::vector<uint8_t> greys(drops_colour ? 2 * row_values : 0);
    const int left = (whole.width - fitted.width) / 2, top = (whole.height - fitted.height) / 2;
    for (int y = std::max(begin - top, 0); y < std::min(end - top, fitted.height); ++y) {
        const auto [above, below, share] = locate(y, image.height, fitted.height);
        blend_rows(drops_colour ? grey_row(pixels, above, greys.data()) : image.row(above),
                   drops_colour ? grey_row(pixels, below, &greys[row_values]) : image.row(below), share,
                   row_values, blended.data());
        float* row = input + (top + y) * input_row + static_cast<size_t>(left) * format.channels;
        if (channels == 1) {
            resize_grey_row(blended.data(), columns, format.channels, row);
        } else if (pixels.order == ChannelOrder::rgb) {
            resize_colour_row<ChannelOrder::rgb>(blended.data(), columns, row);
        } else {
            resize_colour_row<ChannelOrder::bgr>(blended.data(), columns, row);
        }
    }
    return {original, fitted, whole};
}

}  // namespace stoker
