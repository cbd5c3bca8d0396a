#include "import/generated_picture.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "stoker/base/random.h"

// The "dead leaves" model: opaque shapes fall on each other, with a density of 1 / size^3. That makes the
// picture look alike at every scale, and gives it the 1 / f spectrum of natural scenes.

namespace stoker {
namespace {

struct Leaf {
    float x = 0, y = 0, half_width = 1, half_height = 1;
    bool is_round = true;
    std::array<float, 3> colour{};
    float shading_x = 0, shading_y = 0;  ///< The change in brightness from the middle to the edge.
};

void paint(const Leaf& leaf, Shape shape, float* pixels) {
    const int top = std::max(0, static_cast<int>(leaf.y - leaf.half_height));
    const int bottom = std::min(shape.height, static_cast<int>(leaf.y + leaf.half_height) + 1);
    for (int y = top; y < bottom; ++y) {
        const float down = (y - leaf.y) / leaf.half_height;
        const float reach = leaf.half_width * (leaf.is_round ? std::sqrt(std::max(0.F, 1 - down * down)) : 1);
        const int right = std::min(shape.width, static_cast<int>(leaf.x + reach) + 1);
        const float* colour = leaf.colour.data();
        for (int x = std::max(0, static_cast<int>(leaf.x - reach)); x < right; ++x) {
            const float shade = leaf.shading_x * (x - leaf.x) / leaf.half_width + leaf.shading_y * down;
            float* pixel = pixels + (static_cast<size_t>(y) * shape.width + x) * shape.channels;
            for (int c = 0; c < shape.channels; ++c) pixel[c] = colour[c % 3] + shade;
        }
    }
}

}  // namespace

std::vector<float> generate_picture(Shape shape, uint64_t number) {
    constexpr float kLayersOfLeaves = 2, kGrain = 0.015F;
    Random random(number);
    const float brightness = random.uniform(0.3F, 0.6F), contrast = random.uniform(0.25F, 0.5F);
    const float saturation = random.uniform(0.03F, 0.2F), smallest = std::exp2(random.uniform(1, 4));
    const auto width = static_cast<float>(shape.width), height = static_cast<float>(shape.height);

    std::vector<float> pixels(shape.count(), brightness);
    for (float covered = 0; covered < kLayersOfLeaves * width * height;) {
        const float radius = std::min(smallest / std::sqrt(1 - random.uniform()), (width + height) / 4);
        const float stretch = random.scale(2), grey = brightness + contrast * random.uniform(-1, 1);
        Leaf leaf{random.uniform(0, width), random.uniform(0, height), radius * stretch, radius / stretch,
                  random.coin()};
        for (float& channel : leaf.colour) channel = grey + saturation * random.uniform(-1, 1);
        leaf.shading_x = random.uniform(-0.1F, 0.1F);
        leaf.shading_y = random.uniform(-0.1F, 0.1F);
        paint(leaf, shape, pixels.data());
        covered += 3.5F * radius * radius;
    }
    for (size_t i = 0; i < pixels.size(); i += shape.channels) {
        const float grain = random.uniform(-kGrain, kGrain);
        for (int c = 0; c < shape.channels; ++c) pixels[i + c] = std::clamp(pixels[i + c] + grain, 0.F, 1.F);
    }
    return pixels;
}

}  // namespace stoker
