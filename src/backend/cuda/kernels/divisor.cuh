#pragma once

#include "backend/cuda/kernels/launch.cuh"

#include "stoker/backend/tensor.h"

namespace stoker::cuda {

/// Divides numbers below 2^31 by multiplying and shifting: a GPU has no integer divider.
class Divisor {
public:
    explicit Divisor(uint32_t divisor) : divisor_(divisor) {
        while ((uint64_t{1} << shift_) < divisor) ++shift_;
        multiplier_ = static_cast<uint32_t>((((uint64_t{1} << shift_) - divisor) << 32) / divisor + 1);
    }

    __device__ __forceinline__ int value() const { return static_cast<int>(divisor_); }
    __device__ __forceinline__ int quotient(uint32_t number) const {
        return static_cast<int>((__umulhi(number, multiplier_) + number) >> shift_);
    }

private:
    uint32_t divisor_, shift_ = 0, multiplier_ = 0;
};

struct Position {
    int image, row, column;
};

/// Turns a tensor's pixel numbers into positions, and back.
class PixelGrid {
public:
    explicit PixelGrid(const Tensor& tensor) : height_(tensor.height), width_(tensor.width) {
        require(tensor.pixels() < (size_t{1} << 31), "fewer than 2^31 pixels in a mini-batch");
    }

    __device__ __forceinline__ int height() const { return height_.value(); }
    __device__ __forceinline__ int width() const { return width_.value(); }

    __device__ __forceinline__ Position position(uint32_t pixel) const {
        const int line = width_.quotient(pixel);
        const int image = height_.quotient(line);
        return {image, line - image * height(), static_cast<int>(pixel) - line * width()};
    }
    __device__ __forceinline__ uint32_t pixel(int image, int row, int column) const {
        return (image * height() + row) * width() + column;
    }

private:
    Divisor height_, width_;
};

}  // namespace stoker::cuda
