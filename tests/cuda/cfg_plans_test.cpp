// What real cuDNN offers for the shipped cfgs, on six generations of GPU.

#include <algorithm>
#include <set>

#include "backend/cuda/layer_graph.h"
#include "cuda/stand_in/stand_in.h"
#include "stoker/model/convolution_layer.h"
#include "stoker/model/model.h"

namespace stoker::test {
namespace {

std::set<ConvolutionShape> shipped_shapes() {
    std::set<ConvolutionShape> shapes;
    for (const auto& entry : std::filesystem::directory_iterator(source_path("cfg"))) {
        if (entry.path().extension() != ".cfg") continue;
        const Model model = read_model(entry.path());
        for (const Layer& layer : model.layers) {
            const auto* c = layer.as<ConvolutionLayer>();
            if (c == nullptr) continue;
            const Shape in = model.shape_of(layer.inputs[0]);
            shapes.insert({DataType::f16, model.net.mini_batch, in.height, in.width, in.channels, c->filters,
                           c->size, c->stride_y, c->stride_x, c->padding, c->dilation, c->groups});
        }
    }
    return shapes;
}

void check_engines(cudnnHandle_t handle, const ConvolutionShape& shape, int capability) {
    for (const auto pass :
         {ConvolutionPass::forward, ConvolutionPass::backward_input, ConvolutionPass::backward_kernel}) {
        INFO("sm_", capability, ": ", cuda::name_of(shape, pass));
        const std::vector<cuda::Engine> engines = cuda::find_engines(handle, shape, pass, 1);
        CHECK(!engines.empty());
        const bool depthwise = shape.groups > 1 && shape.groups == shape.channels;
        if (!depthwise)
            CHECK(std::ranges::any_of(engines, &cuda::Engine::tensor_cores) == (shape.type != DataType::f32));
    }
}

}  // namespace

TEST_CASE("every convolution has a plan: on tensor cores in 16 bits, and never in TF32") {
    const std::set<ConvolutionShape> shapes = shipped_shapes();
    REQUIRE(shapes.size() > 50);
    for (const int capability : {75, 80, 86, 89, 90, 120}) {
        const stand_in::Installed machine({.cards = {{.capability = capability}}});
        cudnnHandle_t handle = nullptr;
        cuda::check(cuda::cudnn().create(&handle), "starting");
        for (ConvolutionShape shape : shapes) {
            for (const DataType type : {DataType::f16, DataType::bf16, DataType::f32}) {
                shape.type = type;
                if (type != DataType::bf16 || capability >= 80) check_engines(handle, shape, capability);
            }
        }
        cuda::cudnn().destroy(handle);
    }
}

TEST_CASE("a layer with its bias, activation and shortcut is one graph, for which cuDNN has an engine") {
    for (const int capability : {75, 80, 86, 89, 90, 120}) {
        const stand_in::Installed machine(
            {.cards = {{.capability = capability}}, .lists_compiled_engines = true});
        cudnnHandle_t handle = nullptr;
        cuda::check(cuda::cudnn().create(&handle), "starting");
        using enum Activation;
        for (int index = 0;
             const Activation activation : {linear, relu, relu6, leaky, logistic, swish, mish}) {
            const int size = ++index % 2 == 0 ? 3 : 1, stride = index % 4 == 0 ? 2 : 1;
            const ConvolutionShape shape{DataType::f16, 32, 52, 52, 128, 256, size, stride, stride, size / 2};
            cuda::LayerForm form{shape, activation, shape.input(nullptr), {}, shape.output(nullptr)};
            INFO("sm_", capability, ": ", form.name());
            if (activation == linear || activation == relu)
                CHECK(cuda::LayerGraph(handle, form, SIZE_MAX).precompiled_engines(1).size() == 1);
            form.addend = form.y;
            form.x.stride *= 2;
            form.y.stride *= 2;
            REQUIRE(cuda::fits_one_graph(form));
            CHECK(cuda::LayerGraph(handle, form, SIZE_MAX).compilable_engines() > 0);
        }
        cuda::cudnn().destroy(handle);
    }
}

}  // namespace stoker::test
