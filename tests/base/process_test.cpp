#include "stoker/base/process.h"

#include <thread>

#include "stoker/base/modules.h"
#include "stoker/base/per_thread.h"
#include "stoker/base/system.h"
#include "support/support.h"

namespace stoker::test {

TEST_CASE("each thread has an object of its own, which ends with it") {
    using Token = std::shared_ptr<int>;
    const auto token = std::make_shared<int>();
    for (int round = 0; round < 20; ++round) {
        bool kept = false;
        std::thread([&] {
            per_thread<Token>() = token;
            kept = per_thread<Token>() == token;
        }).join();
        CHECK(kept);
    }
    CHECK(per_thread<Token>() == nullptr);
    // MinGW's join() may return a moment before the thread is gone.
    for (int wait = 0; wait < 5000 && token.use_count() > 1; ++wait)
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    CHECK(token.use_count() == 1);
}

TEST_CASE("the machine's figures follow what the process does") {
    CHECK((usable_cores() >= 1 && usable_cores() <= machine_cores()));
    constexpr size_t kBytes = 100'000'000;
    REQUIRE(available_memory() > kBytes);
    auto* pages = static_cast<volatile char*>(allocate_pages(kBytes));
    CHECK((pages[kBytes - 1] == 0));
    for (size_t at = 0; at < kBytes; at += 4096) pages[at] = 1;
    CHECK(peak_memory() > kBytes);
    free_pages(const_cast<char*>(pages), kBytes);
}

TEST_CASE("the program finds itself, and names a module that is missing") {
    CHECK(executable_path().stem() == "base_tests");
    const TempFolder folder;
    CHECK_CONTAINS(error_of([&] { load_module_function(folder / "缺少.dll", "entry"); }), "缺少.dll: ");
}

}  // namespace stoker::test
