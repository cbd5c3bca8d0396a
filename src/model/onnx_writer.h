#pragma once

#include <map>
#include <string>
#include <vector>

#include "stoker/model/calibration.h"
#include "stoker/model/onnx_export.h"
#include "stoker/onnx/graph.h"

namespace stoker {

/// What a layer adds its ONNX nodes through. Batch norm is folded, as by fold_batch_norm().
class OnnxWriter : public LayerContext {
public:
    static constexpr int kChannels = 1;  ///< The axis.

    /// What the heads give, in FP32: each has [batch][its count][4] and [batch][its count][classes].
    struct Slots {
        std::vector<std::string> boxes, scores;
        int64_t count = 0;
    };

    OnnxWriter(onnx::Graph& target, const Model& source, const Parameters& trained,
               const OnnxOptions& options);
    /// Adds all layers. `images` is NCHW, in FP32. Call it once.
    Slots write(const std::string& images);

    onnx::Graph& graph;
    const Parameters parameters;

    std::string input(size_t which = 0);
    /// Some of the channels of an input.
    std::string channels(size_t which, int begin, int end);
    /// One of the layer's arrays, as a constant. One that layers share is stored once.
    std::string array(Role role, const onnx::Integers& shape);
    /// A convolution's input, kernel and bias. In INT8, they are rounded as Stoker rounds them.
    std::vector<std::string> convolution_operands(const onnx::Integers& kernel_shape);
    std::string activate(Activation kind, const std::string& x) { return onnx::activate(graph, kind, x); }
    /// For a head.
    void add_detections(const std::string& boxes, const std::string& scores, int64_t count);

private:
    void write_layer();
    /// The file's, for the output of a layer or for the image.
    Quantization quantization_of(int source) const;
    /// `x` after a QuantizeLinear and a DequantizeLinear, from which a runtime sees that it can use bytes.
    std::string rounded(const std::string& x, Quantization by);

    OnnxPrecision precision_;
    std::vector<LayerQuantization> quantization_;  ///< For each layer; all in floating point, but in INT8.
    std::map<int, std::string> outputs_;           ///< By layer, and for kNetworkInput.
    std::map<size_t, std::string> arrays_;         ///< By their offsets.
    std::map<std::string, std::string> rounded_;
    Slots slots_;
};

}  // namespace stoker
