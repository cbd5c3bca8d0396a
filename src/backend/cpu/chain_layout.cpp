#include "backend/cpu/chain_layout.h"

#include <utility>

#include "stoker/base/buffer.h"

namespace stoker {
namespace {

constexpr size_t kLineFloats = 16;

size_t products_for_a_pixel(const ChainLinks::Place& place) {
    return place ? place->shape().kernel_count() : 0;
}

/// Compares the products of the thread that has most to do.
bool is_faster_by_panels(const ChainLinks& links, const ChainLayout& layout, size_t threads) {
    constexpr size_t kMostPixels = 1024;
    // As long as these take: a barrier with the handing over of the middle, and fetching one weight.
    constexpr size_t kHandover = 200'000, kFetch = 4;
    const size_t width = layout.width, pixels = layout.height * width;
    if (threads == 1 || pixels > kMostPixels) return false;

    const int stride = links.depthwise ? links.depthwise->shape().stride_y : 1;
    const size_t head = products_for_a_pixel(links.head), tail = products_for_a_pixel(links.tail);
    const size_t front = head * stride * stride + products_for_a_pixel(links.depthwise);
    const size_t repeated_rows = links.depthwise && layout.images % threads != 0
                                     ? std::max(links.depthwise->shape().size - stride, 0)
                                     : 0;
    const size_t by_rows =
        divide_up(static_cast<size_t>(layout.images) * layout.height, threads) * width * (front + tail) +
        repeated_rows * width * stride * head / (threads == 2 ? 2 : 1) + kFetch * head;
    const size_t panels = links.front().panels();
    const size_t by_panels = divide_up(layout.images * panels, threads) * pixels * front / panels +
                             divide_up(layout.images * pixels, threads) * tail + kFetch * head / threads +
                             (links.tail ? kHandover : kHandover / 4);
    return by_panels < by_rows;
}

/// A band has to pay for reading the weights, and its middle has to stay in the second-level cache.
int choose_band_rows(const ChainLinks& links, const ChainLayout& layout, size_t rows_of_share) {
    const size_t weights = products_for_a_pixel(links.head) + products_for_a_pixel(links.tail);
    const size_t pixels = weights < 8192 ? 480 : 160;
    const size_t rows = divide_up(pixels, layout.width);
    const size_t bands = std::max<size_t>(1, (rows_of_share + rows / 2) / rows);
    return static_cast<int>(round_up(divide_up(rows_of_share, bands), layout.is_one_column ? 12 : 1));
}

}  // namespace

ChainLayout::ChainLayout(const ThreadPool& pool, const ChainLinks& links) {
    const size_t threads = pool.size(), lanes = pool.kernels().product.lanes;
    const Tensor result = links.last().shape().output(nullptr);
    is_one_column = !links.depthwise && links.head->is_pointwise();
    images = is_one_column ? 1 : result.images;
    height = is_one_column ? static_cast<int>(result.pixels()) : result.height;
    width = is_one_column ? 1 : result.width;
    by_panels = is_faster_by_panels(links, *this, threads);
    const size_t rows_of_share =
        by_panels ? height
                  : std::min<size_t>(height, divide_up(static_cast<size_t>(images) * height, threads));
    band_rows = by_panels ? height : choose_band_rows(links, *this, rows_of_share);
    panels_share_ring = static_cast<size_t>(band_rows) >= rows_of_share;

    const auto take = [&](size_t floats) {
        return std::exchange(own_floats, own_floats + round_up(floats, kLineFloats));
    };
    const size_t band_pixels = static_cast<size_t>(band_rows) * width;
    int head_rows = band_rows;
    if (links.depthwise) {
        const ConvolutionShape& s = links.depthwise->shape();
        head_rows = ring_rows = std::min((band_rows - 1) * s.stride_y + s.size, s.height);
        ring_planes = std::min(links.depthwise->vectors(), panels_share_ring ? 3 : INT32_MAX);
        ring_pitch = static_cast<ptrdiff_t>((s.width + s.padding) * lanes);
        ring_plane = ring_rows * ring_pitch;
        ring_at = take(ring_planes * ring_plane + s.padding * lanes);
        for (int row = 0; row < s.height; ++row) row_starts.push_back(row % ring_rows * ring_pitch);
    }
    if (links.tail) {
        const size_t plane = odd_lines((by_panels ? images : 1) * band_pixels * lanes);
        middle_plane = static_cast<ptrdiff_t>(plane);
        const size_t floats = links.front().vectors() * plane;
        by_panels ? shared_floats = floats : middle_at = take(floats);
    }
    if (links.head && (!links.head->is_pointwise() || result.type != DataType::f32)) {
        const ConvolutionShape& s = links.head->shape();
        staged_pitch = ptrdiff_t{is_one_column ? 1 : s.width + 2 * s.padding} * s.channels;
        staged_at = take(((head_rows - 1) * s.stride_y + s.size) * staged_pitch);
    }
    if (result.type != DataType::f32) sums_at = take(band_pixels * result.channels);
}

}  // namespace stoker
