#include "cli/darknet.h"
#include "stoker/base/text.h"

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

// From the sources of AlexeyAB's Darknet and of hank-ai's.
constexpr std::string_view kBothProgramsFlags =
    "-avgframes 3 -benchmark -benchmark_layers -c 0 -chart c.png -clear -cuda_debug_sync -dont_show "
    "-dontdraw_bbox "
    "-ext_output -gpus 0 -height 416 -hier 0.5 -i 0 -iou_thresh 0.5 -json_file_output j.json -json_port 8070 "
    "-http_post_host localhost -letter_box -map -mAP_epochs 4 -mjpeg_port 8090 -nogpu -num_of_clusters 6 "
    "-out o.json -out_filename o.avi "
    "-points 11 -prefix p -s 1 -save_labels -show -show_imgs -thresh 0.3 -time_limit_sec 5 -width 416 "
    "-boxes -camera 0 -color -colour -dontfuse -fp16 -fp32 -fuse -heatmap -heatmaps -log l.txt -nms 0.4 "
    "-nmsthresh 0.4 -noboxes -nocolor -nocolour -nofuse -noshow -random -saveweights 500 -show_details "
    "-skipclasses 1 -threshold 0.3 -trace -verbose numofclusters 6";

TEST_CASE("every flag of both programs is taken by every verb of theirs") {
    const TempFolder folder;
    for (const std::string verb :
         {"train", "test", "demo", "map", "valid", "recall", "calc_anchors", "detect"}) {
        CAPTURE(verb);
        Arguments command = verb == "detect" ? Arguments{verb} : Arguments{"detector", verb, "gone.data"};
        if (verb != "calc_anchors") command.insert(command.end(), {"gone.cfg", "gone.weights"});
        for (const std::string_view word : split(kBothProgramsFlags, ' ')) command.emplace_back(word);
        // It gets as far as reading its files.
        const Outcome outcome = run_darknet(command, folder.path());
        CHECK_MESSAGE(outcome.status == 1, outcome.err);
        CHECK_CONTAINS(outcome.err, "error: gone.");
        CHECK_CONTAINS(outcome.err, "warning: -heatmaps has no effect");
    }
    CHECK_CONTAINS(
        run_darknet({"partial", "gone.cfg", "a", "b", "1", "-i", "0", "-cuda_debug_sync"}, folder.path()).err,
        "error: gone.cfg");
    const Outcome refused =
        run_darknet({"export", "a.cfg", "a.weights", "a.onnx", "-fuse", "-noboxes"}, folder.path());
    CHECK(refused.status == 2);
    CHECK_CONTAINS(refused.err, "cannot do -noboxes: the file always gives boxes");
}

TEST_CASE("a build without CUDA passes over -i, but not a plain demand for a GPU") {
    if (!have_shared()) return;
    const TempFolder folder;
    if (run_darknet_ok({"version"}, folder.path()).out.find("CUDA: not in this build") == std::string::npos)
        return;
    Arguments command{"detector",
                      "test",
                      shared_file("models/yolo-fastest-1.1.cfg"),
                      shared_file("models/coco.names"),
                      shared_file("models/yolo-fastest-1.1.weights"),
                      "-i",
                      "0"};
    CHECK_CONTAINS(run_darknet_ok(command, folder.path()).err, "warning: -i 0 is passed over");
    command.insert(command.end(), {"-device", "cuda"});
    CHECK_CONTAINS(run_darknet(command, folder.path()).err, "a GPU was asked for");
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
