#pragma once

#include <optional>
#include <span>
#include <string>

#include "backend/cuda/gpu.h"
#include "backend/cuda/layer_graph.h"
#include "stoker/base/files.h"

namespace stoker::cuda {

/// The plans that cuDNN has compiled for one kind of GPU. Each is a file in the user's cache, so that it is
/// compiled only once.
class CompiledPlans {
public:
    /// Of cuDNN's engines for a layer, so many of the most promising are compiled.
    static constexpr size_t kForEachLayer = 2;

    struct Layer {
        LayerForm form;
        size_t workspace_bytes = 0;
    };

    explicit CompiledPlans(Gpu gpu) : gpu_(std::move(gpu)) {}

    /// Compiles those that are missing, on all cores and in this order. What has not begun after some seconds
    /// is left to the next run.
    void compile(cudnnHandle_t handle, std::span<const Layer> layers) const;

    /// Nothing if it has not been compiled or its file is damaged, and empty if cuDNN could not compile it.
    std::optional<std::string> find(const LayerForm& form, size_t index) const;

private:
    std::string key(const LayerForm& form, size_t index) const;
    void compile_one(const Layer& layer, size_t index) const;

    Gpu gpu_;
};

}  // namespace stoker::cuda
