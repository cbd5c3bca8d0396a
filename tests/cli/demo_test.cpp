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
                        "-nogpu"};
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

TEST_CASE("an interrupted demo leaves a video that plays") {
    if (!have_shared()) return;
    const TempFolder folder;
    write_film(folder / "in.avi", 150);
    DarknetProcess demo(demo_command({"in.avi", "-out_filename", "out.avi", "-threads", "1"}), folder.path());
    REQUIRE(demo.wait_for_output("FPS:"));
    demo.send(Event::interrupt);
    const Outcome outcome = demo.finish();
    CHECK(outcome.status == 130);
    CHECK(std::ssize(frames_of(folder / "out.avi")) == count_of(outcome.out, "Objects:"));
}

TEST_CASE("demo refuses what it cannot read or write, and spares its input") {
    if (!have_shared()) return;
    const TempFolder folder;
    write_film(folder / "in.avi", 2);
    folder.write("text.mp4", "no video");
    for (const auto& [arguments, cause] : std::vector<std::pair<Arguments, std::string>>{
             {{"text.mp4"}, "text.mp4: it is damaged"},
             {{"gone.mp4"}, "gone.mp4: cannot be opened"},
             {{"in.avi", "-out_filename", "./in.avi"}, "is the video to read"},
             {{"in.avi", "-out_filename", "out.gif"}, "must end in .avi"}}) {
        const Outcome outcome = run_darknet(demo_command(arguments), folder.path());
        CHECK(outcome.status > 0);
        CHECK_CONTAINS(outcome.err, cause);
    }
    CHECK(std::distance(std::filesystem::directory_iterator(folder.path()), {}) == 2);
}

}  // namespace
}  // namespace stoker::test
