#include "cuda/stand_in/stand_in.h"
#include "stoker/backend/devices.h"
#include "stoker/backend/operation_table.h"
#include "stoker/engine/first_use.h"

namespace stoker::test {

TEST_CASE("the real kernels and plans pass the operation table, in each type and both thread orders" *
          ALSO_ON_A_CARD) {
    const stand_in::Installed machine;
    const auto backend = make_cuda_backend();
    for (const bool reversed : {false, true}) {
        stand_in::settings().reversed = reversed;
        for (const DataType type : {DataType::f32, DataType::f16, DataType::bf16}) {
            if (reversed && type == DataType::bf16) continue;  // its kernels are fp16's but for the rounding
            if (!stand_in::is_in_use() && (reversed || !backend->why_not(type).empty())) continue;
            for (const OperationCase& row : operation_table()) {
                INFO(std::string(name_of(type)), ", reversed ", reversed, ": ", row.name);
                CHECK(check_operation(row, *backend, type) == "");
            }
        }
    }
}

TEST_CASE("a GPU is checked once for each type and driver, and refused while it is wrong") {
    const stand_in::Installed machine;
    const auto launches_of_check = [](DataType type) {
        const auto backend = make_cuda_backend(stand_in::kPlain);
        stand_in::take_counts();
        check_before_first_use(*backend, type);
        return stand_in::take_counts().plain_launches;
    };
    stand_in::settings().distortion = 1.02F;
    for (int attempt = 0; attempt < 2; ++attempt)
        CHECK_CONTAINS(error_of([&] { launches_of_check(DataType::f16); }), "fails the check \"convolution");

    stand_in::settings().distortion = 1;
    CHECK(launches_of_check(DataType::f16) > 0);
    CHECK(launches_of_check(DataType::f16) == 0);
    CHECK(launches_of_check(DataType::f32) > 0);
    CHECK(launches_of_check(DataType::f16) == 0);
    stand_in::settings().driver_version += 10;
    CHECK(launches_of_check(DataType::f16) > 0);
}

TEST_CASE("the first check notices a fault that only a replayed graph has") {
    const stand_in::Installed machine({.overflowing_replay = 1});
    CHECK_CONTAINS(
        error_of([] { check_before_first_use(*make_cuda_backend(stand_in::kPlain), DataType::f16); }),
        "fails the check \"training\"");
}

}  // namespace stoker::test
