#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>

namespace stoker {

/// The cores that this process may really use: its affinity mask and its container's quota.
int usable_cores();

/// The bytes that this process can still take without swapping or passing its container's limit.
uint64_t available_memory();

/// The most memory that this process has held so far.
uint64_t peak_memory();

/// Zeroed, page-aligned memory straight from the system, in huge pages where it has them.
void* allocate_pages(size_t bytes);
void free_pages(void* pages, size_t bytes);

/// For pauses below the 16 ms to which Windows rounds up an ordinary sleep.
void sleep_briefly(std::chrono::microseconds pause);

enum class VectorLevel { baseline, avx2, avx512 };

struct CpuInfo {
    std::string name;
    VectorLevel vectors = VectorLevel::baseline;
    bool has_bf16 = false;
    bool has_vnni = false;  ///< At the width of `vectors`.
    bool has_amx = false;   ///< For 8-bit integers.
};

/// The environment variable STOKER_VECTORS (baseline or avx2) lowers the level.
const CpuInfo& cpu_info();
const char* name_of(VectorLevel level);

}  // namespace stoker
