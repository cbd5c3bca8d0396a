#include "cli/darknet.h"

namespace stoker::test {
namespace {

TEST_CASE("a small network learns BCCD from scratch") {
    if (!have_shared()) return;
    const TempFolder folder;
    const std::string data = shared_file("datasets/bccd/bccd.data"),
                      cfg = source_file("tests/cli/bccd-small.cfg");
    const Outcome training = run_darknet_ok(
        {"detector", "train", data, cfg, "-map", "-seed", "1", "-backup", "weights"}, folder.path());
    const Outcome judging =
        run_darknet_ok({"detector", "map", data, cfg, "weights/bccd-small_final.weights"}, folder.path());

    const double map = number_after(judging.out, "mean average precision (mAP@0.50) = ");
    MESSAGE("mAP50 ", map);
    CHECK(map >= 0.75);
    CHECK(number_after(training.out, "mean_average_precision (mAP@0.50) = ") ==
          doctest::Approx(map).epsilon(0.002));
}

}  // namespace
}  // namespace stoker::test
