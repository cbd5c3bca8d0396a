#include "stoker/backend/integer_table.h"

#include <cmath>

#include "backend/case_run.h"
#include "stoker/backend/devices.h"
#include "stoker/backend/operation_table.h"

namespace stoker {
namespace {

using enum Activation;
using enum DataType;

/// Seeded bytes, or floats from -2 to 2. A slice lies between 3 and 5 other channels.
Tensor operand(CaseRun& r, DataType type, Extent extent, bool sliced) {
    const int channels = extent.channels;
    extent.channels += sliced ? 8 : 0;
    return (type == u8 ? r.byte_tensor(extent) : r.fp32_tensor(extent)).slice(sliced ? 3 : 0, channels);
}

struct Convolution {
    const char* name;
    Extent input;
    int filters, size, stride;
    Activation activation = leaky;
    bool quick = false;
    DataType type = u8;
    bool sliced = false;
    /// All weights are 127 or -127, and the bytes are near 255. That saturates products of 16 bits.
    bool extreme = false;
    int padding = size / 2;
};

constexpr int kDepthwise = 0;
constexpr bool kQuick = true, kSliced = true, kExtreme = true;

constexpr Convolution kConvolutions[] = {
    {"1x1", {1, 3, 7, 70}, 40, 1, 1, leaky, kQuick},
    {"1x1, narrow", {2, 19, 23, 8}, 4, 1, 1, linear},
    {"1x1, odd slices", {2, 5, 5, 13}, 27, 1, 1, relu, false, u8, kSliced},
    {"1x1 to floats", {1, 2, 4, 24}, 51, 1, 1, linear, kQuick, f32},
    {"1x1, many weights", {1, 10, 11, 520}, 260, 1, 1, relu},
    {"1x1, stride 2", {1, 7, 6, 16}, 16, 1, 2},
    {"1x1, extreme", {1, 1, 7, 64}, 32, 1, 1, linear, kQuick, u8, false, kExtreme},
    {"1x1, mish", {1, 3, 3, 16}, 20, 1, 1, mish, false, f32, kSliced},
    {"1x1, hard swish", {1, 3, 3, 16}, 20, 1, 1, hard_swish, false, f32},
    {"1x1, two panels that hang over", {1, 5, 7, 20}, 59, 1, 1, relu, kQuick},
    {"1x1, three panels that hang over", {1, 3, 9, 12}, 91, 1, 1, linear},
    {"3x3/2 on an image", {2, 9, 11, 3}, 8, 3, 2, leaky, kQuick},
    {"3x3/2 in several bands", {1, 30, 90, 24}, 36, 3, 2, relu, false, u8, kSliced},
    {"3x3", {1, 7, 9, 32}, 32, 3, 1, leaky, kQuick},
    {"3x3 in several blocks", {2, 22, 21, 32}, 48, 3, 1, relu, false, u8, kSliced},
    {"3x3, filters shared out", {1, 8, 10, 64}, 192, 3, 1, linear},
    {"3x3 in two spans", {1, 7, 7, 288}, 48, 3, 1},
    {"3x3 without padding", {1, 12, 9, 32}, 32, 3, 1, swish, false, f32, false, false, 0},
    {"3x3, the largest sums of Winograd's", {1, 7, 7, 112}, 32, 3, 1, linear, false, u8, false, kExtreme},
    {"3x3, sums too large for Winograd's", {1, 7, 7, 128}, 32, 3, 1, linear, false, u8, false, kExtreme},
    {"5x5", {1, 6, 7, 5}, 9, 5, 1},
    {"2x2", {1, 6, 8, 7}, 17, 2, 2, linear, false, u8, false, false, 0},
    {"depthwise 3x3", {2, 5, 7, 24}, kDepthwise, 3, 1, leaky, kQuick},
    {"depthwise 3x3, stride 2", {1, 9, 12, 20}, kDepthwise, 3, 2, relu, kQuick, u8, kSliced},
    {"depthwise 3x3, narrow", {1, 11, 13, 3}, kDepthwise, 3, 1, linear, false, u8, kSliced},
    {"depthwise 3x3, extreme", {1, 4, 5, 16}, kDepthwise, 3, 1, linear, false, u8, false, kExtreme},
    {"depthwise 5x5", {1, 6, 6, 17}, kDepthwise, 5, 1, linear, kQuick},
    {"depthwise 5x5, stride 2", {2, 8, 11, 40}, kDepthwise, 5, 2, leaky, kQuick, f32},
    {"depthwise 7x7", {1, 3, 9, 12}, kDepthwise, 7, 1},
    {"depthwise 2x2, stride 3", {1, 11, 10, 9}, kDepthwise, 2, 3},
};

void run_convolution(CaseRun& r, IntegerOperations& integers, const Convolution& c) {
    const int filters = c.filters == kDepthwise ? c.input.channels : c.filters;
    const ConvolutionShape s{c.type,
                             c.input.images,
                             c.input.height,
                             c.input.width,
                             c.input.channels,
                             filters,
                             c.size,
                             c.stride,
                             c.stride,
                             c.padding,
                             1,
                             c.filters == kDepthwise ? filters : 1};
    const size_t taps = s.kernel_count() / filters;
    std::vector<float> kernel(s.kernel_count()), bias(filters);
    for (size_t i = 0; i < kernel.size(); ++i)
        kernel[i] = c.extreme ? (i / taps % 2 == 0 ? 1 : -1) : r.random().uniform(-1, 1);
    for (float& value : bias) value = r.random().uniform(-1, 1);
    const Tensor x = operand(r, u8, c.input, c.sliced);
    if (c.extreme) {
        for (size_t i = 0; i < x.count(); ++i) x.pixel<uint8_t>(0)[i] |= 0xf8;
    }
    // A few outputs saturate, and most do not.
    const auto count = static_cast<float>(taps);
    const Quantization output{c.extreme ? count / 32 : std::sqrt(count) / 64,
                              c.activation == relu && !c.sliced ? 0 : 121};
    const std::unique_ptr<FusedConvolution> plan = integers.plan({s, c.activation, {0.02F, 77}, output});
    const Tensor y = operand(r, c.type, {s.images, s.output_height(), s.output_width(), filters}, c.sliced);
    void* packed = r.workspace(plan->packed_bytes());
    plan->pack(kernel.data(), bias.data(), packed);
    plan->run(x, packed, y, r.workspace(plan->workspace_bytes()));
}

void add_sum(std::vector<IntegerCase>& table, const std::string& name, std::vector<DataType> terms,
             DataType type, Activation activation, bool sliced) {
    const auto run = [=, terms = std::move(terms)](CaseRun& r, IntegerOperations& integers) {
        const Extent extent{2, 3, 5, sliced ? 75 : 11};
        const QuantizedTensor a{operand(r, terms[0], extent, sliced), {0.013F, 140}};
        const QuantizedTensor b{terms.size() > 1 ? operand(r, terms[1], extent, false) : Tensor{},
                                {0.021F, 35}};
        integers.sum(a, b, activation, {operand(r, type, extent, sliced), {0.0147F, 90}});
    };
    table.push_back({name, run, !sliced});
}

std::vector<IntegerCase> make_table() {
    std::vector<IntegerCase> table;
    for (const Convolution& c : kConvolutions) {
        table.push_back({std::string("integer convolution ") + c.name,
                         [&c](CaseRun& r, IntegerOperations& integers) { run_convolution(r, integers, c); },
                         c.quick});
    }
    add_sum(table, "quantize", {f32}, u8, linear, false);
    add_sum(table, "quantize slices", {f32}, u8, linear, true);
    // A layer that was silent during calibration has so small a scale that its steps overflow 32 bits.
    table.push_back({"quantize far past the range", [](CaseRun& r, IntegerOperations& integers) {
                         const Extent extent{1, 3, 5, 75};
                         const Tensor x = operand(r, f32, extent, false);
                         integers.sum({x, {}}, {}, linear, {operand(r, u8, extent, false), {1e-12F, 90}});
                     }});
    add_sum(table, "sum of bytes", {u8, u8}, u8, linear, false);
    add_sum(table, "sum of bytes, leaky", {u8, u8}, u8, leaky, true);
    add_sum(table, "sum of bytes and floats", {u8, f32}, f32, relu, true);
    add_sum(table, "sum of floats and bytes", {f32, u8}, f32, linear, true);
    for (const PoolWindow window : {PoolWindow{2, 2, 2, 0}, PoolWindow{5, 1, 1, 2}, PoolWindow{2, 1, 1, 0}}) {
        const auto run = [window](CaseRun& r, IntegerOperations& integers) {
            const Tensor x = operand(r, u8, {2, 5, 7, window.stride_x == 2 ? 70 : 19}, true);
            const Extent pooled{2, 4 / window.stride_y + 1, 6 / window.stride_x + 1, x.channels};
            integers.max_pool(x, window, operand(r, u8, pooled, true));
        };
        table.push_back({"max pool of bytes, size " + std::to_string(window.size) + ", stride " +
                             std::to_string(window.stride_x),
                         run, window.stride_x == 2});
    }
    for (const int stride : {1, 2}) {
        const auto run = [stride](CaseRun& r, IntegerOperations& integers) {
            const Tensor x = operand(r, u8, {2, 3, 4, 19}, true);
            integers.upsample(x, operand(r, u8, {2, 3 * stride, 4 * stride, 19}, true));
        };
        table.push_back({"upsample bytes, stride " + std::to_string(stride), run});
    }
    return table;
}

}  // namespace

const std::vector<IntegerCase>& integer_table() {
    static const std::vector<IntegerCase> table = make_table();
    return table;
}

std::string check_integers(const IntegerCase& row, IntegerOperations& integers) {
    const std::unique_ptr<Backend> host = make_reference_backend();
    const auto run = [&](CaseRun& r) {
        row.run(r, &r.backend() == host.get() ? integers : *r.backend().integers());
    };
    return check_operation({row.name, run}, *host, f32);
}

}  // namespace stoker
