#pragma once

// Marks a small function that host code and GPU kernels share. It is always inlined, so that a copy
// compiled for AVX-512 can never be the one that the linker keeps for an older CPU.
#if defined(__CUDACC__)
#define STOKER_INLINE __host__ __device__ __forceinline__
#elif defined(_MSC_VER)
#define STOKER_INLINE __forceinline
#else
#define STOKER_INLINE inline __attribute__((always_inline))
#endif
