#include "base/win32.h"
#include "train/tiny_project.h"

namespace stoker::test {

TEST_CASE("a checkpoint that a viewer holds stays whole, and the result waits for it") {
    const TinyProject project("", "", "savelast=100");
    const uint32_t expected = undisturbed(project);
    project.train_ok({"-stop_at", "5"});
    const uint32_t earlier = project.checksum("last");

    win32::Handle viewer = win32::open_handle(win32::system_name(project.path() / "out/net_last.weights"),
                                              GENERIC_READ, FILE_SHARE_READ);
    REQUIRE(viewer);
    DarknetProcess process(TinyProject::command({"-resume"}), project.path());
    REQUIRE(process.wait_for_error("close what has the file open"));
    CHECK(project.checksum("last") == earlier);
    viewer.reset();

    const Outcome run = process.finish();
    CHECK(run.status == 0);
    CHECK_CONTAINS(run.err, "net_last.weights: cannot be written: another program has it open");
    CHECK(project.checksum("last") == expected);
}

}  // namespace stoker::test
