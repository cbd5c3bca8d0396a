#include <cmath>

#include "backend/case_run.h"
#include "backend/cpu_paths.h"
#include "stoker/backend/operation_table.h"
#include "support/support.h"

namespace stoker::test {
namespace {

void check_table(const CpuOptions& options, std::string_view prefix = "") {
    const auto backend = make_cpu_backend(options);
    for (const DataType type : {DataType::f32, DataType::bf16}) {
        for (const OperationCase& row : operation_table()) {
            if (!row.name.starts_with(prefix)) continue;
            INFO(backend->info().name, ", ", std::string(name_of(type)), ": ", row.name);
            CHECK(check_operation(row, *backend, type) == "");
        }
    }
}

}  // namespace

TEST_CASE("the CPU passes the operation table with each instruction set that it has") {
    for (const CpuOptions& path : cpu_paths()) check_table(path);
}

#if STOKER_HAS_ONEDNN
TEST_CASE("the library's own convolutions pass, in bf16 too") {
    const CpuOptions options{.threads = 2, .convolutions = CpuConvolutions::library};
    // Our own plans gather statistics, so this one is the library's.
    const ConvolutionShape shape{.height = 8, .width = 8, .channels = 16, .filters = 16};
    CHECK(!make_cpu_backend(options)->convolution(shape, ConvolutionPass::forward).gathers_statistics());
    check_table(options, "convolution");
    check_table(options, "inference");
}
#endif

TEST_CASE("the table notices a wrong value and a write past the end") {
    const auto backend = make_cpu_backend();
    const auto check = [&](float factor, int extra_pixels) {
        const OperationCase row{"faulty", [&](CaseRun& r) {
                                    Tensor y = r.tensor({1, 1, 4, 8});
                                    const bool under_test = &r.backend() == backend.get();
                                    r.backend().convert(y, y, under_test ? factor : 1, nullptr);
                                    y.width += under_test ? extra_pixels : 0;
                                    r.backend().zero(y.slice(0, 1));
                                }};
        return check_operation(row, *backend, DataType::f32);
    };
    CHECK(check(1, 0) == "");
    CHECK_CONTAINS(check(1.001F, 0), "is right");
    CHECK_CONTAINS(check(1, 1), "overwritten");
}

TEST_CASE("the table notices a number where infinity is right") {
    const auto backend = make_cpu_backend();
    const OperationCase row{"finite", [&](CaseRun& r) {
                                const Tensor y = r.tensor({1, 1, 4, 8}, {}, 1, 2);
                                r.backend().convert(y, y, &r.backend() == backend.get() ? 1 : INFINITY,
                                                    nullptr);
                            }};
    CHECK_CONTAINS(check_operation(row, *backend, DataType::f32), "where inf is right");
}

}  // namespace stoker::test
