#include "backend/cpu/thread_pool.h"

#include <exception>
#include <utility>

#if defined(_OPENMP)
#include <omp.h>
#endif
#if defined(__SSE2__) || defined(_M_X64)
#include <xmmintrin.h>
#endif

namespace stoker {
namespace {

#define STOKER_KERNELS(level)                                                               \
    Kernels {                                                                               \
        level::element_kernels(), level::exponential_kernels(), level::gate_kernels(),      \
            level::normalize_kernels(), level::product_kernels(), level::spatial_kernels(), \
            level::stencil_kernels(), level::winograd_kernels()                             \
    }

Kernels kernels_for([[maybe_unused]] VectorLevel level) {
#if STOKER_HAS_AVX
    if (level == VectorLevel::avx512) return STOKER_KERNELS(avx512);
    if (level == VectorLevel::avx2) return STOKER_KERNELS(avx2);
#endif
    return STOKER_KERNELS(baseline);
}

/// Fading momentum and background deltas reach the subnormal range, where arithmetic is many times slower.
void flush_subnormals() {
#if defined(__SSE2__) || defined(_M_X64)
    _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
#endif
}

/// That this thread leads.
thread_local Crew* own_crew = nullptr;

}  // namespace

ThreadPool::ThreadPool(int threads, VectorLevel level)
    : threads_(STOKER_HAS_OPENMP ? threads : 1),
      level_(STOKER_HAS_AVX ? level : VectorLevel::baseline),
      kernels_(kernels_for(level_)) {}

void ThreadPool::activate() const {
    flush_subnormals();  // each time, as a KeptFloatEnvironment may have undone it on this thread
    thread_local int active_threads = 0;
    if (active_threads == threads_) return;
#if defined(_OPENMP)
    if (omp_in_parallel() != 0) return;  // a setting made here would end with the region
#endif
    active_threads = threads_;
#if defined(_OPENMP)
    omp_set_dynamic(0);
    omp_set_num_threads(threads_);
#endif
#pragma omp parallel
    flush_subnormals();
}

Crew* ThreadPool::crew_standing_by() const {
    const bool fits =
        own_crew != nullptr && !own_crew->is_busy() && std::cmp_equal(own_crew->size(), threads_);
    return fits ? own_crew : nullptr;
}

void ThreadPool::keep_awake(const std::function<void()>& body) const {
    if (threads_ == 1 || own_crew != nullptr) return body();
    Crew crew(threads_);
    std::exception_ptr fault;  // it must not leave an OpenMP region
    each([&](size_t part) {
        if (part > 0) return crew.serve(part);
        own_crew = &crew;
        try {
            body();
        } catch (...) {
            fault = std::current_exception();
        }
        own_crew = nullptr;
        crew.dismiss();
    });
    if (fault) std::rethrow_exception(fault);
}

void convert_tensor(const ThreadPool& pool, const Tensor& x, float factor, const Tensor& y) {
    pool.deal_ranges(y.pixels(), y.channels, [&](size_t begin, size_t end) {
        pool.kernels().element.convert(pixel_range(x, begin, end), factor, pixel_range(y, begin, end));
    });
}

}  // namespace stoker
