#pragma once

#include "backend/cuda/cudnn_api.h"
#include "stoker/backend/convolution.h"

namespace stoker::cuda {

/// One of cuDNN's ways to run a convolution pass, ready to execute.
struct Engine {
    Descriptor plan;
    /// The engine's number and settings, which mean the same for one GPU and one version of cuDNN.
    std::string name;
    size_t workspace_bytes = 0;
    bool tensor_cores = false;
    /// Whether it adds in the same order every time.
    bool repeatable = true;
};

/// The first `wanted` engines in cuDNN's order of promise that are accurate enough, and if possible
/// repeatable and modest in memory. In a 16-bit type one of them uses tensor cores, if any does.
/// In FP32, where the fastest engines are often not repeatable, a few of those come on top.
std::vector<Engine> find_engines(cudnnHandle_t handle, const ConvolutionShape& shape, ConvolutionPass pass,
                                 size_t wanted);

/// The addresses, in the form that any engine takes. Here even the kernel's delta has the shape's type.
Descriptor describe_operands(const ConvolutionData& data);

/// Queues the pass, which overwrites its result.
cudnnStatus_t execute(cudnnHandle_t handle, const Engine& engine, const Descriptor& operands);

/// One word, for files and messages.
std::string name_of(const ConvolutionShape& shape, ConvolutionPass pass);

}  // namespace stoker::cuda
