#include "model/layer_tools.h"

namespace stoker {
namespace {

struct Upsample : LayerKind {
    int stride = 2;  ///< A negative one sums blocks instead.
    float scale = 1;

    Shape shape(const LayerContext& at) const override {
        const Shape in = at.input_shape();
        if (stride > 0) return {in.channels, in.height * stride, in.width * stride};
        if (in.height % stride != 0 || in.width % stride != 0)
            fail("stride={} does not divide its input of {}x{}", stride, in.width, in.height);
        return {in.channels, in.height / -stride, in.width / -stride};
    }

    Value forward(Emitter& e) const override {
        const Value y = e.new_output();
        e.add(op::Resample{e.input(), y, scale});
        return y;
    }

    void backward(Emitter& e) const override {
        e.add(op::Resample{e.output_delta(), e.input_delta(), scale});
    }

    std::string to_onnx(OnnxWriter& w) const override {
        const auto factor = static_cast<float>(stride);
        if (stride < 0) {
            const onnx::Integers block(2, -stride);
            return w.graph.times(
                w.graph.node("AveragePool", {w.input()}, {{"kernel_shape", block}, {"strides", block}}),
                scale * factor * factor);
        }
        const std::string scales =
            w.graph.constant(onnx::Type::f32, std::vector<float>{1, 1, factor, factor}, {4});
        return w.graph.times(w.graph.node("Resize", {w.input(), "", scales},
                                          {{"mode", "nearest"},
                                           {"coordinate_transformation_mode", "asymmetric"},
                                           {"nearest_mode", "floor"}}),
                             scale);
    }
};

}  // namespace

KindPointer read_upsample(SectionReader& section, Model& /*model*/, Layer& /*layer*/) {
    Upsample upsample;
    upsample.stride = section.integer("stride", 2, {-64, 64});
    upsample.scale = section.number("scale", 1);
    if (upsample.stride == 0) {
        section.reject("stride", "stride must not be 0");
        upsample.stride = 1;
    }
    return share(upsample);
}

}  // namespace stoker
