#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "stoker/base/process.h"
#include "stoker/base/system.h"
#include "stoker/base/text.h"

#if defined(_MSC_VER) && defined(_M_X64)
#include <intrin.h>
#elif defined(__x86_64__)
#include <cpuid.h>
#endif

namespace stoker {
namespace {

#if defined(__x86_64__) || defined(_M_X64)
using Registers = std::array<uint32_t, 4>;

#if defined(_MSC_VER)
Registers cpuid(uint32_t leaf, uint32_t subleaf = 0) {
    std::array<int, 4> registers{};
    __cpuidex(registers.data(), static_cast<int>(leaf), static_cast<int>(subleaf));
    return std::bit_cast<Registers>(registers);
}

uint32_t saved_registers() {
    return static_cast<uint32_t>(_xgetbv(0));
}
#else
Registers cpuid(uint32_t leaf, uint32_t subleaf = 0) {
    Registers registers{};
    __get_cpuid_count(leaf, subleaf, &registers[0], &registers[1], &registers[2], &registers[3]);
    return registers;
}

uint32_t saved_registers() {
    uint32_t low = 0;
    __asm__ volatile("xgetbv" : "=a"(low) : "c"(0) : "edx");
    return low;
}
#endif

bool has_bits(uint32_t word, std::initializer_list<int> bits) {
    return std::ranges::all_of(bits, [&](int bit) { return (word >> bit & 1) != 0; });
}

/// The CPU must have the instructions, and the operating system must save their registers.
VectorLevel detect_vectors() {
    constexpr int kFma = 12, kXgetbv = 27, kAvx = 28;
    constexpr int kAvx2 = 5, kAvx512F = 16, kAvx512Dq = 17, kAvx512Bw = 30, kAvx512Vl = 31;
    if (cpuid(0)[0] < 7 || !has_bits(cpuid(1)[2], {kFma, kXgetbv, kAvx})) return VectorLevel::baseline;
    const uint32_t features = cpuid(7)[1], saved = saved_registers();
    if (!has_bits(features, {kAvx2}) || !has_bits(saved, {1, 2})) return VectorLevel::baseline;
    return has_bits(features, {kAvx512F, kAvx512Dq, kAvx512Bw, kAvx512Vl}) && has_bits(saved, {5, 6, 7})
               ? VectorLevel::avx512
               : VectorLevel::avx2;
}

CpuInfo detect_cpu() {
    CpuInfo info;
    std::array<char, 49> brand{};
    for (size_t i = 0; i < 3; ++i) std::memcpy(&brand[16 * i], cpuid(0x80000002 + i).data(), 16);
    info.name = trim(brand.data());
    info.vectors = detect_vectors();
    info.has_bf16 = info.vectors == VectorLevel::avx512 && has_bits(cpuid(7, 1)[0], {5});
    constexpr int kAvxVnni = 4, kAvx512Vnni = 11, kAmxTile = 24, kAmxInt8 = 25;
    if (info.vectors == VectorLevel::avx2) info.has_vnni = has_bits(cpuid(7, 1)[0], {kAvxVnni});
    if (info.vectors == VectorLevel::avx512) {
        info.has_vnni = has_bits(cpuid(7)[2], {kAvx512Vnni});
        info.has_amx = has_bits(cpuid(7)[3], {kAmxTile, kAmxInt8}) && has_bits(saved_registers(), {17, 18});
    }
    return info;
}
#else
CpuInfo detect_cpu() {
    return {.name = "CPU"};
}
#endif

CpuInfo apply_limit(CpuInfo info) {
    const std::string limit = environment_variable("STOKER_VECTORS").value_or("");
    for (const VectorLevel level : {VectorLevel::baseline, VectorLevel::avx2}) {
        if (lower_case(limit) == lower_case(name_of(level))) {
            info.vectors = std::min(info.vectors, level);
            info.has_bf16 = info.has_vnni = info.has_amx = false;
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
