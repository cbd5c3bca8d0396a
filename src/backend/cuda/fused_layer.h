#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "backend/cuda/compiled_plans.h"
#include "backend/cuda/convolutions.h"
#include "backend/cuda/kernels/inference.h"
#include "backend/cuda/packed_weights.h"
#include "stoker/backend/fast_paths.h"

namespace stoker::cuda {

/// What the layers of one device share.
struct LayerServices {
    Backend& backend;
    Convolutions& convolutions;
    std::function<Lane()> lane;
    bool has_own_tiles;
    CompiledPlans compiled;
};

/// A convolution with its bias, activation and shortcut. There are several ways to run one. At the first run
/// each is held against the best so far, on the real tensors.
class FusedLayer {
public:
    struct Operands {
        Tensor x, addend, y;
        const std::byte* packed;
        std::byte* workspace;
    };

    FusedLayer(const LayerServices& context, const LayerForm& form);

    const LayerForm& form() const { return form_; }
    size_t workspace_bytes() const { return workspace_bytes_; }
    void run(const Operands& operands);

private:
    using Way = std::function<void(const Operands&)>;
    /// One setting of a way. Making it may take a while, and may throw an Error.
    struct Variant {
        std::string name;
        std::function<Way()> make;
    };

    /// cuDNN's convolution by itself, and where its tensors lie in the workspace.
    struct BareConvolution {
        ConvolutionShape shape;
        ConvolutionPlan* plan = nullptr;
        size_t kernel = 0;
        bool copies_input = false;
        size_t sums = 0, workspace = 0;
    };

    BareConvolution plan_bare(const ConvolutionShape& shape, size_t kernel);
    /// Returns the sums, without the padding.
    Tensor run_bare(const BareConvolution& bare, const Operands& o) const;
    LayerEnding ending_of(const Operands& o) const;

    void run_plainly(const Operands& o) const;
    std::vector<Variant> own_variants() const;
    std::vector<Variant> graph_variants() const;
    Way way_of(const Engine& engine) const;

    void choose(const Operands& operands);
    void challenge(const char* path, const std::vector<Variant>& variants, const Operands& operands,
                   std::vector<float>& expected);
    Contest hold(const std::string& key, const std::vector<Variant>& variants, const Operands& operands,
                 std::vector<float>& expected) const;

    const LayerServices& context_;
    LayerForm form_;
    PackedWeights weights_;
    size_t workspace_bytes_ = 0;
    BareConvolution plain_, padded_;
    Way way_;
    bool is_chosen_ = false;
};

}  // namespace stoker::cuda
