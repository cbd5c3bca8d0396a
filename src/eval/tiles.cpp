#include "stoker/eval/tiles.h"

#include <algorithm>
#include <cmath>

#include "stoker/config/tile_scale.h"
#include "stoker/engine/pass_queue.h"
#include "stoker/eval/decode.h"
#include "stoker/image/transform.h"

namespace stoker {
namespace {

Pixels shrink(Pixels pixels, Size size, Image& space) {
    const MutableImageView target = space.reshape(size, pixels.view.channels);
    // The image libraries take no rows that run backwards.
    const bool is_bottom_up = pixels.view.stride < 0;
    resize_area(is_bottom_up ? upside_down(pixels.view) : pixels.view, target);
    return {is_bottom_up ? upside_down(target) : ImageView(target), pixels.order};
}

/// A tile that does not fill the input lies in its top left corner, on grey. Returns what the input spans, in
/// fractions of the picture.
Box write_tile(Pixels picture, const Rect& tile, const InputFormat& format, float zoom, float* input) {
    const auto fit = [&](int side, int room) {
        return side >= std::lround(room / zoom) ? room
                                                : std::min(room, static_cast<int>(std::lround(side * zoom)));
    };
    const InputFormat fitted{fit(tile.width, format.width), fit(tile.height, format.height), format.channels};
    const Pixels part(picture.view.crop(tile), picture.order);
    if (fitted.values() == format.values()) {
        write_network_input(part, tile.size(), fitted, input);
    } else {
        std::vector<float> dense(fitted.values());
        write_network_input(part, tile.size(), fitted, dense.data());
        std::fill_n(input, format.values(), 0.5F);
        const size_t row = dense.size() / fitted.height, stride = format.values() / format.height;
        for (int y = 0; y < fitted.height; ++y) std::copy_n(&dense[y * row], row, input + y * stride);
    }
    const float width = static_cast<float>(tile.width) * format.width / fitted.width;
    const float height = static_cast<float>(tile.height) * format.height / fitted.height;
    const Size size = picture.view.size();
    return {(tile.x + width / 2) / size.width, (tile.y + height / 2) / size.height, width / size.width,
            height / size.height};
}

/// The network's resize looks at only four pixels for each of its own, so a large picture is averaged first,
/// as it is when a file is decoded for it.
Box write_whole(Pixels picture, const InputFormat& format, float* input) {
    const Size size = picture.view.size();
    Image reduced;
    if (size.width > 4 * format.width || size.height > 4 * format.height) {
        picture = shrink(picture,
                         {std::min(size.width, 2 * format.width), std::min(size.height, 2 * format.height)},
                         reduced);
    }
    return write_network_input(picture, size, format, input).to_image({0.5F, 0.5F, 1, 1});
}

}  // namespace

Pixels shrink_for_tiles(Pixels pixels, Size original, float tile_scale, Image& space) {
    const auto scaled = [&](int side, int present) {
        return std::min(scaled_side(side, tile_scale), present);
    };
    const Size size{scaled(original.width, pixels.view.width), scaled(original.height, pixels.view.height)};
    return size == pixels.view.size() ? pixels : shrink(pixels, size, space);
}

SearchedTiles search_tiles(Predictor& predictor, const InputFormat& format, Pixels pixels,
                           const TileSearch& search, std::vector<float>& values) {
    // A picture is enlarged tile by tile.
    const float zoom = std::max(1.F, format.tile_scale);
    const Size input{format.width, format.height};
    const TileGrid grid(pixels.view.size(), input, zoom);
    const int views = grid.count() == 1 ? 1 : grid.count() + 1;
    SearchedTiles result{TileClaims(grid)};
    values.resize(predictor.batch() * format.values());
    const auto use = [&](int first, const std::vector<Box>& areas, const std::vector<HeadOutput>& heads) {
        for (int i = 0; i < std::ssize(areas); ++i) {
            const Box& area = areas[i];
            Detections claims = decode_heads(heads, i, {input, input, input}, search.score_above);
            for (Box& box : claims.boxes)
                box = {area.left() + box.x * area.w, area.top() + box.y * area.h, box.w * area.w,
                       box.h * area.h};
            result.claims.add(std::move(claims));
            if (search.on_tile && first + i < grid.count()) search.on_tile(heads, i, area);
        }
        if (search.after_batch) search.after_batch();
    };
    PassQueue queue(predictor, {search.score_above, search.on_tile != nullptr});
    for (int first = 0; first < views; first += predictor.batch()) {
        std::vector<Box> areas(std::min(predictor.batch(), views - first));
        for (int i = 0; i < std::ssize(areas); ++i) {
            float* target = &values[i * format.values()];
            areas[i] = first + i < grid.count()
                           ? write_tile(pixels, grid.tile(first + i), format, zoom, target)
                           : write_whole(pixels, format, target);
        }
        queue.submit(std::span(values).first(areas.size() * format.values()),
                     std::bind_front(use, first, areas));
    }
    queue.finish();
    result.forward_seconds = queue.take_seconds();
    return result;
}

}  // namespace stoker
