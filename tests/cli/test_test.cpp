#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "cli/darknet.h"
#include "stoker/base/text.h"
#include "stoker/image/codec.h"

namespace stoker::test {
namespace {

constexpr const char* kToilets = "datasets/coco-val-sample/images/000000006818.jpg";

Arguments test_command(const Arguments& rest) {
    Arguments arguments{"detector",
                        "test",
                        shared_file("datasets/coco-val-sample/coco.data"),
                        shared_file("models/yolo-fastest-1.1.cfg"),
                        shared_file("models/yolo-fastest-1.1.weights"),
                        "-device",
                        "cpu"};
    arguments.insert(arguments.end(), rest.begin(), rest.end());
    return arguments;
}

std::vector<std::string_view> pieces_after(std::string_view text, std::string_view mark) {
    std::vector<std::string_view> pieces;
    for (size_t begin = text.find(mark); begin != std::string_view::npos;) {
        const size_t end = text.find(mark, begin + 1);
        pieces.push_back(text.substr(begin, end - begin));
        begin = end;
    }
    return pieces;
}

/// Runs on every image of the COCO sample, named on standard input as its list names them.
Outcome run_on_sample(const TempFolder& folder, const Arguments& flags) {
    const Path sample = shared_path("datasets/coco-val-sample");
    std::filesystem::copy(sample / "images", folder / "images");
    return run_darknet_ok(test_command(flags), folder.path(), read_file(sample / "valid.txt"));
}

std::string golden(std::string_view name) {
    return read_file(shared_path("golden/coco-val-sample") / name);
}

using Object = std::array<double, 6>;

std::vector<Object> objects_of(std::string_view frame) {
    std::vector<Object> objects;
    for (const std::string_view text : pieces_after(frame, "{\"class_id\"")) {
        const auto value = [&](const std::string& key) { return number_after(text, '"' + key + "\":"); };
        objects.push_back({value("class_id"), value("confidence"), value("center_x"), value("center_y"),
                           value("width"), value("height")});
    }
    std::sort(objects.begin(), objects.end());
    return objects;
}

/// `blackened` are the images whose last row Darknet's resize loses.
void check_json(std::string_view ours, std::string_view expected, const std::set<size_t>& blackened) {
    const auto our_frames = pieces_after(ours, "\"frame_id\""),
               frames = pieces_after(expected, "\"frame_id\"");
    REQUIRE(frames.size() == 48);
    REQUIRE(our_frames.size() == frames.size());
    for (size_t i = 0; i < frames.size(); ++i) {
        if (blackened.contains(i)) continue;
        CAPTURE(i);
        CHECK(our_frames[i].starts_with(frames[i].substr(0, frames[i].find('['))));
        const std::vector<Object> found = objects_of(our_frames[i]), wanted = objects_of(frames[i]);
        REQUIRE(found.size() == wanted.size());
        for (size_t object = 0; object < wanted.size(); ++object) {
            for (size_t k = 0; k < Object().size(); ++k)
                CHECK(std::abs(found[object][k] - wanted[object][k]) < 1e-4);
        }
    }
}

/// What is printed for each image, but for the time.
std::vector<std::string> listings_of(std::string_view output) {
    std::vector<std::string> listings;
    for (const std::string_view piece : pieces_after(output, "Enter Image Path: ")) {
        if (const size_t rest = piece.find(" milli-seconds.\n"); rest != std::string_view::npos)
            listings.push_back(std::string(piece.substr(0, piece.find("Predicted in "))) +=
                               piece.substr(rest));
    }
    return listings;
}

TEST_CASE("test prints and writes what Darknet does") {
    if (!have_shared()) return;
    const TempFolder folder;
    const Outcome outcome = run_on_sample(folder, {"-ext_output", "-dont_show", "-out", "result.json"});
    const std::set<size_t> blackened{16, 34, 45};
    check_json(read_file(folder / "result.json"), golden("test-out.json"), blackened);

    const auto ours = listings_of(outcome.out), expected = listings_of(golden("test-ext-output.txt"));
    REQUIRE(expected.size() == 48);
    REQUIRE(ours.size() == expected.size());
    for (size_t i = 0; i < ours.size(); ++i) {
        if (!blackened.contains(i)) CHECK(ours[i] == expected[i]);
    }
    CHECK(pieces_after(outcome.out, "Enter Image Path: ").size() == 49);
}

TEST_CASE("test -letter_box finds what Darknet finds") {
    if (!have_shared()) return;
    const TempFolder folder;
    run_on_sample(folder, {"-letter_box", "-out", "result.json"});
    check_json(read_file(folder / "result.json"), golden("test-out-letter-box.json"),
               {5, 6, 11, 18, 19, 20, 21, 27, 28, 30, 35, 36, 37, 38, 41, 42, 46});
}

TEST_CASE("test on one image draws its boxes and can save them as labels") {
    if (!have_shared()) return;
    const TempFolder folder;
    folder.write("my room.jpg", read_file(shared_path(kToilets)));
    const Outcome outcome =
        run_darknet_ok(test_command({"my room.jpg", "-thresh", "0.33", "-save_labels"}), folder.path());
    CHECK_CONTAINS(outcome.out, "\nmy room.jpg: Predicted in ");
    CHECK(outcome.out.ends_with(" milli-seconds.\ntoilet: 35%\n"));
    CHECK(read_file(folder / "my room.txt") == "61 0.5422 0.7787 0.2953 0.1115\n");

    const Image before = load_image(shared_path(kToilets)).image,
                after = load_image(folder / "predictions.jpg").image;
    REQUIRE(after.size() == before.size());
    const auto change_at = [&](int x, int y) {
        int change = 0;
        for (int c = 0; c < 3; ++c) change += std::abs(after.view().at(x, y)[c] - before.view().at(x, y)[c]);
        return change;
    };
    CHECK(change_at(169, 500) > 100);  // On the box's left edge.
    CHECK(change_at(100, 100) < 30);
}

TEST_CASE("an unreadable image is named and fails the run, but the others are still done") {
    if (!have_shared()) return;
    const TempFolder folder;
    const Outcome outcome = run_darknet(test_command({"-out", "result.json"}), folder.path(),
                                        "gone.jpg\r\n\r\n'" + shared_file(kToilets) + "' \r\n");
    CHECK(outcome.status == 1);
    CHECK_CONTAINS(outcome.err, "gone.jpg");
    CHECK_CONTAINS(outcome.out, "toilet: 35%\ntoilet: 32%\n");
    CHECK_CONTAINS(read_file(folder / "result.json"), "\"frame_id\":2,");
}

TEST_CASE("an -out that cannot be written fails before any work") {
    if (!have_shared()) return;
    const TempFolder folder;
    const Outcome outcome =
        run_darknet(test_command({shared_file(kToilets), "-out", "no/such/result.json"}), folder.path());
    CHECK(outcome.status == 1);
    CHECK_CONTAINS(outcome.err, "result.json");
    CHECK(outcome.out.empty());
}

TEST_CASE("detect has COCO's names anywhere, unless cfg/coco.data gives others") {
    if (!have_shared()) return;
    const TempFolder folder;
    Arguments command{"detect", shared_file("models/yolo-fastest-1.1.cfg"),
                      shared_file("models/yolo-fastest-1.1.weights"), shared_file(kToilets), "-nogpu"};
    CHECK(run_darknet_ok(command, folder.path()).out.ends_with("seconds.\ntoilet: 35%\ntoilet: 32%\n"));

    std::string names;
    for (int i = 0; i < 80; ++i) names += "c" + std::to_string(i) + "\n";
    folder.write("own.names", names);
    folder.write("cfg/coco.data", "names=own.names\n");
    CHECK_CONTAINS(run_darknet_ok(command, folder.path()).out, "c61: 35%");
    command.emplace_back("--skip-classes=2,60-62");
    CHECK(run_darknet_ok(command, folder.path()).out.ends_with("seconds.\n"));
    command.back() = "--skip-classes=80";
    CHECK_CONTAINS(run_darknet(command, folder.path()).err, "from 0 to 79");
}

/// Runs a verb on one picture of 427 x 640, of whose two labels the first is Darknet's surest detection.
Outcome run_on_toilets(const TempFolder& folder, const std::string& verb, const std::string& keys,
                       const Arguments& flags = {}) {
    folder.write("COCO_val2014_0042.b.jpg", read_file(shared_path(kToilets)));
    folder.write("COCO_val2014_0042.b.txt",
                 "61 0.542230 0.778657 0.295315 0.111518\n0 0.5 0.02 0.99 0.002\n");
    folder.write("valid.txt", "COCO_val2014_0042.b.jpg\n");
    folder.write("a.data", "valid=valid.txt\nnames=" + shared_file("models/coco.names") + "\n" + keys);
    Arguments command = test_command(flags);
    command[1] = verb;
    command[2] = "a.data";
    return run_darknet(command, folder.path());
}

TEST_CASE("valid writes Darknet's detection in the forms of VOC and COCO") {
    if (!have_shared()) return;
    const TempFolder folder;
    const double left = (0.542230 - 0.295315 / 2) * 427, top = (0.778657 - 0.111518 / 2) * 640;
    const double width = 0.295315 * 427, height = 0.111518 * 640;
    const auto check_numbers = [](std::string_view text, char separator,
                                  const std::vector<double>& expected) {
        const std::vector<std::string_view> words = split(text, separator);
        REQUIRE(words.size() == expected.size());
        for (size_t i = 0; i < words.size(); ++i) {
            CHECK(words[i].size() - words[i].find('.') == 7);
            CHECK(std::stod(std::string(words[i])) == doctest::Approx(expected[i]).epsilon(1e-4));
        }
    };

    REQUIRE(run_on_toilets(folder, "valid", "").status == 0);
    CHECK(std::distance(std::filesystem::directory_iterator(folder / "results"), {}) == 80);
    const std::string voc = read_file(folder / "results/comp4_det_test_toilet.txt"),
                      id = "COCO_val2014_0042 ";
    REQUIRE(voc.starts_with(id));
    check_numbers(voc.substr(id.size(), voc.find('\n') - id.size()), ' ',
                  {0.351942, left + 1, top + 1, left + width + 1, top + height + 1});

    REQUIRE(run_on_toilets(folder, "valid", "eval=coco\nresults=out\n", {"-out", "mine"}).status == 0);
    const std::string coco = read_file(folder / "out/mine.json"),
                      start = R"({"image_id":42, "category_id":70, "bbox":[)";
    CHECK((coco.starts_with("[\n{") && coco.ends_with("}\n]\n")));
    REQUIRE(coco.find(start) != std::string::npos);
    const std::string rest = coco.substr(coco.find(start) + start.size());
    check_numbers(rest.substr(0, rest.find(']')), ',', {left, top, width, height});
    CHECK(rest.substr(rest.find(']')).starts_with(R"(], "score":0.3519)"));
    CHECK(coco.find('-') == std::string::npos);

    const Outcome refused = run_on_toilets(folder, "valid", "eval=kitti\n");
    CHECK(refused.status == 1);
    CHECK_CONTAINS(refused.err, "eval=kitti is not supported");
}

TEST_CASE("recall prints Darknet's running totals") {
    if (!have_shared()) return;
    const TempFolder folder;
    const Outcome outcome = run_on_toilets(folder, "recall", "");
    CHECK(outcome.status == 0);
    CHECK_CONTAINS(outcome.err, "    0     1     2\tRPs/Img: ");
    CHECK(outcome.err.ends_with("%\tRecall:50.00%\n"));
    // The mean of a perfect overlap and next to none.
    CHECK(std::abs(number_after(outcome.err, "\tIOU: ") - 52) < 2);
}

}  // namespace
}  // namespace stoker::test
