#include <cmath>

#include "backend/case_run.h"
#include "backend/cpu/cpu_integers.h"
#include "backend/cpu_paths.h"
#include "stoker/backend/integer_table.h"
#include "stoker/backend/operation_table.h"
#include "support/messages.h"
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

TEST_CASE("each way of computing in integers gives the reference's bytes") {
    for (const int threads : {1, 3}) {
        for (const IntegerPath& path : integer_paths(cpu_info().vectors, true)) {
            const auto integers = make_cpu_integers(threads, path);
            for (const IntegerCase& row : integer_table()) {
                INFO(integers->name(), " on ", threads, " threads: ", row.name);
                CHECK(check_integers(row, *integers) == "");
            }
        }
    }
}

TEST_CASE("a kernel is rounded for each filter, and with headroom no four weights can overflow 16 bits") {
    const std::vector<float> kernel = {2.54F, -1, 0.011F, 0, 2, 0, 0, 0.5F, 1, 1, -1, 0, 1, 0.5F, 1, -0.5F};
    const float biases[] = {0.3F, -1};
    const RoundedKernel full = round_kernel(kernel.data(), biases, 2, 8, 0.5F, false);
    CHECK(std::vector<int>(full.weights.begin(), full.weights.begin() + 10) ==
          std::vector{127, -50, 1, 0, 100, 0, 0, 25, 127, 127});
    CHECK(full.biases == std::vector<int32_t>{30, -254});
    const RoundedKernel narrow = round_kernel(kernel.data(), biases, 2, 8, 0.5F, true);
    CHECK(narrow.weights[0] + narrow.weights[4] == 126);
    CHECK(std::vector<int>(narrow.weights.begin() + 8, narrow.weights.end()) ==
          std::vector{36, 36, -36, 0, 36, 18, 36, -18});
}

#if STOKER_HAS_ONEDNN
TEST_CASE("the library's integer sums are right, and it is passed over where they saturate") {
    const IntegerPath library{IntegerSet::baseline, true};
    // These rows have no headroom, and are wide enough for the library.
    const auto saturates = [](const IntegerCase& row) {
        const bool has_stride = row.name.find('/') != std::string::npos;
        return row.name == "integer convolution 1x1" ||
               (row.name.starts_with("integer convolution 3x3") && !has_stride);
    };
    bool is_exact = true;
    for (const IntegerCase& row : integer_table()) {
        const std::string fault = check_integers(row, *make_cpu_integers(2, library));
        if (!saturates(row)) CHECK_MESSAGE(fault == "", row.name);
        is_exact = is_exact && fault.empty();
    }
    const Messages messages;
    CHECK(choose_integers(2, {library, {}})->name() == (is_exact ? "oneDNN and baseline" : "baseline"));
    CHECK(messages.text().empty() == is_exact);
}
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
