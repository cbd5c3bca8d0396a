#pragma once

#include <memory>

#include "backend/cpu/piece_moments.h"
#include "backend/cpu/thread_pool.h"

namespace stoker {

/// One of our ways to compute a convolution's output, or backward its input's delta, with FP32 arithmetic.
/// Training packs the kernel for every run, and inference once.
class Convolver {
public:
    /// Source and target may be slices.
    struct Job {
        Tensor source;
        const float* kernel;  ///< Packed, unless packed_floats() is 0.
        Tensor target;
        float* scratch;
        Epilogue epilogue = {nullptr, 1, Activation::linear};  ///< Not for Winograd's method.
        // Forward only.
        const ChannelMap* source_map = nullptr;
        const PieceMoments* moments = nullptr;  ///< Of the target.
    };

    virtual ~Convolver() = default;
    virtual size_t packed_floats() const = 0;
    virtual size_t scratch_floats() const = 0;
    /// In which it measures the target.
    virtual size_t pieces() const = 0;

    virtual void pack(const float* kernel, float* packed) const = 0;
    virtual void run(const Job& job) const = 0;
};

enum class ConvolverUse { forward, backward };

/// By the best of the ways below. A depthwise shape's backward pass is a FusedBackward instead.
std::unique_ptr<Convolver> make_convolver(const ThreadPool& pool, const ConvolutionShape& shape,
                                          ConvolverUse use);

/// For any shape.
std::unique_ptr<Convolver> make_direct_convolver(const ThreadPool& pool, const ConvolutionShape& shape,
                                                 ConvolverUse use);
/// Forward, for a shape that is_depthwise().
std::unique_ptr<Convolver> make_depthwise_convolver(const ThreadPool& pool, const ConvolutionShape& shape);
/// For a shape that suits_winograd().
std::unique_ptr<Convolver> make_winograd_convolver(const ThreadPool& pool, const ConvolutionShape& shape,
                                                   ConvolverUse use);

}  // namespace stoker
