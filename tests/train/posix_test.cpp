#include <sys/resource.h>

#include <thread>

#include "train/tiny_project.h"

namespace stoker::test {
namespace {

void limit_file_size(const DarknetProcess& process, rlim_t bytes) {
    const rlimit limit{bytes, RLIM_INFINITY};
    REQUIRE(prlimit(process.id(), RLIMIT_FSIZE, &limit, nullptr) == 0);
}

}  // namespace

TEST_CASE("a full disk keeps the last pair whole, and the result waits for room") {
    const TinyProject project("", "", "savelast=5");
    const uint32_t expected = undisturbed(project);
    project.train_ok({"-stop_at", "5"});
    const uint32_t earlier = project.checksum("last");
    // First there is no room for any weights; then for the weights, but not for their state.
    const size_t weights_bytes = project.weights("last").size();
    DarknetProcess process(TinyProject::command({"-resume"}), project.path(), "",
                           {"prlimit", fmt::format("--fsize={}:", weights_bytes - 1)});
    REQUIRE(process.wait_for_error("Make room"));
    CHECK(project.checksum("last") == earlier);
    limit_file_size(process, weights_bytes);
    for (int i = 0; i < 20000 && !project.files().contains("net_final.weights"); ++i)
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
    CHECK(project.checksum("last") == earlier);
    limit_file_size(process, RLIM_INFINITY);
    const Outcome run = process.finish();
    CHECK(run.status == 0);
    CHECK_CONTAINS(run.err, "still whole");
    CHECK(project.checksum("final") == expected);
    CHECK(project.checksum("last") == expected);
}

TEST_CASE("a closed output pipe loses nothing") {
    const TinyProject project("max_batches=200");
    const uint32_t expected = undisturbed(project);
    for (const char* reader : {"head -n 12", "true"}) {
        DarknetProcess(TinyProject::command({}), project.path(), "",
                       {"sh", "-c", fmt::format(R"("$0" "$@" 2>&1 | {})", reader)})
            .finish();
        CHECK(project.checksum("final") == expected);
        project.remove_checkpoints();
    }
}

}  // namespace stoker::test
