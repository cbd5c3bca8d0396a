#include "detect/calibration_images.h"

#include <algorithm>
#include <cmath>

#include "stoker/base/console.h"
#include "stoker/base/error.h"
#include "stoker/base/random.h"
#include "stoker/data/eval_loader.h"
#include "stoker/eval/pass.h"
#include "stoker/eval/tiles.h"

namespace stoker {
namespace {

void write_input(const Path& file, const InputFormat& format, bool as_tile, Random& random, float* values) {
    const DecodedImage decoded = load_for_network(file, format);
    if (!as_tile) {
        write_network_input(decoded.image.view(), decoded.original, format, values);
        return;
    }
    Image shrunk;
    const ImageView whole =
        shrink_for_tiles(decoded.image.view(), decoded.original, format.tile_scale, shrunk).view;
    Rect tile = Rect{0, 0, format.width, format.height}.within(whole.bounds());
    tile.x = static_cast<int>(random.uniform() * static_cast<float>(whole.width - tile.width));
    tile.y = static_cast<int>(random.uniform() * static_cast<float>(whole.height - tile.height));
    write_network_input(whole.crop(tile), tile.size(), format, values);
}

}  // namespace

CalibrationImages::CalibrationImages(const Model& model, const Dataset& images, size_t most)
    : values_(model.input_shape().count()) {
    const InputFormat format = input_format(model);
    const Dataset sample = images.subset(most);
    Random random(0);
    for (size_t index = 0; index < sample.size(); ++index) {
        try {
            write_input(sample.image_path(index), format, format.tile_scale > 0 && index % 2 == 0, random,
                        values_.data());
        } catch (const Error& error) {
            print_warning("{}", error.what());
            continue;
        }
        std::ranges::transform(values_, images_.emplace_back(values_.size()).begin(),
                               [](float value) { return static_cast<uint8_t>(std::lrint(value * 255)); });
    }
    if (images_.empty())
        fail("{} has no image that can be read, so there is nothing to calibrate on", images.source());
}

std::span<const float> CalibrationImages::input(size_t index) {
    std::ranges::transform(images_[index], values_.begin(), [](uint8_t byte) { return byte / 255.F; });
    return values_;
}

}  // namespace stoker
