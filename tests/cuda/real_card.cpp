// Takes the stand-in's place in gpu_tests, whose test cases then run on the machine's own GPUs.

#include <fmt/core.h>

#include <cstdio>
#include <cstdlib>

#include "cuda/stand_in/stand_in.h"
#include "stoker/backend/devices.h"

namespace stoker::stand_in {
namespace {

/// Not test::skip(), which fails under STOKER_NO_SKIPS: no set-up can install a GPU.
[[noreturn]] void skip_all(const std::string& reason) {
    constexpr int kSkipped = 77;  // SKIP_RETURN_CODE in CMakeLists.txt
    std::printf("skipped: %s\n", reason.c_str());
    std::exit(kSkipped);
}

void refuse() {
    FAIL("only the stand-in can do this; run gpu_tests with --test-suite=gpu");
}

}  // namespace

Installed::Installed(Settings settings) {
    if (std::ssize(settings.cards) > most_cards()) {
        std::filesystem::remove(cache.path());
        skip_all(most_cards() == 0 ? why_no_cuda() : fmt::format("it needs {} GPUs", settings.cards.size()));
    }
    stand_in::settings() = std::move(settings);
    setenv("STOKER_CACHE", cache.path().c_str(), 1);
}

Installed::~Installed() = default;

bool is_in_use() {
    return false;
}

int most_cards() {
    return static_cast<int>(usable_gpus().size());
}

Settings& settings() {
    static Settings ignored;
    return ignored;
}

Counts take_counts() {
    return {};
}

std::vector<int64_t> take_engines_run() {
    return {};
}

void inject_fault(cudaError_t /*error*/, int /*device*/) {
    refuse();
}

void inject_hang(int /*device*/) {
    refuse();
}

void inject_network_error(int /*device*/) {
    refuse();
}

void pass_time(double /*milliseconds*/) {
    refuse();
}

std::string new_nccl_id() {
    refuse();
    return "";
}

void forgive_leaks() {
    refuse();
}

}  // namespace stoker::stand_in
