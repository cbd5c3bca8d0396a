#pragma once

#include <optional>

#include "backend/cuda/engines.h"
#include "stoker/math/activation.h"

namespace stoker::cuda {

/// A convolution, its bias, its activation and a shortcut, with the layouts of their tensors.
struct LayerForm {
    ConvolutionShape shape;
    Activation activation = Activation::linear;
    Tensor x, addend, y;  ///< Their `data` only tells how they are aligned.

    bool has_addend() const { return addend.channels > 0; }
    /// One word, for files and messages.
    std::string name() const;
};

/// Whether cuDNN has the activation, and the tensors are of the type and alignment that it wants.
bool fits_one_graph(const LayerForm& form);
/// cuDNN's precompiled engines want the bias in the tensors' type. The others take FP32.
DataType graph_bias_type(const LayerForm& form);

/// cuDNN's ways to run a layer as one graph. It has precompiled engines only for a bias and ReLU. For the
/// rest it compiles a kernel, which takes a second or two.
class LayerGraph {
public:
    /// Engines that want more than `workspace_bytes` are left out.
    LayerGraph(cudnnHandle_t handle, const LayerForm& form, size_t workspace_bytes);

    /// The first `wanted`, in cuDNN's order of promise.
    std::vector<Engine> precompiled_engines(size_t wanted) const;

    size_t compilable_engines() const { return compilable_.size(); }
    /// Compiles one of those, and returns its plan as text. Empty if that fails.
    std::string compile(size_t index) const;

private:
    cudnnHandle_t handle_;
    size_t workspace_bytes_;
    std::vector<Descriptor> precompiled_, compilable_;
};

/// From the text of LayerGraph::compile(), without compiling again.
Engine load_engine(cudnnHandle_t handle, const std::string& plan);

struct LayerAddresses {
    const void *x, *kernel, *bias;
    const void* addend;  ///< Null if there is none.
    void *y, *workspace;
};
/// The addresses, in the form that a LayerGraph's engines take.
Descriptor describe_operands(const LayerAddresses& addresses);

}  // namespace stoker::cuda
