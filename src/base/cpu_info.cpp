#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

#include "stoker/base/system.h"
#include "stoker/base/text.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace stoker {
namespace {

#if defined(__x86_64__)
std::array<unsigned, 4> cpuid(unsigned leaf, unsigned subleaf = 0) {
    std::array<unsigned, 4> registers{};
    __get_cpuid_count(leaf, subleaf, &registers[0], &registers[1], &registers[2], &registers[3]);
    return registers;
}

CpuInfo detect_cpu() {
    CpuInfo info;
    std::array<char, 49> brand{};
    for (size_t i = 0; i < 3; ++i) std::memcpy(&brand[16 * i], cpuid(0x80000002 + i).data(), 16);
    info.name = trim(brand.data());
    // These built-ins also check that the operating system saves the wide registers.
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) info.vectors = VectorLevel::avx2;
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
        info.vectors = VectorLevel::avx512;
        info.has_bf16 = (cpuid(7, 1)[0] >> 5 & 1) != 0;
    }
    return info;
}
#else
CpuInfo detect_cpu() {
    return {.name = "CPU"};
}
#endif

CpuInfo apply_limit(CpuInfo info) {
    const char* limit = std::getenv("STOKER_VECTORS");
    for (const VectorLevel level : {VectorLevel::baseline, VectorLevel::avx2}) {
        if (limit != nullptr && lower_case(limit) == lower_case(name_of(level))) {
            info.vectors = std::min(info.vectors, level);
            info.has_bf16 = false;
        }
    }
    return info;
}

}  // namespace

const CpuInfo& cpu_info() {
    static const CpuInfo info = apply_limit(detect_cpu());
    return info;
}

const char* name_of(VectorLevel level) {
    switch (level) {
        case VectorLevel::avx512: return "AVX-512";
        case VectorLevel::avx2: return "AVX2";
        default: return "baseline";
    }
}

}  // namespace stoker
