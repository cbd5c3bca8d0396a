#include "backend/cpu/cpu_integers.h"

#include <cstring>

#include "backend/cpu/convolutions.h"
#include "backend/cpu/integer_method.h"
#include "stoker/backend/integer_table.h"
#include "stoker/base/console.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

IntegerKernels kernels_for([[maybe_unused]] IntegerSet set) {
    IntegerKernels all;
#define STOKER_TAKE_KERNELS(level, title)                                                    \
    (all.name = (title), level::add_integer_elements(all), level::add_integer_products(all), \
     level::add_integer_transforms(all), all)
#if STOKER_HAS_AVX
    if (set == IntegerSet::avx512_vnni) return STOKER_TAKE_KERNELS(avx512_vnni, "AVX-512 VNNI");
    if (set == IntegerSet::avx2_vnni) return STOKER_TAKE_KERNELS(avx2_vnni, "AVX-VNNI");
    if (set == IntegerSet::avx2) return STOKER_TAKE_KERNELS(avx2, "AVX2");
#endif
    return STOKER_TAKE_KERNELS(baseline, "baseline");
#undef STOKER_TAKE_KERNELS
}

class CpuIntegers : public IntegerOperations {
public:
    CpuIntegers(int threads, IntegerPath path)
        : pool_(threads, VectorLevel::baseline),
          kernels_(kernels_for(path.set)),
          with_library_(path.with_library) {}

    std::string name() const override {
        return std::string(with_library_ ? "oneDNN and " : "") + kernels_.name;
    }

    std::unique_ptr<FusedConvolution> plan(const IntegerConvolution& convolution) override {
        return plan_integer_convolution(pool_, kernels_, with_library_, convolution);
    }

    void sum(const QuantizedTensor& a, const QuantizedTensor& b, Activation activation,
             const QuantizedTensor& y) override {
        const float slope = activation == Activation::linear  ? 1
                            : activation == Activation::leaky ? kLeakySlope
                                                              : 0;
        pool_.share(y.values.pixels(), [&](size_t /*part*/, size_t begin, size_t end) {
            kernels_.sum({pixel_range(a.values, begin, end),
                          b.values.data != nullptr ? pixel_range(b.values, begin, end) : Tensor{},
                          pixel_range(y.values, begin, end), term_factor(a, y), term_factor(b, y),
                          a.quantization.zero_point, b.quantization.zero_point, y.quantization.zero_point,
                          slope});
        });
    }

    void max_pool(const Tensor& x, const PoolWindow& window, const Tensor& y) override {
        pool_.share(y.pixels() / y.width, [&](size_t /*part*/, size_t begin, size_t end) {
            for (size_t row = begin; row < end; ++row) kernels_.max_pool(x, window, row, y);
        });
    }

    void upsample(const Tensor& x, const Tensor& y) override {
        const size_t down = y.height / x.height, across = y.width / x.width;
        pool_.share(y.pixels() / y.width, [&](size_t /*part*/, size_t begin, size_t end) {
            for (size_t row = begin, target = begin * y.width; row < end; ++row) {
                for (int column = 0; column < x.width; ++column) {
                    const auto* source = x.pixel<uint8_t>(row / down * x.width + column);
                    for (size_t i = 0; i < across; ++i)
                        std::memcpy(y.pixel<uint8_t>(target++), source, y.channels);
                }
            }
        });
    }

private:
    ThreadPool pool_;  ///< Only for its threads.
    IntegerKernels kernels_;
    bool with_library_;
};

/// Empty if all is well.
std::string first_fault(IntegerOperations& integers) {
    for (const IntegerCase& row : integer_table()) {
        const std::string fault = row.quick ? check_integers(row, integers) : "";
        if (!fault.empty())
            return fmt::format("INT8 on {} fails the check \"{}\": {}", integers.name(), row.name, fault);
    }
    return {};
}

}  // namespace

std::vector<IntegerPath> integer_paths(VectorLevel level, bool with_library) {
    std::vector<IntegerPath> paths;
    if (level == cpu_info().vectors && level != VectorLevel::baseline && cpu_info().has_vnni) {
        const IntegerSet set = level == VectorLevel::avx512 ? IntegerSet::avx512_vnni : IntegerSet::avx2_vnni;
        if (with_library && cpu_info().has_amx && !describe_onednn().empty()) paths.push_back({set, true});
        paths.push_back({set});
    }
    if (level != VectorLevel::baseline) paths.push_back({IntegerSet::avx2});
    paths.push_back({IntegerSet::baseline});
    return paths;
}

std::unique_ptr<IntegerOperations> make_cpu_integers(int threads, IntegerPath path) {
    return std::make_unique<CpuIntegers>(threads, path);
}

std::unique_ptr<IntegerOperations> choose_integers(int threads, const std::vector<IntegerPath>& paths) {
    std::string fault;
    for (const IntegerPath& path : paths) {
        if (!fault.empty()) print_warning("{}. Slower instructions take its place.", fault);
        std::unique_ptr<IntegerOperations> integers = make_cpu_integers(threads, path);
        fault = first_fault(*integers);
        if (fault.empty()) return integers;
    }
    fail("{}. Use another -precision.", fault);
}

}  // namespace stoker
