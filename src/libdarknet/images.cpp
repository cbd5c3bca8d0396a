#include "libdarknet/images.h"

#include <algorithm>
#include <climits>
#include <cmath>
#include <vector>

#include "stoker/base/console.h"
#include "stoker/base/error.h"
#include "stoker/base/message_sink.h"
#include "stoker/base/worker.h"
#include "stoker/image/codec.h"

namespace stoker::libdarknet {
namespace {

size_t plane_size(const image& picture) {
    return static_cast<size_t>(picture.w) * picture.h;
}

float* row_of(const image& picture, int channel, int y) {
    return picture.data + channel * plane_size(picture) + static_cast<size_t>(y) * picture.w;
}

/// Darknet's callers index an image with an int.
size_t checked_count(Size size, int channels) {
    const double count = static_cast<double>(size.width) * size.height * channels;
    if (size.width < 1 || size.height < 1 || channels < 1 || count > INT_MAX)
        fail("an image cannot be {}x{} with {} channels", size.width, size.height, channels);
    return static_cast<size_t>(count);
}

void spread(ImageView pixels, const image& target) {
    for (int c = 0; c < target.c; ++c) {
        for (int y = 0; y < target.h; ++y) {
            const uint8_t* source = pixels.row(y) + c;
            float* row = row_of(target, c, y);
            for (int x = 0; x < target.w; ++x, source += target.c) row[x] = static_cast<float>(*source) / 255;
        }
    }
}

struct Between {
    int before, after;
    float share;  ///< Of the second.
};

/// For each pixel of a resized row or column, the two of the source that it lies between.
std::vector<Between> neighbours(int source, int target) {
    std::vector<Between> all(target, {source - 1, source - 1, 0});
    for (int i = 0; i + 1 < target; ++i) {
        const float position = i * (static_cast<float>(source - 1) / static_cast<float>(target - 1));
        const int before = std::min(static_cast<int>(position), source - 1);
        all[i] = {before, std::min(before + 1, source - 1), position - before};
    }
    return all;
}

void resize_into(const image& source, const image& target, const Rect& part) {
    const std::vector<Between> columns = neighbours(source.w, part.width);
    const std::vector<Between> rows = neighbours(source.h, part.height);
    for (int c = 0; c < source.c; ++c) {
        for (int y = 0; y < part.height; ++y) {
            const float *upper = row_of(source, c, rows[y].before), *lower = row_of(source, c, rows[y].after);
            const float down = rows[y].share;
            float* value = row_of(target, c, part.y + y) + part.x;
            for (const auto& [left, right, across] : columns) {
                *value++ = (1 - down) * ((1 - across) * upper[left] + across * upper[right]) +
                           down * ((1 - across) * lower[left] + across * lower[right]);
            }
        }
    }
}

class Printer final : public MessageSink {
    void write(Stream /*stream*/, std::string_view text) override { tell(print_message, text); }
};

}  // namespace

Planes::Planes(Size size, int channels)
    : size_(size), channels_(channels), values_(allocate<float>(checked_count(size, channels))) {}

Planes::Planes(ImageView pixels) : Planes(pixels.size(), pixels.channels) {
    spread(pixels, view());
}

void check_image(const image& picture) {
    if (picture.data == nullptr) fail("the image is empty");
    checked_count({picture.w, picture.h}, picture.c);
}

Planes load_planes(const Path& file) {
    Printer printer;
    const ThreadMessageSink printing(printer);
    const DecodedImage decoded = load_image(file);
    if (!decoded.damage.empty())
        print_warning("{}: part of the image is lost ({}).", to_text(file), decoded.damage);
    return Planes(decoded.image.view());
}

Planes resized(const image& picture, Size size) {
    check_image(picture);
    Planes result(size, picture.c);
    resize_into(picture, result.view(), {0, 0, size.width, size.height});
    return result;
}

Size fitted_size(Size picture, Size frame) {
    const auto scaled = [](int64_t side, int to, int from, int most) {
        return static_cast<int>(std::clamp<int64_t>(side * to / from, 1, most));
    };
    if (static_cast<float>(frame.width) / picture.width < static_cast<float>(frame.height) / picture.height)
        return {frame.width, scaled(picture.height, frame.width, picture.width, frame.height)};
    return {scaled(picture.width, frame.height, picture.height, frame.width), frame.height};
}

Planes letterboxed(const image& picture, Size size) {
    check_image(picture);
    Planes result(size, picture.c);
    const image target = result.view();
    std::fill_n(target.data, plane_size(target) * target.c, 0.5F);
    const auto [width, height] = fitted_size({picture.w, picture.h}, size);
    resize_into(picture, target, {(size.width - width) / 2, (size.height - height) / 2, width, height});
    return result;
}

Planes greyed(const image& picture) {
    Planes result({picture.w, picture.h}, 1);
    const float *red = row_of(picture, 0, 0), *green = row_of(picture, 1, 0), *blue = row_of(picture, 2, 0);
    float* const grey = result.view().data;
    for (size_t at = 0; at < plane_size(picture); ++at)
        grey[at] = 0.299F * red[at] + 0.587F * green[at] + 0.114F * blue[at];
    return result;
}

void interleave(const image& picture, float* values) {
    const size_t pixels = plane_size(picture);
    for (size_t at = 0; at < pixels; ++at) {
        for (int c = 0; c < picture.c; ++c) *values++ = picture.data[c * pixels + at];
    }
}

void to_bytes(const image& picture, Image& bytes) {
    uint8_t* byte = bytes.reshape({picture.w, picture.h}, picture.c).pixels;
    const size_t pixels = plane_size(picture);
    for (size_t at = 0; at < pixels; ++at) {
        for (int c = 0; c < picture.c; ++c) {
            const float value = picture.data[c * pixels + at];
            *byte++ = static_cast<uint8_t>(value > 0 ? std::lrint(std::min(value, 1.F) * 255) : 0);
        }
    }
}

}  // namespace stoker::libdarknet

using namespace stoker::libdarknet;

image make_image(int w, int h, int c) {
    return guarded(__func__, [&] { return Planes({w, h}, c).release(); });
}

image load_image_color(const char* filename, int w, int h) {
    return guarded(__func__, [&] {
        check_given("the file's name", filename);
        Planes loaded = load_planes(stoker::to_path(filename));
        return w != 0 && h != 0 ? resized(loaded.view(), {w, h}).release() : loaded.release();
    });
}

void copy_image_from_bytes(image im, const char* bytes) {
    guarded(__func__, [&] {
        check_image(im);
        check_given("the pointer to the bytes", bytes);
        spread(stoker::ImageView::dense(reinterpret_cast<const uint8_t*>(bytes), {im.w, im.h}, im.c), im);
    });
}

void rgbgr_image(image im) {
    guarded(__func__, [&] {
        check_image(im);
        if (im.c >= 3) std::swap_ranges(row_of(im, 0, 0), row_of(im, 1, 0), row_of(im, 2, 0));
    });
}

image resize_image(image im, int w, int h) {
    return guarded(__func__, [&] { return resized(im, {w, h}).release(); });
}

image letterbox_image(image im, int w, int h) {
    return guarded(__func__, [&] { return letterboxed(im, {w, h}).release(); });
}

image crop_image(image im, int dx, int dy, int w, int h) {
    return guarded(__func__, [&] {
        check_image(im);
        Planes part({w, h}, im.c);
        const auto inside = [](int64_t start, int offset, int side) {
            return static_cast<int>(std::clamp<int64_t>(start + offset, 0, side - 1));
        };
        for (int c = 0; c < im.c; ++c) {
            for (int y = 0; y < h; ++y) {
                const float* source = row_of(im, c, inside(dy, y, im.h));
                float* row = row_of(part.view(), c, y);
                for (int x = 0; x < w; ++x) row[x] = source[inside(dx, x, im.w)];
            }
        }
        return part.release();
    });
}

void free_image(image im) {
    std::free(im.data);
}
