#pragma once

#include <vector>

#include "backend/cpu/thread_pool.h"

namespace stoker {

/// Attention, both ways. It forms the weights of a few queries at a time, which stay in a thread's cache, so
/// its memory grows with the pixels and not with their square.
class Attender {
public:
    explicit Attender(const ThreadPool& pool) : pool_(pool), scratch_(pool.size()) {}

    void forward(const Tensor& x, const Attention& attention, const Tensor& y);
    void backward(const Tensor& x, const Attention& attention, const Tensor& dy, const Tensor& dx);

private:
    /// For each thread. It is called outside them, where running out of memory can be reported.
    void reserve(size_t floats);

    const ThreadPool& pool_;
    std::vector<std::vector<float>> scratch_;
};

}  // namespace stoker
