#include "cli/darknet.h"
#include "stoker/image/codec.h"
#include "stoker/image/draw.h"
#include "stoker/image/transform.h"
#include "stoker/image/video.h"
#include "support/system.h"

namespace stoker::test {
namespace {

constexpr Size kSize{500, 374};
/// Windows' own encoder takes only whole rates.
constexpr double kRate = kOnWindows ? 12 : 12.5;

/// A film in which every third frame is blue, and the others show a photo of broccoli.
void write_film(const Path& file, int frames) {
    Image photo(kSize, 3), blue(kSize, 3);
    resize_linear(load_image(shared_path("datasets/coco-val-sample/images/000000062554.jpg")).image.view(),
                  photo.mutable_view());
    fill_rectangle(blue.mutable_view(), blue.view().bounds(), {20, 40, 200});
    VideoWriter film(file, kSize, kRate);
    for (int i = 0; i < frames; ++i) film.write((i % 3 == 2 ? blue : photo).view());
    film.commit();
}

std::vector<Image> frames_of(const Path& file) {
    VideoReader film(file);
    CHECK(film.frames_per_second() == doctest::Approx(kRate));
    std::vector<Image> frames(1);
    while (film.read(frames.back())) frames.emplace_back();
    frames.pop_back();
    return frames;
}

Arguments demo_command(const Arguments& rest) {
    Arguments arguments{"detector",
                        "demo",
                        shared_file("datasets/coco-val-sample/coco.data"),
                        shared_file("models/yolo-fastest-1.1.cfg"),
                        shared_file("models/yolo-fastest-1.1.weights"),
                        "-nogpu",
                        "-dont_show"};
    arguments.insert(arguments.end(), rest.begin(), rest.end());
    return arguments;
}

/// For tests that need no detections: a grey film, and a detector of one layer whose weights are 0.
Arguments blank_demo(const TempFolder& folder, int frames, const Arguments& rest) {
    Image grey(kSize, 3);
    fill_rectangle(grey.mutable_view(), grey.view().bounds(), {99, 99, 99});
    VideoWriter film(folder / "in.avi", kSize, kRate);
    for (int i = 0; i < frames; ++i) film.write(grey.view());
    film.commit();
    folder.write("a.names", "thing\n");
    folder.write("a.data", "classes=1\nnames=a.names\n");
    folder.write("a.cfg",
                 "[net]\nwidth=32\nheight=32\nchannels=3\n[convolutional]\nfilters=6\nsize=1\nstride="
                 "8\nactivation=linear\n"
                 "[yolo]\nmask=0\nanchors=12,12\nclasses=1\nnum=1\n");
    // The header gives version 0.2, and 24 numbers follow.
    folder.write("a.weights", std::string(20 + 24 * 4, '\0').replace(4, 1, "\2"));
    Arguments arguments{"detector", "demo",       "a.data",  "a.cfg", "a.weights",
                        "-nogpu",   "-dont_show", "-thresh", "0.5"};
    arguments.insert(arguments.end(), rest.begin(), rest.end());
    return arguments;
}

int count_of(std::string_view text, std::string_view part) {
    int count = 0;
    for (size_t at = text.find(part); at != std::string_view::npos; at = text.find(part, at + 1)) ++count;
    return count;
}

int changed_values(const Image& a, const Image& b) {
    REQUIRE(a.size() == b.size());
    int count = 0;
    for (size_t i = 0; i < a.bytes(); ++i) count += std::abs(a.view().pixels[i] - b.view().pixels[i]) > 80;
    return count;
}

TEST_CASE("demo gives every frame its own boxes, in each form of output") {
    if (!have_shared()) return;
    const TempFolder folder;
    // FFmpeg could take it for a protocol, and OpenCV for a pattern.
    const std::string name = kOnWindows ? "100%d.avi" : "pipe:0 100%d.avi";
    write_film(folder / name, 7);
    const Outcome outcome =
        run_darknet_ok(demo_command({name, "-out_filename", "out.mp4", "-json_file_output", "out.json",
                                     "-prefix", "frame", "-ext_output"}),
                       folder.path());
    CHECK(count_of(outcome.out, "Objects:\n\n") == 7);
    CHECK(count_of(outcome.out, "Objects:\n\n\nFPS:") == 2);
    CHECK_CONTAINS(outcome.out, "% \t(left_x:");

    const std::vector<Image> before = frames_of(folder / name), after = frames_of(folder / "out.mp4");
    REQUIRE(after.size() == 7);
    for (size_t i = 0; i < after.size(); ++i)
        CHECK((changed_values(before[i], after[i]) > 1000) == (i % 3 != 2));
    const Image sixth = load_image(folder / "frame_00000006.jpg").image;
    CHECK((sixth.view().pixels[0] < 40 && sixth.view().pixels[2] > 180));

    const std::string json = read_file(folder / "out.json");
    CHECK(json.starts_with(
        "[\n{\n \"frame_id\":1, \n \"objects\": [ \n  {\"class_id\":50, \"name\":\"broccoli\""));
    CHECK_CONTAINS(json, "}, \n{\n \"frame_id\":6, \n \"objects\": [ \n\n ] \n}");
    CHECK(json.ends_with("}\n]"));
}

TEST_CASE("a film is turned as its track's matrix says") {
    const TempFolder folder;
    Image stored({64, 48}, 3);
    fill_rectangle(stored.mutable_view(), stored.view().bounds(), {0, 0, 0});
    fill_rectangle(stored.mutable_view(), {0, 0, 16, 16}, {255, 255, 255});
    VideoWriter film(folder / "a.mp4", stored.size(), kRate);
    for (int i = 0; i < 2; ++i) film.write(stored.view());
    film.commit();

    // ISO 14496-12 shows the point (x, y) at (a x + c y, b x + d y). A phone held upright writes the second.
    std::string bytes = read_file(folder / "a.mp4");
    const size_t track = bytes.rfind("tkhd"), matrix = track + (bytes[track + 4] == 0 ? 44 : 56);
    for (const auto& [a, b, c, d] : {std::array{1, 0, 0, 1}, {0, 1, -1, 0}, {-1, 0, 0, -1}, {0, -1, 1, 0}}) {
        for (const auto& [offset, value] : {std::pair{0, a}, {4, b}, {12, c}, {16, d}}) {
            bytes[matrix + offset] = static_cast<char>(value >> 8);
            bytes[matrix + offset + 1] = static_cast<char>(value);
        }
        const std::vector<Image> frames = frames_of(folder.write("turned.mp4", bytes));
        REQUIRE(frames.size() == 2);
        const ImageView frame = frames[1].view();
        REQUIRE(frame.size() == (a == 0 ? Size{48, 64} : Size{64, 48}));
        const int x = (8 * (a + c) + frame.width) % frame.width,
                  y = (8 * (b + d) + frame.height) % frame.height;
        CHECK(*frame.at(x, y) > 200);
    }
}

TEST_CASE("an interrupted demo leaves a video that plays") {
    const TempFolder folder;
    DarknetProcess demo(blank_demo(folder, 600, {"in.avi", "-out_filename", "out.avi", "-threads", "1"}),
                        folder.path());
    REQUIRE(demo.wait_for_output("FPS:"));
    demo.send(Event::interrupt);
    const Outcome outcome = demo.finish();
    CHECK(outcome.status == 130);
    CHECK(std::ssize(frames_of(folder / "out.avi")) == count_of(outcome.out, "Objects:"));
}

TEST_CASE("-s skips frames, and the video keeps its length") {
    const TempFolder folder;
    const Outcome outcome = run_darknet_ok(
        blank_demo(folder, 10, {"in.avi", "-s", "3", "-out_filename", "out.avi"}), folder.path());
    CHECK(count_of(outcome.out, "Objects:") == 3);
    CHECK(VideoReader(folder / "out.avi").frames_per_second() == doctest::Approx(kRate / 4).epsilon(0.05));
}

TEST_CASE("Darknet's other flags neither fail a run on a file nor keep it from ending") {
    const TempFolder folder;
    const Outcome timed = run_darknet_ok(
        blank_demo(folder, 9, {"in.avi", "-benchmark", "-http_post_host", "localhost/a", "-c", "-1"}),
        folder.path());
    CHECK(count_of(timed.out, "Objects:") == 9);
    CHECK_CONTAINS(timed.err, "warning: -http_post_host has no effect");
    CHECK(timed.err.find("cut short") == std::string::npos);
    const Outcome kept = run_darknet_ok(
        blank_demo(folder, 9, {"in.avi", "-benchmark", "-out_filename", "out.avi"}), folder.path());
    CHECK_CONTAINS(kept.err, "warning: -benchmark has no effect");
    CHECK(frames_of(folder / "out.avi").size() == 9);
}

TEST_CASE("demo keeps a copy of a person's file, and replaces its own") {
    const TempFolder folder;
    const std::array outputs{"out.avi", "out.json", "frame_00000002.jpg"};
    for (const char* name : outputs) folder.write(name, "mine");
    const Arguments arguments = blank_demo(
        folder, 2,
        {"in.avi", "-out_filename", "out.avi", "-json_file_output", "out.json", "-prefix", "frame"});
    CHECK(count_of(run_darknet_ok(arguments, folder.path()).err, "a copy is kept") == 3);
    CHECK(count_of(run_darknet_ok(arguments, folder.path()).err, "a copy is kept") == 0);
    for (const std::string name : outputs) CHECK(read_file(folder / (name + ".bak")) == "mine");
}

TEST_CASE("demo refuses what it cannot read or write, and spares its input") {
    const TempFolder folder;
    folder.write("text.mp4", "no video");
    for (const auto& [arguments, cause] : std::vector<std::pair<Arguments, std::string>>{
             {{"text.mp4"}, "text.mp4: it is damaged"},
             {{"gone.mp4"}, "gone.mp4: cannot be opened"},
             {{"-c", "9999"},
              kOnWindows ? "camera 9999: it is no camera" : "/dev/video9999: there is no such camera"},
             {{"in.avi", "-out_filename", "./in.avi"}, "would write to ./in.avi"},
             {{"in.avi", "-out_filename", "out.gif"}, "must end in .avi"}}) {
        const Outcome outcome = run_darknet(blank_demo(folder, 2, arguments), folder.path());
        CHECK(outcome.status > 0);
        CHECK_CONTAINS(outcome.err, cause);
    }
    CHECK(std::distance(std::filesystem::directory_iterator(folder.path()), {}) == 6);
}

}  // namespace
}  // namespace stoker::test
