#pragma once

#include <oneapi/dnnl/dnnl.hpp>
#include <tuple>

#include "stoker/backend/convolution.h"

// Our tensors and shapes in oneDNN's terms.

namespace stoker::onednn {

using dnnl::memory;

inline const dnnl::engine& cpu_engine() {
    static const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
    return engine;
}

inline memory::data_type type_of(DataType type) {
    return type == DataType::bf16 ? memory::data_type::bf16 : memory::data_type::f32;
}

inline memory::desc describe(const Tensor& t) {
    return {{t.images, t.channels, t.height, t.width}, type_of(t.type), memory::format_tag::nhwc};
}

/// In our layout, or in whichever one oneDNN prefers.
inline memory::desc describe_kernel(const ConvolutionShape& s, DataType type, bool ours) {
    memory::dims dims = {s.filters / s.groups, s.channels / s.groups, s.size, s.size};
    if (s.groups > 1) dims.insert(dims.begin(), s.groups);
    const auto our_layout = s.groups > 1 ? memory::format_tag::gohwi : memory::format_tag::ohwi;
    return {dims, type_of(type), ours ? our_layout : memory::format_tag::any};
}

/// oneDNN 3 dropped the descriptor that oneDNN 2 builds first; the arguments are the same.
template <typename Primitive, typename... Hint, typename... Arguments>
typename Primitive::primitive_desc make_description(const dnnl::post_ops& ending,
                                                    const std::tuple<Hint...>& hint,
                                                    const Arguments&... arguments) {
    dnnl::primitive_attr attributes;
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    attributes.set_post_ops(ending);
#if DNNL_VERSION_MAJOR >= 3
    return {cpu_engine(), arguments..., std::get<Hint>(hint)..., attributes};
#else
    return {typename Primitive::desc(arguments...), attributes, cpu_engine(), std::get<Hint>(hint)...};
#endif
}

inline memory unbound(const memory::desc& description) {
    return {description, cpu_engine(), DNNL_MEMORY_NONE};
}

}  // namespace stoker::onednn
