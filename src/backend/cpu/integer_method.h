#pragma once

#include <memory>

#include "backend/cpu/integer_kernels.h"
#include "backend/cpu/thread_pool.h"
#include "stoker/backend/integer_operations.h"

// The ways in which the CPU can run a convolution in integers. All give the same sums.

namespace stoker {

struct IntegerJob {
    const ThreadPool& pool;
    IntegerKernels kernels;
    ConvolutionShape shape;
    uint8_t zero_point;  ///< Of the input, and so of its padding.
};

/// It sums weights times bytes, and leaves the zero point to the Ending's biases.
class IntegerMethod {
public:
    virtual ~IntegerMethod() = default;
    virtual size_t packed_bytes() const = 0;
    virtual size_t workspace_bytes() const = 0;
    /// Whether it gets the sums of these weights right for any bytes.
    virtual bool takes(const int8_t* /*weights*/) const { return true; }
    virtual void pack(const int8_t* weights, std::byte* packed) const = 0;
    virtual void run(const Tensor& x, const std::byte* packed, const Ending& ending, const Tensor& y,
                     std::byte* workspace) const = 0;
};

using MethodPointer = std::unique_ptr<IntegerMethod>;

MethodPointer plan_integer_direct(const IntegerJob& job, const ProductForm& form);
MethodPointer plan_integer_depthwise(const IntegerJob& job);
/// Null for a shape that it lacks, or does not pay for.
MethodPointer plan_integer_winograd(const IntegerJob& job);
/// For AMX. Null as above, and in a build without oneDNN.
MethodPointer plan_onednn_integers(const IntegerJob& job);

std::unique_ptr<FusedConvolution> plan_integer_convolution(const ThreadPool& pool,
                                                           const IntegerKernels& kernels, bool with_library,
                                                           const IntegerConvolution& convolution);

/// Lays [filter][run][length] weights out as IntegerProduct::weights, with `depth` of them in a word.
void pack_panels(const int8_t* weights, int filters, int runs, int length, int lanes, int depth,
                 std::byte* panels);

/// The padded rows of an image that `rows` output rows from `first_row` read, as that form's operands.
void stage_band(const IntegerJob& job, const ProductForm& form, const Tensor& x, size_t image, int first_row,
                int rows, std::byte* operands);

/// Calls work(part, image, first row, rows) for bands of at most `most_rows` that cover an output. Each
/// thread keeps to one share from layer to layer, which is then in its own cache.
template <typename Work>
void for_each_band(const ThreadPool& pool, const Tensor& y, int most_rows, Work work) {
    const size_t height = y.height;
    pool.share(y.images * height, [&](size_t part, size_t begin, size_t end) {
        for (size_t rows = 0; begin < end; begin += rows) {
            rows = std::min({static_cast<size_t>(most_rows), end - begin, height - begin % height});
            work(part, begin / height, static_cast<int>(begin % height), static_cast<int>(rows));
        }
    });
}

/// Room for so many bytes and their slack, such that what follows starts a cache line.
constexpr size_t with_slack(size_t bytes) {
    return divide_up(bytes + kIntegerSlack, 128) * 128;
}

}  // namespace stoker
