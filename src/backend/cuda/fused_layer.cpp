#include "backend/cuda/fused_layer.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <exception>

#include "stoker/backend/agreement.h"
#include "stoker/base/error.h"

namespace stoker::cuda {
namespace {

constexpr size_t kTilesTimed = 3, kEnginesTimed = 4;
constexpr size_t kAlignment = 256;

/// The plain way's result is not finite, so nothing can be proven on it.
struct Inconclusive : std::exception {};

/// The plain way rounds up to three times, and a folded batch norm may then cancel most of a sum.
double tolerance_of(DataType type) {
    return type == DataType::f32 ? 1e-3 : type == DataType::f16 ? 1e-2 : 5e-2;
}

float factor_of(const Tensor& x) {
    return x.type == DataType::u8 ? 1.F / 255 : 1;
}

}  // namespace

FusedLayer::FusedLayer(const LayerServices& context, const LayerForm& form)
    : context_(context),
      form_(form),
      weights_(form.shape),
      plain_(plan_bare(form.shape, 0)),
      padded_(plan_bare(weights_.padded, weights_.padded_kernel)) {}

FusedLayer::BareConvolution FusedLayer::plan_bare(const ConvolutionShape& shape, size_t kernel) {
    const Tensor& x = form_.x;
    BareConvolution bare{shape, &context_.backend.convolution(shape, ConvolutionPass::forward), kernel};
    bare.copies_input = x.type != shape.type || x.channels != shape.channels || !x.dense() ||
                        reinterpret_cast<uintptr_t>(x.data) % 16 != 0;
    bare.sums = bare.copies_input ? round_up(shape.input(nullptr).bytes(), kAlignment) : 0;
    bare.workspace = bare.sums + round_up(shape.output(nullptr).bytes(), kAlignment);
    workspace_bytes_ = std::max(workspace_bytes_, bare.workspace + bare.plan->workspace_bytes());
    return bare;
}

Tensor FusedLayer::run_bare(const BareConvolution& bare, const Operands& o) const {
    if (bare.copies_input) {
        const Tensor copy = bare.shape.input(o.workspace);
        copy.channels > o.x.channels ? pad(context_.lane(), o.x, copy, factor_of(o.x))
                                     : convert(context_.lane(), o.x, copy, factor_of(o.x), nullptr);
    }
    const Tensor sums = bare.shape.output(o.workspace + bare.sums);
    bare.plan->run({bare.copies_input ? o.workspace : o.x.data,
                    const_cast<std::byte*>(o.packed) + bare.kernel, sums.data, o.workspace + bare.workspace});
    return sums.slice(0, form_.shape.filters);
}

LayerEnding FusedLayer::ending_of(const Operands& o) const {
    return {1, reinterpret_cast<const float*>(o.packed + weights_.fp32_bias), form_.activation, o.addend,
            o.y};
}

void FusedLayer::run_plainly(const Operands& o) const {
    Backend& backend = context_.backend;
    const Tensor sums = run_bare(plain_, o);
    const Tensor& result = o.y.type == sums.type ? o.y : sums;
    backend.normalize(sums, {.bias = ending_of(o).bias, .activation = form_.activation}, result);
    if (form_.has_addend()) backend.add(result, o.addend, result);
    if (o.y.type != sums.type) backend.convert(sums, o.y, 1, nullptr);
}

std::vector<FusedLayer::Variant> FusedLayer::own_variants() const {
    std::vector<Variant> variants;
    const auto add = [&](std::string name, auto convolve) {
        const Way way = [this, convolve](const Operands& o) {
            LayerEnding ending = ending_of(o);
            ending.factor = factor_of(o.x);
            convolve(context_.lane(), form_.shape, o.x, o.packed + weights_.own_kernel, ending);
        };
        variants.push_back({std::move(name), [way] { return Way(way); }});
    };
    if (weights_.is_depthwise && form_.x.type == form_.shape.type) add("depthwise", convolve_depthwise);
    if (!context_.has_own_tiles) return variants;
    for (const int tile : suitable_tiles(context_.lane(), form_.shape, form_.x)) {
        if (variants.size() == kTilesTimed) break;
        add(tile_name(tile),
            [tile](const Lane& lane, const auto&... rest) { convolve_in_tiles(lane, tile, rest...); });
    }
    return variants;
}

FusedLayer::Way FusedLayer::way_of(const Engine& engine) const {
    if (engine.workspace_bytes > workspace_bytes_) fail("its plan wants more memory than there is for it");
    const size_t bias = graph_bias_type(form_) == DataType::f32 ? weights_.fp32_bias : weights_.rounded_bias;
    return [this, engine, bias](const Operands& o) {
        const LayerAddresses addresses{o.x.data,      o.packed, o.packed + bias,
                                       o.addend.data, o.y.data, o.workspace};
        context_.lane();  // makes the device current
        check(execute(context_.convolutions.handle(), engine, describe_operands(addresses)),
              "running a fused layer");
    };
}

std::vector<FusedLayer::Variant> FusedLayer::graph_variants() const {
    if (!fits_one_graph(form_)) return {};
    cudnnHandle_t handle = context_.convolutions.handle();
    std::vector<Variant> variants;
    try {
        for (const Engine& engine :
             LayerGraph(handle, form_, workspace_bytes_).precompiled_engines(kEnginesTimed))
            variants.push_back({engine.name, [this, engine] { return way_of(engine); }});
    } catch (const Error&) {
        context_.backend.finish();  // another cuDNN may refuse the graph, and then the other ways remain
    }
    for (size_t index = 0; index < CompiledPlans::kForEachLayer; ++index) {
        const std::string plan = context_.compiled.find(form_, index).value_or("");
        if (plan.empty()) continue;
        variants.push_back({fmt::format("compiled{}", index),
                            [this, handle, plan] { return way_of(load_engine(handle, plan)); }});
    }
    return variants;
}

void FusedLayer::run(const Operands& operands) {
    if (!is_chosen_) choose(operands);
    way_(operands);
}

void FusedLayer::choose(const Operands& operands) {
    way_ = [this](const Operands& o) { run_plainly(o); };
    const Way with_ending = [this](const Operands& o) {
        const Tensor sums = run_bare(padded_, o);
        end_layer(context_.lane(), sums, ending_of(o));
    };
    // Where the plain way takes two launches as well, it is the same thing.
    const bool saves_work =
        form_.has_addend() || form_.y.type != form_.shape.type || padded_.shape != plain_.shape;
    std::vector<float> expected;
    try {
        if (saves_work)
            challenge("layer-ending", {{"own", [&] { return Way(with_ending); }}}, operands, expected);
        challenge("own-layer", own_variants(), operands, expected);
        challenge("cudnn-layer", graph_variants(), operands, expected);
    } catch (const Inconclusive&) {  // NOLINT(bugprone-empty-catch): the best way so far stays, for this run
    }
    is_chosen_ = true;
}

void FusedLayer::challenge(const char* path, const std::vector<Variant>& variants, const Operands& operands,
                           std::vector<float>& expected) {
    if (variants.empty()) return;
    // A later run may have compiled more variants, and those deserve a contest too.
    const std::string name = fmt::format("{},{},variants={}", path, form_.name(), variants.size());
    const std::string key = fmt::format("variant={}", name);
    if (!context_.backend.fast_paths()->takes(name, [&] { return hold(key, variants, operands, expected); }))
        return;
    const auto best = std::ranges::find(variants, context_.convolutions.cache().winner(key), &Variant::name);
    try {
        if (best != variants.end()) way_ = best->make();
    } catch (const Error&) {
        context_.backend.finish();  // a plan that no longer loads is no fault, unless the device has failed
    }
}

// Each way overwrites y and leaves its inputs alone, so running them all does no harm.
Contest FusedLayer::hold(const std::string& key, const std::vector<Variant>& variants,
                         const Operands& operands, std::vector<float>& expected) const {
    Backend& backend = context_.backend;
    if (expected.empty()) {
        run_plainly(operands);
        expected = sample_values(backend, operands.y);
    }
    if (!std::ranges::all_of(expected, [](float value) { return std::isfinite(value); }))
        throw Inconclusive();

    way_(operands);
    std::vector<std::function<void()>> works = {[&] { way_(operands); }};
    std::vector<const Variant*> agreeing;
    std::string fault;
    for (const Variant& variant : variants) {
        try {
            const Way way = variant.make();
            backend.zero(operands.y);
            way(operands);
            fault =
                disagreement(expected, sample_values(backend, operands.y), tolerance_of(form_.shape.type));
            if (!fault.empty()) continue;
            works.emplace_back([way, &operands] { way(operands); });
            agreeing.push_back(&variant);
        } catch (const Error& error) {
            backend.finish();  // throws if the device itself has failed
            fault = error.what();
        }
    }
    if (agreeing.empty()) return {.fault = fault};
    const std::vector<double> seconds = backend.fast_paths()->seconds(works);
    const auto best = std::min_element(seconds.begin() + 1, seconds.end());
    context_.convolutions.cache().remember(key, agreeing[best - seconds.begin() - 1]->name);
    return {.plain_seconds = seconds[0], .fast_seconds = *best};
}

}  // namespace stoker::cuda
