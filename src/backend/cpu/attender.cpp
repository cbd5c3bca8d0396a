#include "backend/cpu/attender.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "stoker/base/buffer.h"

namespace stoker {
namespace {

/// Queries at a time: a multiple of every instruction set's block of rows.
constexpr int kQueries = 48;
/// A panel of the widest vectors, in floats.
constexpr size_t kWidestPanel = 32;

/// The left factor of a product.
struct Matrix {
    const float* data;
    ptrdiff_t row_step, column_step;
};

/// One head of one image, in one thread's scratch memory.
class HeadWork {
public:
    HeadWork(const ThreadPool& pool, const Tensor& x, const Attention& attention)
        : kernels_(pool.kernels()),
          x_(x),
          attention_(attention),
          pixels_(x.height * x.width),
          channels_(x.channels / attention.heads),
          key_dim_(attention.key_dim),
          value_dim_(channels_ - 2 * key_dim_),
          scale_(1 / std::sqrt(static_cast<float>(key_dim_))) {}

    /// Enough for backward(), which takes more than forward().
    size_t scratch_floats() const {
        const size_t rows = round_up(pixels_, kWidestPanel) + kQueries;
        return rows * (4 * (channels_ + kWidestPanel) + 2 * size_t{kQueries});
    }

    /// `task` counts the heads through all images.
    void start(size_t task, std::vector<float>& scratch) {
        task_ = task;
        free_ =
            scratch.data() + (0 - reinterpret_cast<uintptr_t>(scratch.data())) / sizeof(float) % kWidestPanel;
        queries_ = take(pixels_, channels_);
        kernels_.element.convert(own_part(x_, 0, pixels_), 1,
                                 scratch_pixels(queries_, pixels_, channels_, channels_));
        keys_ = queries_ + key_dim_;
        values_ = keys_ + key_dim_;
    }

    void forward(int begin, int end, const Tensor& y) {
        const Panels<const float> keys = pack_turned(keys_, key_dim_), values = pack(values_, value_dim_);
        float *weights = take(kQueries, pixels_), *result = take(kQueries, value_dim_);
        for (int first = begin; first < end; first += kQueries) {
            const int count = std::min(kQueries, end - first);
            multiply({query(first), channels_, 1}, keys, count, key_dim_, pixels_, rows(weights, pixels_));
            for (ptrdiff_t i = 0; i < count; ++i) {
                const float log_sum = kernels_.exponential.softmax(weights + i * pixels_, pixels_, scale_);
                if (attention_.log_sums != nullptr)
                    attention_.log_sums[task_ * pixels_ + first + i] = log_sum;
            }
            multiply({weights, pixels_, 1}, values, count, pixels_, value_dim_, rows(result, value_dim_));
            kernels_.element.convert(scratch_pixels(result, count, value_dim_, value_dim_), 1,
                                     own_part(y, first, first + count));
        }
    }

    void backward(const Tensor& dy, const Tensor& dx) {
        const Panels<const float> turned_keys = pack_turned(keys_, key_dim_), keys = pack(keys_, key_dim_),
                                  turned_values = pack_turned(values_, value_dim_);
        float *weights = take(kQueries, pixels_), *deltas = take(kQueries, pixels_);
        float *given = take(kQueries, value_dim_), *query_deltas = take(pixels_, channels_);
        float *key_deltas = query_deltas + key_dim_, *value_deltas = key_deltas + key_dim_;
        for (int first = 0; first < pixels_; first += kQueries) {
            const int count = std::min(kQueries, pixels_ - first);
            kernels_.element.convert(own_part(dy, first, first + count), 1,
                                     scratch_pixels(given, count, value_dim_, value_dim_));
            multiply({query(first), channels_, 1}, turned_keys, count, key_dim_, pixels_,
                     rows(weights, pixels_));
            multiply({given, value_dim_, 1}, turned_values, count, value_dim_, pixels_,
                     rows(deltas, pixels_));
            for (ptrdiff_t i = 0; i < count; ++i) {
                kernels_.exponential.softmax_backward(weights + i * pixels_, pixels_, scale_,
                                                      attention_.log_sums[task_ * pixels_ + first + i],
                                                      deltas + i * pixels_);
            }
            multiply({deltas, pixels_, 1}, keys, count, pixels_, key_dim_,
                     rows(query_deltas + ptrdiff_t{first} * channels_, channels_));
            multiply({deltas, 1, pixels_}, rows(query(first), channels_), pixels_, count, key_dim_,
                     rows(key_deltas, channels_), first > 0);
            multiply({weights, 1, pixels_}, rows<const float>(given, value_dim_), pixels_, count, value_dim_,
                     rows(value_deltas, channels_), first > 0);
        }
        kernels_.element.convert(scratch_pixels(query_deltas, pixels_, channels_, channels_), 1,
                                 own_part(dx, 0, pixels_));
    }

private:
    const float* query(ptrdiff_t pixel) const { return queries_ + pixel * channels_; }

    /// This head's channels of some of this image's pixels.
    Tensor own_part(const Tensor& t, int begin, int end) const {
        const size_t first = task_ / attention_.heads * pixels_;
        const int width = t.channels / attention_.heads;
        return pixel_range(t, first + begin, first + end)
            .slice(static_cast<int>(task_ % attention_.heads) * width, width);
    }

    float* take(size_t row_count, size_t columns) {
        return std::exchange(free_, free_ + round_up(row_count * columns, kWidestPanel));
    }

    template <typename T>
    Panels<T> rows(T* data, ptrdiff_t step) const {
        return {data, step, kernels_.product.panel};
    }

    /// Keys or values as a right factor, with a row for each pixel.
    Panels<const float> pack(const float* source, int width) {
        const ptrdiff_t panel = kernels_.product.panel;
        const Panels<float> packed{take(pixels_, round_up(width, panel)), panel, pixels_ * panel};
        kernels_.product.pack_rows(source, channels_, pixels_, width, packed);
        return {packed.data, packed.row_step, packed.panel_step};
    }
    /// The same with a column for each pixel.
    Panels<const float> pack_turned(const float* source, int width) {
        const ptrdiff_t panel = kernels_.product.panel;
        const Panels<float> packed{take(width, round_up(pixels_, panel)), panel, width * panel};
        kernels_.product.pack_columns(source, channels_, width, pixels_, packed);
        return {packed.data, packed.row_step, packed.panel_step};
    }

    void multiply(const Matrix& a, const Panels<const float>& b, int row_count, int depth, int columns,
                  const Panels<float>& c, bool adds = false) const {
        const ptrdiff_t start = 0;
        kernels_.product.multiply({.rows = row_count,
                                   .columns = columns,
                                   .depth = Runs{&start, 1, depth},
                                   .a = a.data,
                                   .a_row_step = a.row_step,
                                   .a_depth_step = a.column_step,
                                   .b = b,
                                   .c = c,
                                   .adds = adds});
    }

    const Kernels& kernels_;
    const Tensor& x_;
    const Attention& attention_;
    int pixels_, channels_, key_dim_, value_dim_;
    float scale_;
    size_t task_ = 0;
    float *free_ = nullptr, *queries_ = nullptr, *keys_ = nullptr, *values_ = nullptr;
};

}  // namespace

void Attender::reserve(size_t floats) {
    for (std::vector<float>& room : scratch_) room.resize(std::max(room.size(), floats));
}

void Attender::forward(const Tensor& x, const Attention& attention, const Tensor& y) {
    const HeadWork idle(pool_, x, attention);
    reserve(idle.scratch_floats());
    // One image has too few heads for all threads, so its queries are shared out too.
    const size_t tasks = static_cast<size_t>(x.images) * attention.heads, pixels = x.pixels() / x.images;
    const size_t share = round_up(divide_up(pixels, divide_up(pool_.size(), tasks)), kQueries);
    const size_t shares = divide_up(pixels, share);
    pool_.deal(tasks * shares, [&](size_t part, size_t index) {
        HeadWork work = idle;
        work.start(index / shares, scratch_[part]);
        const size_t begin = index % shares * share;
        work.forward(static_cast<int>(begin), static_cast<int>(std::min(begin + share, pixels)), y);
    });
}

void Attender::backward(const Tensor& x, const Attention& attention, const Tensor& dy, const Tensor& dx) {
    const HeadWork idle(pool_, x, attention);
    reserve(idle.scratch_floats());
    pool_.deal(static_cast<size_t>(x.images) * attention.heads, [&](size_t part, size_t task) {
        HeadWork work = idle;
        work.start(task, scratch_[part]);
        work.backward(dy, dx);
    });
}

}  // namespace stoker
