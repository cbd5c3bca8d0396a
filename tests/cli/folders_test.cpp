#include <algorithm>
#include <array>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <set>

#include "cli/darknet.h"
#include "stoker/base/file_system.h"
#include "stoker/base/text.h"
#include "stoker/detect/detector.h"
#include "stoker/image/codec.h"
#include "stoker/image/draw.h"
#include "stoker/image/transform.h"

namespace stoker::test {
namespace {

namespace fs = std::filesystem;

constexpr Colour kRed{255, 0, 0}, kGreen{0, 255, 0};

struct Square {
    int x, y;
    Colour colour = kRed;
};

Image draw_squares(Size size, const std::vector<Square>& squares, int side = 8) {
    Image picture(size, 3);
    fill_rectangle(picture.mutable_view(), picture.view().bounds(), {0, 0, 0});
    for (const Square& square : squares)
        fill_rectangle(picture.mutable_view(), {square.x, square.y, side, side}, square.colour);
    return picture;
}

/// A network made by hand, so that its detections are known: it reports each cell of 8x8 pixels that is red,
/// as class 0, or green, as class 1.
struct SquareFinder : TempFolder {
    SquareFinder() {
        set_keys("");
        write("n.names", "=red\n../green\n");
        std::vector<float> values{0, 0, 0, 0, -12, 0, 0};
        const std::array<std::array<float, 3>, 7> by_colour{
            {{}, {}, {}, {}, {20, 20, -40}, {10, -10, 0}, {-10, 10, 0}}};
        for (const auto& filter : by_colour) {
            for (const float weight : filter) values.insert(values.end(), 64, weight / 64);
        }
        const std::array<int32_t, 5> header{0, 2, 0, 0, 0};
        write("n.weights", std::string(reinterpret_cast<const char*>(header.data()), sizeof header)
                               .append(reinterpret_cast<const char*>(values.data()), 4 * values.size()));
    }

    void set_keys(const std::string& keys) const {
        write("n.cfg", "[net]\nwidth=64\nheight=64\nchannels=3\nbatch=2\nmax_batches=2\n" + keys +
                           "\n[convolutional]\nfilters=7\nsize=8\nstride=8\nactivation=linear\n"
                           "[yolo]\nclasses=2\nnum=1\nmask=0\nanchors=8,8\n");
    }
    void add(std::string_view name, const std::vector<Square>& squares, Size size = {64, 64}) const {
        std::string bytes;
        encode_png(draw_squares(size, squares).view(), bytes);
        write(name, bytes);
    }
    Outcome test(const Arguments& more, std::string_view input = {}) const {
        Arguments all{"detector", "test",   "n.cfg",    "n.weights", "-names",
                      "n.names",  "-nogpu", "-threads", "1"};
        all.insert(all.end(), more.begin(), more.end());
        return run_darknet(all, path(), input);
    }
    std::string read(std::string_view name) const { return read_file(*this / name); }
    /// Those that are not hidden.
    std::string files_in(std::string_view folder) const {
        std::set<std::string> names;
        for (const auto& entry : fs::recursive_directory_iterator(*this / folder)) {
            const std::string name = to_text(entry.path().lexically_relative(*this / folder));
            if (entry.is_regular_file() && name.find(".stoker-") == std::string::npos) names.insert(name);
        }
        std::string text;
        for (const std::string& name : names) text += name + ' ';
        return text;
    }
};

TEST_CASE("folders and lists go to -out_dir in every form, past bad files and without a collision") {
    const SquareFinder project;
    project.add("in/one/a.png", {{8, 16}});
    project.add("in/one/a.bmp", {{40, 8, kGreen}});
    project.add("in/two/a.png", {});
    project.write("in/one/broken.jpg", "no picture");
    project.write("in/list.txt", "\xEF\xBB\xBFtwo/a.png\r\n\r\ngone.png\r\nin/one/a.png\r\n");
    const Outcome run = project.test({"in/one", "in/list.txt", "-out_dir", "out", "-save_crops", "-save_csv",
                                      "-save_coco", "-out", "all.json", "-thin_boxes"});
    CHECK(run.status == 1);
    CHECK_CONTAINS(run.err, "error: in/one/broken.jpg: ");
    CHECK_CONTAINS(run.err, "error: in/list.txt:3: gone.png");
    CHECK_CONTAINS(run.err, "Found 2 objects in 3 pictures");
    CHECK(project.files_in("out") ==
          "crops/=red/one/a-2_1.jpg crops/_.._green/one/a_1.jpg detections.csv detections.json one/a-2.jpg "
          "one/a.jpg two/a.jpg ");
    CHECK_FALSE(fs::exists(project / "predictions.jpg"));

    const Image crop = load_image(project / "out/crops/=red/one/a-2_1.jpg").image;
    CHECK(crop.size() == Size{8, 8});
    CHECK((crop.view().at(0, 0)[0] > 240 && crop.view().at(0, 0)[1] < 15));
    const Image drawn = load_image(project / "out/one/a-2.jpg").image;
    CHECK(drawn.view().at(12, 16)[1] > 100);  // The outline.
    CHECK(drawn.view().at(12, 8)[1] < 40);    // No label.

    CHECK(project.read("out/detections.csv") ==
          "filename,width,height,class,xmin,ymin,xmax,ymax,score\n"
          "\"in/one/a.bmp\",64,64,\"../green\",40.00,8.00,48.00,16.00,0.9996\n"
          "\"in/one/a.png\",64,64,\"'=red\",8.00,16.00,16.00,24.00,0.9996\n");
    const auto coco = nlohmann::json::parse(project.read("out/detections.json"));
    CHECK(coco["images"].size() == 3);
    CHECK(coco["images"][1]["file_name"] == "../in/one/a.png");
    const auto& red = coco["annotations"].at(1);
    CHECK(red["image_id"] == coco["images"][1]["id"]);
    CHECK(red["category_id"] == coco["categories"][0]["id"]);
    CHECK(red["bbox"] == nlohmann::json({8, 16, 8, 8}));
    CHECK(nlohmann::json::parse(project.read("all.json")).at(2)["filename"] == "in/two/a.png");
}

TEST_CASE("many pictures are answered in order, as they are one by one") {
    const SquareFinder project;
    std::string list;
    for (int i = 10; i < 47; ++i) {
        project.add(fmt::format("in/{}.png", i), {{8 * (i % 8), 8 * (i / 8)}});
        list += fmt::format("in/{}.png\n", i);
    }
    project.write("in/20.png", "");
    CHECK(project.test({"in", "-out", "folder.json"}).status == 1);
    CHECK(project.test({"-out", "input.json", "-no_pictures"}, list).status == 1);
    CHECK(nlohmann::json::parse(project.read("folder.json")).size() == 36);
    CHECK(project.read("folder.json") == project.read("input.json"));
}

TEST_CASE("Ctrl-C ends a run over a folder, and every output has the pictures that were done") {
    const SquareFinder project;
    // Each has about a thousand tiles, so the run is far from its end when the first is done.
    constexpr size_t kPictures = 500;
    project.add("a.png", {}, {256, 256});
    const std::string picture = project.read("a.png");
    for (size_t i = 0; i < kPictures; ++i) project.write(fmt::format("in/{}.png", i), picture);
    DarknetProcess run({"detect", "n.cfg", "n.weights", "n.names", "in", "-nogpu", "-threads", "1",
                        "-tile_scale", "4", "-out_dir", "out", "-save_coco", "-out", "all.json"},
                       project.path());
    REQUIRE(run.wait_for_output("Predicted in"));
    run.send(Event::interrupt);
    const Outcome outcome = run.finish();
    CHECK(outcome.status == 130);
    const size_t done = nlohmann::json::parse(project.read("all.json")).size();
    CHECK((done > 0 && done < kPictures));
    CHECK_CONTAINS(outcome.err, fmt::format("Stopped after {} of {} pictures", done, kPictures));
    CHECK(nlohmann::json::parse(project.read("out/detections.json"))["images"].size() == done);
    CHECK(static_cast<size_t>(std::ranges::count(project.files_in("out"), ' ')) == done + 1);
}

TEST_CASE("results are never written among the pictures, nor taken for pictures") {
    const SquareFinder project;
    project.add("in/a.png", {{8, 8}});
    CHECK(project.test({"in", "-out_dir", "in/../in"}).status == 2);
    CHECK_CONTAINS(project.test({"-out_dir", "in"}, "in/a.png\n").err, "a folder of their own");
    CHECK(project.files_in("in") == "a.png ");
    CHECK(project.test({"in", "-save_csv"}).status == 2);
    for (const char* folder : {"in/first", "in/first", "in/second"})
        CHECK_CONTAINS(project.test({"in", "-out_dir", folder}).err, "Found 1 object in 1 picture,");
    CHECK(project.files_in("in") == "a.png first/a.jpg second/a.jpg ");
}

TEST_CASE("new photos are labelled as a set that trains, and no label is replaced") {
    const SquareFinder project;
    project.add("monday/a.png", {{8, 16}});
    project.add("monday/b.png", {{8, 16}});
    project.add("tuesday/a.png", {{0, 0, kGreen}});
    const std::string own = "1 0.5 0.5 0.2 0.2\n", red = "0 0.187500 0.312500 0.125000 0.125000\n";
    project.write("monday/b.txt", own);
    const auto label = [&](const char* folder) {
        return project.test({folder, "-out_dir", "set", "-save_labels"});
    };
    CHECK_CONTAINS(label("monday").err, "1 picture had labels already");
    CHECK(project.read("set/labels/a.txt") == red);
    CHECK(project.read("set/labels/b.txt") == own);
    CHECK(project.read("set/labels/a.png") == project.read("monday/a.png"));

    project.write("set/labels/a.txt", "");
    CHECK_CONTAINS(label("monday").err, "2 pictures had labels already");
    label("tuesday");
    CHECK(project.read("set/labels/a.txt").empty());
    CHECK(project.read("set/labels/a-2.txt").starts_with("1 0.0625"));
    const Outcome check = run_darknet_ok({"detector", "check", "set", "n.cfg", "-json"}, project.path());
    CHECK(nlohmann::json::parse(check.out)["train"]["images"] == 3);

    project.test({"monday", "-save_labels"});
    CHECK(project.files_in("monday") == "a.png a.txt b.png b.txt ");
    CHECK(project.read("monday/a.txt") == red);
    CHECK(project.read("monday/b.txt") == own);
    // What the shell makes of monday/*.
    project.write("monday/classes.txt", project.read("n.names"));
    CHECK(project.test({"monday/a.png", "monday/a.txt", "monday/classes.txt"}).status == 0);
    project.write("n.names", "other\nnames\n");
    CHECK_CONTAINS(label("monday").err, "of other classes");
}

TEST_CASE("a photo that is stored on its side is labelled upright, as training reads it") {
    const SquareFinder project;
    std::string jpeg;
    encode_jpeg(draw_squares({64, 64}, {{16, 0}}, 16).view(), 100, jpeg);
    // EXIF orientation 6: to be turned clockwise.
    constexpr char kExif[] =
        "\xff\xe1\0\x22"
        "Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    project.write("in/a.jpg", jpeg.insert(2, kExif, sizeof kExif - 1));
    project.test({"in", "-out_dir", "out", "-save_labels"});
    CHECK_CONTAINS(project.read("out/labels/a.txt"), "0 0.937500 0.312500 ");
    const Outcome map =
        run_darknet_ok({"detector", "map", "out", "n.cfg", "n.weights", "-nogpu"}, project.path());
    CHECK_CONTAINS(map.out, "TP = 4, FP = 0, FN = 0");
}

TEST_CASE("the cfg's threshold is the default, and a near miss is named") {
    const SquareFinder project;
    project.add("dim.png", {{8, 8, {128, 0, 0}}});
    // The score is sigmoid(20 * 128 / 255 - 12) * sigmoid(10 * 128 / 255).
    CHECK_CONTAINS(project.test({"dim.png"}).err, "The best score was 0.123, for =red, which -thresh 0.12");
    project.set_keys("thresh=0.1");
    CHECK(project.test({"dim.png"}).out.ends_with("=red: 12%\n"));
    CHECK(project.test({"dim.png", "-threshold", "0.2"}).out.ends_with("seconds.\n"));
}

TEST_CASE("-nms and -agnostic_nms decide which boxes and classes stay") {
    const SquareFinder project;
    std::string cfg = project.read("n.cfg");
    project.write("n.cfg", cfg.replace(cfg.find("8,8"), 3, "32,32"));
    // Two yellow neighbours, whose boxes have an IoU of 0.6 and are half of each class.
    project.add("a.png", {{24, 24, {255, 255, 0}}, {32, 24, {255, 255, 0}}});
    const auto lines = [&](Arguments flags) {
        flags.emplace_back("a.png");
        return std::ranges::count(project.test(flags).out, '%');
    };
    CHECK(lines({}) == 2);
    CHECK(lines({"-nms", "0.7"}) == 4);
    CHECK(lines({"-nms", "0"}) == 4);
    CHECK(lines({"-agnostic_nms"}) == 1);
}

TEST_CASE("tiles find what the whole picture is too small for, at any scale and in any order of pixels") {
    const SquareFinder project;
    const std::set<std::array<long, 3>> expected{{0, 4, 4}, {0, 60, 36}, {0, 156, 92}, {1, 68, 60}};
    for (const float scale : {0.5F, 1.F, 2.F}) {
        CAPTURE(scale);
        const auto at = [&](int pixels) { return static_cast<int>(pixels / scale); };
        const Image rgb =
            draw_squares({at(160), at(96)},
                         {{0, 0}, {at(56), at(32)}, {at(152), at(88)}, {at(64), at(56), kGreen}}, at(8));
        Image bgra(rgb.size(), 4);
        for (int y = 0; y < rgb.height(); ++y) {
            for (int x = 0; x < rgb.width(); ++x)
                *std::reverse_copy(rgb.view().at(x, y), rgb.view().at(x + 1, y),
                                   bgra.mutable_view().at(x, rgb.height() - 1 - y)) = 9;
        }
        DetectorOptions options{.batch = 3, .tile_scale = scale};
        options.device = {.kind = DeviceKind::cpu, .threads = 1};
        Detector detector(project / "n.cfg", project / "n.weights", options);
        const Pixels turned(upside_down(bgra.view()), ChannelOrder::bgr);
        DetectorInput input;
        detector.prepare(turned, input);
        for (const Detections& found : {detector.detect(rgb.view(), {0.5F}), detector.detect(turned, {0.5F}),
                                        detector.detect(input, {0.5F})[0]}) {
            std::multiset<std::array<long, 3>> centres;
            for (const long class_id : {0, 1}) {
                for (const Detection& detection : found.by_class[class_id]) {
                    const Box& box = found.boxes[detection.box];
                    centres.insert({class_id, std::lround(160 * box.x), std::lround(96 * box.y)});
                }
            }
            CHECK(std::ranges::equal(centres, expected));
        }
    }
}

TEST_CASE("test, map and check work in tiles when the cfg or a flag says so") {
    const SquareFinder project;
    project.add("set/wide.png", {{56, 32}, {296, 200, kGreen}}, {320, 256});
    project.add("set/small.png", {{32, 8}}, {40, 24});
    CHECK(project.test({"set/wide.png"}).out.ends_with("seconds.\n"));
    CHECK_CONTAINS(project.test({"set", "-tile", "-save_labels"}).err, "Found 3 objects");
    CHECK(project.read("set/wide.txt") ==
          "0 0.187500 0.140625 0.025000 0.031250\n1 0.937500 0.796875 0.025000 0.031250\n");
    CHECK(project.read("set/small.txt") == "0 0.900000 0.500000 0.200000 0.333333\n");
    project.write("set/classes.txt", project.read("n.names"));

    const auto map = [&](const char* flag) {
        return number_after(
            run_darknet_ok({"detector", "map", "set", "n.cfg", "n.weights", "-nogpu", flag}, project.path())
                .out,
            "(mAP@0.50) = ");
    };
    const auto findings = [&] {
        return run_darknet_ok({"detector", "check", "set", "n.cfg"}, project.path()).err;
    };
    CHECK(map("-tile") == 1);
    CHECK_CONTAINS(findings(), "set tile=1");
    project.set_keys("tile=1");
    CHECK(map("-coco") == 1);
    CHECK(map("-no_tile") < 0.3);
    CHECK(findings().find("too small") == std::string::npos);
}

}  // namespace
}  // namespace stoker::test
