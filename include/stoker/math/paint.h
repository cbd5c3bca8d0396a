#pragma once

#include <cstddef>
#include <cstdint>

#include "stoker/math/resample.h"

// Training samples as a device paints them: each pixel by itself, from plans that the host has made.

namespace stoker {

struct alignas(16) PixelRect {
    int x = 0, y = 0, width = 0, height = 0;  ///< No side is negative.

    STOKER_INLINE bool holds(int column, int row) const {
        return static_cast<unsigned>(column - x) < static_cast<unsigned>(width) &&
               static_cast<unsigned>(row - y) < static_cast<unsigned>(height);
    }
};

/// A grey pixel has only the first.
struct Rgb {
    int red = 0, green = 0, blue = 0;
};

/// One image of a sample. A later tile covers an earlier one.
struct PaintTile {
    PixelRect area;    ///< Takes `fill`, where the picture does not cover it.
    PixelRect target;  ///< What the source is resized to, unless it is turned.
    PixelRect noisy;
    const uint8_t* source = nullptr;
    ptrdiff_t stride = 0;
    int width = 0, height = 0;  ///< The source's.
    TurnedAxis source_x{}, source_y{};
    HsvShift colour{};
    Rgb fill;
    int first_noise_start = 0;
    bool turned = false, transpose = false, flip_x = false, flip_y = false, shifts_colour = false;

    STOKER_INLINE bool shows_picture(int x, int y) const {
        if (!turned) return target.holds(x, y);
        return TurnedAxis::is_inside(source_x.at(x, y), width) &&
               TurnedAxis::is_inside(source_y.at(x, y), height);
    }

    template <int kChannels>
    STOKER_INLINE Rgb picture_at(int x, int y) const {
        const Rgb pixel = turned ? turned_at<kChannels>(x, y) : resized_at<kChannels>(x, y);
        if (!shifts_colour) return pixel;
        auto red = static_cast<float>(pixel.red), green = static_cast<float>(pixel.green),
             blue = static_cast<float>(pixel.blue);
        if constexpr (kChannels == 1) {
            red = colour.expose(red);
        } else {
            colour.apply(red, green, blue);
        }
        return {static_cast<int>(red), static_cast<int>(green), static_cast<int>(blue)};
    }

private:
    template <int kChannels>
    STOKER_INLINE Rgb resized_at(int x, int y) const {
        const int column = flip_x ? target.x + target.width - 1 - x : x - target.x;
        const int row = flip_y ? target.y + target.height - 1 - y : y - target.y;
        const LinearTaps u =
            LinearTaps::at(transpose ? row : column, width, transpose ? target.height : target.width);
        const LinearTaps v =
            LinearTaps::at(transpose ? column : row, height, transpose ? target.width : target.height);
        const uint8_t *top = source + v.first * stride, *bottom = source + v.second * stride;
        const int left = u.first * kChannels, right = u.second * kChannels;
        const auto level = [&](int c) {
            return v.down(u.across(top[left + c], top[right + c]),
                          u.across(bottom[left + c], bottom[right + c]));
        };
        return kChannels == 1 ? Rgb{level(0)} : Rgb{level(0), level(1), level(2)};
    }

    template <int kChannels>
    STOKER_INLINE Rgb turned_at(int x, int y) const {
        const TurnedAxis::Tap u = TurnedAxis::tap(source_x.at(x, y), width);
        const TurnedAxis::Tap v = TurnedAxis::tap(source_y.at(x, y), height);
        const uint8_t* top = source + v.index * stride + ptrdiff_t{u.index} * kChannels;
        const uint8_t* bottom = height > 1 ? top + stride : top;
        const int right = width > 1 ? kChannels : 0;
        const auto level = [&](int c) {
            return u.mix(v.mix(top[c], bottom[c]), v.mix(top[right + c], bottom[right + c]));
        };
        return kChannels == 1 ? Rgb{level(0)} : Rgb{level(0), level(1), level(2)};
    }
};

struct PaintSample {
    static constexpr int kMostTiles = 4;

    int tile_count = 0;  ///< With none, the sample's pixels are left as they are.
    bool mixup = false;  ///< Two tiles cover the sample each, and are averaged.
    bool has_noise = false;
    PaintTile tiles[kMostTiles];
};

/// All pointers, those in the samples too, are to the device's memory.
struct PaintJob {
    const PaintSample* samples = nullptr;
    const uint8_t* noise = nullptr;
    const uint16_t* noise_starts = nullptr;  ///< For each noisy row, its place in `noise`.
    uint8_t* pixels = nullptr;               ///< [images][height][width][channels]
    int images = 0, width = 0, height = 0, channels = 0;

    template <int kChannels>
    STOKER_INLINE void paint(int image, int x, int y) const {
        const PaintSample& sample = samples[image];
        if (sample.tile_count == 0) return;
        const int layers = sample.mixup ? 2 : 1;
        Rgb sum;
        for (int layer = 0; layer < layers; ++layer) {
            const PaintTile* tiles = sample.tiles + layer;
            const int count = sample.mixup ? 1 : sample.tile_count;
            Rgb pixel = topmost<kChannels>(tiles, count, x, y);
            for (int i = 0; sample.has_noise && i < count; ++i) add_noise<kChannels>(tiles[i], x, y, pixel);
            sum = {sum.red + pixel.red, sum.green + pixel.green, sum.blue + pixel.blue};
        }
        const int half = layers - 1;
        uint8_t* target = pixels + ((static_cast<size_t>(image) * height + y) * width + x) * kChannels;
        target[0] = static_cast<uint8_t>((sum.red + half) >> half);
        if constexpr (kChannels == 3) {
            target[1] = static_cast<uint8_t>((sum.green + half) >> half);
            target[2] = static_cast<uint8_t>((sum.blue + half) >> half);
        }
    }

private:
    /// The search ends before the sampling starts, so threads in different tiles still sample together.
    template <int kChannels>
    STOKER_INLINE static Rgb topmost(const PaintTile* tiles, int count, int x, int y) {
        const PaintTile* tile = tiles + count - 1;
        bool on_picture = tile->shows_picture(x, y);
        while (!on_picture && tile != tiles && !tile->area.holds(x, y))
            on_picture = (--tile)->shows_picture(x, y);
        if (!on_picture) return tile->fill;
        return tile->picture_at<kChannels>(x, y);
    }

    STOKER_INLINE static int saturated(int level) { return level < 255 ? level : 255; }

    template <int kChannels>
    STOKER_INLINE void add_noise(const PaintTile& tile, int x, int y, Rgb& pixel) const {
        if (!tile.noisy.holds(x, y)) return;
        const int start =
            noise_starts[tile.first_noise_start + y - tile.noisy.y] + (x - tile.noisy.x) * kChannels;
        pixel.red = saturated(pixel.red + noise[start]);
        if constexpr (kChannels == 3) {
            pixel.green = saturated(pixel.green + noise[start + 1]);
            pixel.blue = saturated(pixel.blue + noise[start + 2]);
        }
    }
};

/// Shrinks a decoded photo and turns it upright. Each pixel is the mean of the area that it covers.
struct ReduceJob {
    const uint8_t* source = nullptr;
    uint8_t* target = nullptr;  ///< Dense.
    ptrdiff_t stride = 0;
    /// The photo's size in the source's pixels. After a scaled decoding, the last ones count only in part.
    float source_width = 0, source_height = 0;
    int width = 0, height = 0, channels = 0;  ///< The target's.
    bool transpose = false, flip_x = false, flip_y = false;

    template <int kChannels>
    STOKER_INLINE void reduce(int x, int y) const {
        const int column = flip_x ? width - 1 - x : x, row = flip_y ? height - 1 - y : y;
        const Cover across(transpose ? row : column, source_width, transpose ? height : width);
        const Cover down(transpose ? column : row, source_height, transpose ? width : height);
        float red = 0, green = 0, blue = 0, total = 0;
        for (int j = down.first; j < down.stop; ++j) {
            for (int i = across.first; i < across.stop; ++i) {
                const uint8_t* pixel = source + j * stride + ptrdiff_t{i} * kChannels;
                const float weight = across.share(i) * down.share(j);
                total += weight;
                red += weight * pixel[0];
                if constexpr (kChannels == 3) {
                    green += weight * pixel[1];
                    blue += weight * pixel[2];
                }
            }
        }
        uint8_t* mean = target + (static_cast<size_t>(y) * width + x) * kChannels;
        mean[0] = static_cast<uint8_t>(nearest_whole(red / total));
        if constexpr (kChannels == 3) {
            mean[1] = static_cast<uint8_t>(nearest_whole(green / total));
            mean[2] = static_cast<uint8_t>(nearest_whole(blue / total));
        }
    }

private:
    /// The source's pixels under one of the target's, along one axis.
    struct Cover {
        float begin, end;
        int first, stop;

        STOKER_INLINE Cover(int index, float source_length, int target_length)
            : begin(static_cast<float>(index) * (source_length / static_cast<float>(target_length))),
              end(fminf(static_cast<float>(index + 1) * (source_length / static_cast<float>(target_length)),
                        source_length)),
              first(static_cast<int>(begin)),
              stop(static_cast<int>(ceilf(end))) {}

        STOKER_INLINE float share(int pixel) const {
            return fminf(end, static_cast<float>(pixel + 1)) - fmaxf(begin, static_cast<float>(pixel));
        }
    };
};

}  // namespace stoker
