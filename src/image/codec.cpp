#include "stoker/image/codec.h"

#include <algorithm>

#include "image/exif.h"
#include "image/jpeg.h"
#include "image/library.h"
#include "stoker/base/error.h"
#include "stoker/base/system.h"
#include "stoker/base/text.h"

namespace stoker {
namespace {

/// Up to a half, a bilinear resize still looks at every pixel, and is several times faster.
void shrink(ImageView source, MutableImageView target) {
    const bool gentle = source.width <= 2 * target.width && source.height <= 2 * target.height;
    (gentle ? resize_linear : resize_area)(source, target);
}

}  // namespace

void Decoder::decode(std::string_view bytes, int channels, const Reduction& reduction, DecodedImage& result) {
    if (bytes.empty()) fail("the file is empty");
    const Orientation orientation = exif_orientation(bytes);
    const Reduction as_stored{orientation.turned(reduction.limit), orientation.turned(reduction.target)};

    Size full_size;
    result.damage.clear();
    if (!is_jpeg(bytes) || !jpeg::decode(bytes, channels, as_stored, stored_, full_size, result.damage)) {
        if (!image_library::decode(bytes, channels, stored_)) {
            fail("it is damaged, or in none of the formats that this build reads: {}",
                 image_library::formats());
        }
        full_size = stored_.size();
    }
    result.original = orientation.turned(full_size);

    Image* latest = &stored_;
    if (as_stored.applies_to(stored_.size())) {
        const Size kept{std::min(stored_.width(), as_stored.target.width),
                        std::min(stored_.height(), as_stored.target.height)};
        shrink(stored_.view(), reduced_.reshape(kept, channels));
        latest = &reduced_;
    }
    if (orientation == Orientation{}) {
        std::swap(result.image, *latest);
    } else {
        orient(latest->view(), orientation,
               result.image.reshape(orientation.turned(latest->size()), channels));
    }
}

DecodedImage load_image(const Path& path, int channels, const Reduction& reduction) {
    const std::string bytes = read_file(path);
    DecodedImage result;
    try {
        Decoder().decode(bytes, channels, reduction, result);
    } catch (const Error& error) {
        fail("{}: the image cannot be decoded: {}", to_text(path), error.what());
    }
    return result;
}

void save_image(ImageView image, const Path& path) {
    constexpr int kQuality = 92;
    std::string bytes;
    if (lower_case(to_text(path.extension())) == ".png") {
        image_library::encode(image, image_library::Format::png, 0, bytes);
    } else {
        encode_jpeg(image, kQuality, bytes);
    }
    write_file(path, bytes);
}

std::string describe_image_libraries() {
    std::string text = image_library::describe();
    if (const std::string jpeg = jpeg::describe(); !jpeg.empty()) text += ", " + jpeg;
#ifdef STOKER_HAS_AVX
    if (cpu_info().vectors != VectorLevel::baseline) text += ", colour in AVX2";
#endif
    return text;
}

}  // namespace stoker
