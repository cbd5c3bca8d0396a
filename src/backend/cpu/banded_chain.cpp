// Runs a chain band by band. For each panel of channels, the head's new rows go into a ring, and the
// depthwise link reads them while they are in the first-level cache. The tail then reads all panels of the
// band. So only the chain's source and result are ever whole.

#include "backend/cpu/banded_chain.h"

#include <fmt/core.h>

#include "backend/cpu/chain_layout.h"

namespace stoker {
namespace {

struct Range {
    int begin, end;

    int size() const { return end - begin; }
};

/// One thread's part of one run.
class ChainWorker {
public:
    ChainWorker(const ThreadPool& pool, const ChainLinks& links, const ChainLayout& layout,
                const ChainData& data, size_t part)
        : kernels_(pool.kernels()),
          loops_(link_kernels(pool.level())),
          links_(links),
          layout_(layout),
          data_(data),
          lanes_(kernels_.product.lanes),
          own_(static_cast<float*>(data.workspace) + layout.shared_floats + part * layout.own_floats) {}

    /// Some rows of an image through the front's `panels`, and unless the layout is by panels, through the
    /// tail.
    void run_rows(int image, Range rows, Range panels) const {
        if (links_.depthwise) {
            loops_.clear(own_ + layout_.ring_at,
                         static_cast<size_t>(layout_.ring_planes) * layout_.ring_rows + 1,
                         links_.depthwise->shape().padding, layout_.ring_pitch);
        }
        Range fresh{0, 0};
        for (int row = rows.begin; row < rows.end; row += layout_.band_rows) {
            const Range band{row, std::min(rows.end, row + layout_.band_rows)};
            const Range read = rows_under(band);
            fresh = {std::max(fresh.end, read.begin), read.end};
            const size_t first = (static_cast<size_t>(image) * layout_.height + row) * layout_.width;
            const size_t end = first + static_cast<size_t>(band.size()) * layout_.width;
            run_front(image, band, fresh, panels, first, end);
            if (links_.tail && !layout_.by_panels) run_tail(first, end);
        }
    }

    /// At most a band's pixels, counted through all images.
    void run_tail(size_t first, size_t end) const {
        const Link& tail = *links_.tail.link;
        const Tensor sums = sums_of(first, end);
        const LinkSource source{middle(first),         lanes_, 0, layout_.middle_plane, 1,
                                tail.shape().channels, true};
        for (int panel = 0; panel < tail.panels(); ++panel) {
            const Range vectors{tail.first_vector(panel), tail.first_vector(panel + 1)};
            multiply(links_.tail, vectors, source, 1, sums.width, in_pixels(sums, vectors), addend_at(first));
        }
        finish(first, end, {0, tail.vectors()});
    }

private:
    /// The head's rows that the depthwise link needs for a band.
    Range rows_under(Range band) const {
        if (!links_.depthwise) return band;
        const ConvolutionShape& s = links_.depthwise->shape();
        return {std::max(band.begin * s.stride_y - s.padding, 0),
                std::min((band.end - 1) * s.stride_y - s.padding + s.size, s.height)};
    }

    void run_front(int image, Range band, Range fresh, Range panels, size_t first, size_t end) const {
        const Link& front = links_.front();
        const LinkSource source = links_.head && fresh.size() > 0 ? head_source(image, fresh) : LinkSource{};
        const Tensor sums = sums_of(first, end);
        for (int panel = panels.begin; panel < panels.end; ++panel) {
            const Range vectors{front.first_vector(panel), front.first_vector(panel + 1)};
            const LinkTarget target =
                links_.tail ? LinkTarget{middle(first) + vectors.begin * layout_.middle_plane, lanes_,
                                         ptrdiff_t{layout_.width} * lanes_, layout_.middle_plane, lanes_}
                            : in_pixels(sums, vectors);
            if (links_.depthwise) {
                fill_ring(image, fresh, source, vectors);
                correlate(band, vectors, target);
            } else {
                multiply(links_.head, vectors, source, band.size(), layout_.width, target,
                         links_.tail ? nullptr : addend_at(first));
            }
            if (links_.tail) activate_planes(front, target, vectors, sums.width * ptrdiff_t{lanes_});
        }
        if (!links_.tail)
            finish(first, end, {front.first_vector(panels.begin), front.first_vector(panels.end)});
    }

    /// What the head reads for some of its rows.
    LinkSource head_source(int image, Range rows) const {
        const ConvolutionShape& s = links_.head->shape();
        const Tensor& x = data_.x;
        const ptrdiff_t width = layout_.is_one_column ? 1 : s.width, pitch = layout_.staged_pitch;
        const auto source_rows = [&](ptrdiff_t begin, ptrdiff_t end) {
            const ptrdiff_t before = ptrdiff_t{image} * s.height;
            return pixel_range(x, (before + begin) * width, (before + end) * width);
        };
        if (pitch == 0) {
            return {source_rows(rows.begin, rows.end).pixel<float>(0),
                    x.stride,
                    width * x.stride,
                    0,
                    1,
                    s.channels,
                    false};
        }
        float* const staged = own_ + layout_.staged_at;
        if (s.size == 1) {
            const Tensor narrow = source_rows(rows.begin, rows.end);
            kernels_.element.convert(narrow, 1, scratch_pixels(staged, narrow.width, s.channels, s.channels));
        } else {
            const ptrdiff_t margin = ptrdiff_t{s.padding} * s.channels;
            const int top = rows.begin * s.stride_y - s.padding;
            for (int row = top; row < top + (rows.size() - 1) * s.stride_y + s.size; ++row) {
                float* const line = staged + (row - top) * pitch;
                const bool inside = row >= 0 && row < s.height;
                std::fill_n(line, inside ? margin : pitch, 0.F);
                if (!inside) continue;
                kernels_.element.convert(source_rows(row, row + 1), 1,
                                         scratch_pixels(line + margin, width, s.channels, s.channels));
                std::fill_n(line + pitch - margin, margin, 0.F);
            }
        }
        return {staged,
                ptrdiff_t{s.stride_x} * s.channels,
                s.stride_y * pitch,
                pitch,
                s.size,
                s.size * s.channels,
                false};
    }

    float* ring_plane(Range vectors) const {
        return own_ + layout_.ring_at + (layout_.panels_share_ring ? 0 : vectors.begin) * layout_.ring_plane;
    }

    /// In two goes where the rows pass the ring's end.
    void fill_ring(int image, Range rows, LinkSource source, Range vectors) const {
        const ConvolutionShape& s = links_.depthwise->shape();
        for (int row = rows.begin, count = 0; row < rows.end; row += count) {
            count = std::min(rows.end - row, layout_.ring_rows - row % layout_.ring_rows);
            const LinkTarget target{
                ring_plane(vectors) + layout_.row_starts[row] + ptrdiff_t{s.padding} * lanes_, lanes_,
                layout_.ring_pitch, layout_.ring_plane, lanes_};
            if (links_.head) {
                multiply(links_.head, vectors, source, count, s.width, target, nullptr);
                activate_planes(*links_.head.link, target, vectors, count * layout_.ring_pitch);
                source.data += count * source.row_step;
            } else {
                const size_t first = (static_cast<size_t>(image) * s.height + row) * s.width;
                Tensor x = channels_of(pixel_range(data_.x, first, first + s.width), vectors);
                x.height = count;
                loops_.split(x, target);
            }
        }
    }

    void correlate(Range band, Range vectors, const LinkTarget& target) const {
        const Link& link = *links_.depthwise.link;
        const ConvolutionShape& s = link.shape();
        for (int v = 0; v < vectors.size(); ++v) {
            loops_.correlate({.rows = band.size(),
                              .pixels = layout_.width,
                              .size = s.size,
                              .stride = s.stride_y,
                              .source = ring_plane(vectors) + v * layout_.ring_plane,
                              .row_starts = layout_.row_starts.data(),
                              .top = band.begin * s.stride_y - s.padding,
                              .height = s.height,
                              .weights = weights_of(links_.depthwise, vectors.begin + v),
                              .slope = link.epilogue().slope,
                              .target = LinkTarget{target.data + v * target.vector_step, target.pixel_step,
                                                   target.row_step, 0,
                                                   v + 1 < vectors.size() ? lanes_ : target.last_lanes}});
        }
    }

    /// Rows that follow each other on both sides are taken as one.
    void multiply(const ChainLinks::Place& place, Range vectors, const LinkSource& source, int rows,
                  int pixels, const LinkTarget& target, const float* addend) const {
        const bool joins =
            source.row_step == pixels * source.pixel_step && target.row_step == pixels * target.pixel_step;
        const float* const bias = weights_of(place, vectors.begin);
        loops_.multiply({.rows = joins ? 1 : rows,
                         .pixels = joins ? rows * pixels : pixels,
                         .vectors = vectors.size(),
                         .source = source,
                         .bias = bias,
                         .weights = bias + ptrdiff_t{vectors.size()} * lanes_,
                         .slope = place->epilogue().slope,
                         .target = target,
                         .addend = addend != nullptr ? addend + ptrdiff_t{vectors.begin} * lanes_ : nullptr,
                         .addend_step = data_.addend.stride});
    }

    void activate_planes(const Link& link, const LinkTarget& planes, Range vectors, ptrdiff_t floats) const {
        if (link.epilogue().rest == Activation::linear) return;
        for (int v = 0; v < vectors.size(); ++v) {
            kernels_.normalize.activate(
                link.epilogue().rest,
                scratch_pixels(planes.data + v * planes.vector_step, floats / lanes_, lanes_, lanes_));
        }
    }

    /// Whether the last product adds the shortcut in its registers.
    bool adds_in_product() const {
        const Link& last = links_.last();
        return data_.addend.data != nullptr && last.is_pointwise() && last.shape().type == DataType::f32 &&
               last.epilogue().rest == Activation::linear;
    }
    const float* addend_at(size_t pixel) const {
        return adds_in_product() ? data_.addend.pixel<float>(pixel) : nullptr;
    }

    /// Does to some of the result what the last link's loops have left undone.
    void finish(size_t first, size_t end, Range vectors) const {
        const Tensor sums = channels_of(sums_of(first, end), vectors);
        const Tensor y = channels_of(pixel_range(data_.y, first, end), vectors);
        kernels_.normalize.activate(links_.last().epilogue().rest, sums);
        if (y.type != DataType::f32) kernels_.element.convert(sums, 1, y);
        if (data_.addend.data != nullptr && !adds_in_product())
            kernels_.element.add(y, channels_of(pixel_range(data_.addend, first, end), vectors), y);
    }

    /// Where the last link writes some pixels, in FP32.
    Tensor sums_of(size_t first, size_t end) const {
        const Tensor& y = data_.y;
        return y.type == DataType::f32
                   ? pixel_range(y, first, end)
                   : scratch_pixels(own_ + layout_.sums_at, end - first, y.channels, y.channels);
    }
    float* middle(size_t first_pixel) const {
        return layout_.by_panels ? static_cast<float*>(data_.workspace) + first_pixel * lanes_
                                 : own_ + layout_.middle_at;
    }
    const float* weights_of(const ChainLinks::Place& place, int vector) const {
        const std::byte* packed = static_cast<const std::byte*>(data_.packed) + place.packed_offset;
        return reinterpret_cast<const float*>(packed) + place->weights_before(vector);
    }
    Tensor channels_of(const Tensor& pixels, Range vectors) const {
        const int first = vectors.begin * lanes_;
        return pixels.slice(first, std::min(vectors.size() * lanes_, pixels.channels - first));
    }
    LinkTarget in_pixels(const Tensor& pixels, Range vectors) const {
        const Tensor own = channels_of(pixels, vectors);
        return {own.pixel<float>(0), own.stride, ptrdiff_t{layout_.width} * own.stride, lanes_,
                own.channels - (vectors.size() - 1) * lanes_};
    }

    const Kernels& kernels_;
    const LinkKernels& loops_;
    const ChainLinks& links_;
    const ChainLayout& layout_;
    const ChainData& data_;
    int lanes_;
    float* own_;
};

/// Calls visit(image, range) for the parts of [begin, end) that lie in images of `count` items each.
template <typename Visitor>
void for_each_image(size_t begin, size_t end, size_t count, Visitor visit) {
    for (size_t image = begin / count; image * count < end; ++image) {
        const size_t first = image * count;
        visit(static_cast<int>(image), Range{static_cast<int>(std::max(begin, first) - first),
                                             static_cast<int>(std::min(end - first, count))});
    }
}

class BandedChain : public FusedChain {
public:
    BandedChain(const ThreadPool& pool, const ChainLinks& links, bool adds)
        : pool_(pool), links_(links), layout_(pool, links), adds_(adds) {}

    std::string describe() const override {
        std::string text = "chain of";
        for (const ChainLinks::Place& place : {links_.head, links_.depthwise, links_.tail}) {
            if (!place) continue;
            const ConvolutionShape& s = place->shape();
            text += fmt::format(" {0}x{0}/{1}{2},", s.size, s.stride_x,
                                place->is_depthwise() ? " depthwise" : "");
        }
        return fmt::format("{} {}by {}", text, adds_ ? "shortcut, " : "",
                           layout_.by_panels ? "panels" : "rows");
    }

    size_t workspace_bytes() const override {
        return (layout_.shared_floats + pool_.size() * layout_.own_floats) * sizeof(float);
    }

    // A thread gets the same rows from each chain, so most of what it reads is still in its own cache.
    void run(const ChainData& data) const override {
        const int height = layout_.height, panels = links_.front().panels();
        const size_t count = layout_.by_panels ? panels : height;
        pool_.share(layout_.images * count, [&](size_t part, size_t begin, size_t end) {
            const ChainWorker worker(pool_, links_, layout_, data, part);
            for_each_image(begin, end, count, [&](int image, Range range) {
                layout_.by_panels ? worker.run_rows(image, {0, height}, range)
                                  : worker.run_rows(image, range, {0, panels});
            });
        });
        if (!layout_.by_panels || !links_.tail) return;
        const size_t band = static_cast<size_t>(height) * layout_.width;
        pool_.share(data.y.pixels(), [&](size_t part, size_t begin, size_t end) {
            const ChainWorker worker(pool_, links_, layout_, data, part);
            for (size_t first = begin; first < end; first += band)
                worker.run_tail(first, std::min(end, first + band));
        });
    }

private:
    const ThreadPool& pool_;
    ChainLinks links_;
    ChainLayout layout_;
    bool adds_;
};

}  // namespace

std::unique_ptr<FusedChain> plan_banded_chain(const ThreadPool& pool, std::span<const ChainLink> links,
                                              bool adds) {
    ChainLinks places;
    for (const ChainLink& next : links) {
        const auto* link = dynamic_cast<const Link*>(next.plan);
        if (link == nullptr || places.tail) return nullptr;
        const bool is_first = &next == links.data();
        if (link->is_depthwise() ? static_cast<bool>(places.depthwise) : !is_first && !link->is_pointwise())
            return nullptr;
        (link->is_depthwise() ? places.depthwise
         : is_first           ? places.head
                              : places.tail) = {link, next.packed_offset};
    }
    return std::make_unique<BandedChain>(pool, places, adds);
}

}  // namespace stoker
