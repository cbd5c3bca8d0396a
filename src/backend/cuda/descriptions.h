#pragma once

#include <optional>
#include <vector>

#include "backend/cuda/engines.h"

// Our tensors and convolutions in cuDNN's terms, and what it offers for a graph of them.

namespace stoker::cuda {

constexpr int64_t kInputId = 'x', kKernelId = 'w', kOutputId = 'y';
/// In bytes. With less, cuDNN has no engine for tensor cores.
constexpr int64_t kTensorAlignment = 16;

/// A virtual tensor lies between two operations of a graph, and has no memory.
Descriptor describe_tensor(int64_t id, const Tensor& layout, bool is_virtual = false);
/// The operation, with a kernel of kKernelId.
Descriptor describe_convolution(const ConvolutionShape& shape, ConvolutionPass pass, const Descriptor& input,
                                const Descriptor& output);
/// It is yet to be finalized.
Descriptor describe_graph(cudnnHandle_t handle, const std::vector<Descriptor>& operations);

/// Each is an engine with its settings, and they come in cuDNN's order of promise.
std::vector<Descriptor> suggested_configs(const Descriptor& graph, cudnnBackendHeurMode_t mode);

/// What cuDNN says about the engine of a config.
class Notes {
public:
    explicit Notes(const Descriptor& config);

    int64_t number() const { return engine_.integer(CUDNN_ATTR_ENGINE_GLOBAL_INDEX); }
    bool has(cudnnBackendNumericalNote_t note) const;
    bool accurate(DataType type) const;
    /// Such an engine takes seconds for each shape.
    bool compiles_at_run_time() const;

private:
    Descriptor engine_;
    std::vector<cudnnBackendNumericalNote_t> numerical_;
};

/// Nothing if cuDNN cannot make a plan of it after all.
std::optional<Engine> plan_engine(cudnnHandle_t handle, const Descriptor& config);

}  // namespace stoker::cuda
