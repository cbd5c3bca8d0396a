#include "cli/darknet.h"

namespace stoker::test {
namespace {

TEST_CASE("the maintained fork's spellings work, and -log keeps both streams") {
    if (!have_shared()) return;
    const TempFolder folder;
    const Outcome outcome =
        run_darknet_ok({"Detector", "-noshow", "--Threads", "1", "--map", "TEST",
                        shared_file("datasets/coco-val-sample/images/000000006818.jpg"),
                        shared_file("models/yolo-fastest-1.1.weights"), "--log=all.txt",
                        shared_file("datasets/coco-val-sample/coco.data"), "extoutput", "-nocolor", "--trace",
                        "-save-weights", "5", shared_file("models/yolo-fastest-1.1.cfg") + "\r"},
                       folder.path());
    CHECK_CONTAINS(outcome.out, "toilet: 35%\t(left_x:");
    CHECK_CONTAINS(outcome.err, "warning: -map has no effect on `detector test`");
    CHECK_CONTAINS(outcome.err, "dropout");
    CHECK(read_file(folder / "all.txt") == outcome.err + outcome.out);
}

TEST_CASE("a wrong command line is named, with what was likely meant") {
    const TempFolder folder;
    for (const auto& [arguments, advice] : std::vector<std::pair<Arguments, std::string>>{
             {{"detector", "-dont_show", "vaild", "a.data"}, "Did you mean `detector valid`?"},
             {{"recall"}, "Did you mean `detector recall`?"},
             {{"detector", "demo", "-outfilname", "a.avi"}, "Did you mean -out_filename?"},
             {{"detector", "map", "a.cfg", "a.weights"}, "DATA is required"},
             {{"detector", "map", "a", "b", "c", "-report", "-coco"}, "-report needs a value"},
             {{"detector", "demo", "a", "b", "c", "ftp://localhost/a.avi"}, "starts with one of these"},
             {{"partial", "a", "b", "c", "1", "-map"}, "has no flag -map"}}) {
        const Outcome outcome = run_darknet(arguments, folder.path());
        CHECK(outcome.status == 2);
        CHECK_CONTAINS(outcome.err, advice);
    }
}

TEST_CASE("the file to write is never taken for the file to read") {
    if (!have_shared()) return;
    const TempFolder folder;
    const std::string weights = read_file(shared_path("models/yolo-fastest-1.1.weights"));
    folder.write("in.bin", weights);
    folder.write("out.weights", weights);
    run_darknet_ok({"partial", "in.bin", shared_file("models/yolo-fastest-1.1.cfg"), "out.weights", "3"},
                   folder.path());
    CHECK(std::filesystem::file_size(folder / "in.bin") == weights.size());
    CHECK(std::filesystem::file_size(folder / "out.weights") < weights.size());
}

TEST_CASE("help can be asked for in any place") {
    const TempFolder folder;
    CHECK_CONTAINS(run_darknet_ok({"detector", "--help"}, folder.path()).out, "darknet detector recall");
    CHECK_CONTAINS(run_darknet_ok({"help", "detector", "calcanchors"}, folder.path()).out,
                   "darknet detector calc_anchors");
    CHECK_CONTAINS(run_darknet_ok({"detector", "valid", "a.cfg", "-h"}, folder.path()).out, "-skip_classes");
}

}  // namespace
}  // namespace stoker::test
