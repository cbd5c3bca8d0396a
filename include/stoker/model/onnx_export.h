#pragma once

#include <optional>
#include <string>
#include <vector>

#include "stoker/model/model.h"

namespace stoker {

struct Calibration;

/// What the layers compute in. The inputs, the outputs and the decoding of boxes are the same for all.
enum class OnnxPrecision {
    fp32,
    fp16,
    int8,           ///< With the ranges of Stoker's own INT8 inference.
    symmetric_int8  ///< The same ranges without zero points, which TensorRT lacks.
};

/// The most claims of a picture that take part in NMS, which is as many as TensorRT can sort.
constexpr int kMostOnnxClaims = 3840;

struct OnnxNms {
    std::optional<float> score_above;  ///< Without it, the model's own threshold.
    float threshold = 0.45F;           ///< 0 keeps all boxes.
    bool class_agnostic = false;
    int most_detections = 300;  ///< Up to kMostOnnxClaims.
};

struct OnnxForm {
    OnnxPrecision precision = OnnxPrecision::fp32;
    /// It takes 8-bit pictures of any size, and resizes them.
    bool takes_pixels = false;
    /// It gives the final detections, and not every slot.
    std::optional<OnnxNms> nms;

    bool is_int8() const {
        return precision == OnnxPrecision::int8 || precision == OnnxPrecision::symmetric_int8;
    }
};

struct OnnxOptions {
    OnnxForm form;
    std::vector<std::string> class_names;      ///< Empty if they are unknown.
    const Calibration* calibration = nullptr;  ///< For INT8, which needs it.
};

/// A detector as the bytes of an ONNX file, for any batch size and with its boxes decoded.
/// docs/export.md describes its inputs, outputs and metadata.
std::string export_onnx(const Model& model, const Parameters& parameters, const OnnxOptions& options = {});

}  // namespace stoker
