#ifndef _WIN32
#include <sys/stat.h>
#endif

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <mutex>
#include <nlohmann/json.hpp>
#include <optional>
#include <thread>

#include "cli/darknet.h"
#include "monitor/viewer.h"
#include "stoker/base/error.h"
#include "stoker/base/streams.h"
#include "stoker/image/codec.h"
#include "stoker/image/draw.h"
#include "stoker/image/video.h"
#include "stoker/live/frame_feed.h"
#include "stoker/monitor/server.h"

namespace stoker::test {
namespace {

using namespace std::chrono_literals;

/// A detector of one layer, which gives a box of 3/4 of the picture to each of 4 x 4 points that is red.
Arguments red_demo(const TempFolder& folder, const Arguments& rest) {
    folder.write("a.names", "red \"thing\"\n");
    folder.write("a.data", "classes=1\nnames=a.names\n");
    folder.write("a.cfg",
                 "[net]\nwidth=32\nheight=32\nchannels=3\n[convolutional]\nfilters=6\nsize=1\nstride=8\n"
                 "activation=linear\n[yolo]\nmask=0\nanchors=24,24\nclasses=1\nnum=1\n");
    // Six biases and six filters, of which the fifth is the objectness.
    std::array<float, 24> numbers{0, 0, 0, 0, -10, 10};
    numbers[18] = 20;
    numbers[19] = -20;
    folder.write("a.weights", std::string(20, '\0').replace(4, 1, "\2") +
                                  std::string(reinterpret_cast<const char*>(numbers.data()), sizeof numbers));
    Arguments arguments{"detector", "demo",     "a.data", "a.cfg",     "a.weights",
                        "-nogpu",   "-threads", "1",      "-dont_show"};
    arguments.insert(arguments.end(), rest.begin(), rest.end());
    return arguments;
}

/// A square picture that is red, at that brightness, around one of the detector's points in its second row.
std::string jpeg_with_red(int side, int column, uint8_t red = 255) {
    Image picture({side, side}, 3);
    fill_rectangle(picture.mutable_view(), picture.view().bounds(), {90, 90, 90});
    fill_rectangle(picture.mutable_view(), {column * side / 4 - side / 8, side / 8, side / 4, side / 4},
                   {red, 0, 0});
    std::string bytes;
    encode_jpeg(picture.view(), 90, bytes);
    return bytes;
}

/// It starts and ends as a JPEG does.
std::string bad_frame() {
    return std::string("\xff\xd8\xff\xc0\x00\x11", 6) + std::string(300, 'x') + "\xff\xd9";
}

/// Serves one picture over and over as MJPEG, on the loopback address.
class NetworkCamera {
public:
    explicit NetworkCamera(std::string picture, int port = 0)
        : server_(StreamServer::start(StreamKind::video, "127.0.0.1", port)), picture_(std::move(picture)) {
        thread_ = std::thread([this] {
            for (; !ending_; std::this_thread::sleep_for(20ms)) {
                const std::scoped_lock lock(mutex_);
                if (!picture_.empty()) server_->send(picture_);
            }
        });
    }
    NetworkCamera(const NetworkCamera&) = delete;
    ~NetworkCamera() {
        ending_ = true;
        thread_.join();
    }

    int port() const { return server_->port(); }
    std::string url() const { return fmt::format("http://me:secret@127.0.0.1:{}/secret?pwd=secret", port()); }

    /// Without a picture it falls silent.
    void show(std::string picture) {
        const std::scoped_lock lock(mutex_);
        picture_ = std::move(picture);
    }

private:
    std::unique_ptr<StreamServer> server_;
    std::mutex mutex_;
    std::string picture_;
    std::atomic<bool> ending_ = false;
    std::thread thread_;
};

size_t count_frames(const Path& file) {
    VideoReader video(file);
    size_t count = 0;
    for (Image frame; video.read(frame);) ++count;
    return count;
}

TEST_CASE("a stream outlasts a bad frame, a new size and a lost server, and Ctrl-C leaves whole files") {
    const TempFolder folder;
    std::optional<NetworkCamera> camera(std::in_place, jpeg_with_red(128, 1));
    const int port = camera->port();
    DarknetProcess demo(red_demo(folder, {camera->url(), "-ext_output", "-out_filename", "out.avi",
                                          "-json_file_output", "out.json", "-timeout_sec", "0"}),
                        folder.path());
    REQUIRE(demo.wait_for_output("width:   96"));
    camera->show(bad_frame());
    std::this_thread::sleep_for(100ms);
    camera->show(jpeg_with_red(256, 1));
    REQUIRE(demo.wait_for_output("width:  192"));
    camera.reset();
    REQUIRE(demo.wait_for_error("Trying again in 1 s"));
    camera.emplace(jpeg_with_red(64, 1), port);
    REQUIRE(demo.wait_for_output("width:   48"));
    camera->show("");
    demo.send(Event::interrupt);

    const Outcome outcome = demo.finish();
    CHECK(outcome.status == 130);
    CHECK_CONTAINS(outcome.err, fmt::format("http://127.0.0.1:{} is back", port));
    CHECK(outcome.err.find(" is back") == outcome.err.rfind(" is back"));
    const std::string json = read_file(folder / "out.json");
    CHECK((outcome.out + outcome.err + json).find("secret") == std::string::npos);
    const auto frames = nlohmann::json::parse(json);
    CHECK(frames.size() == count_frames(folder / "out.avi"));
    CHECK(frames.back()["frame_id"] == frames.size());
}

TEST_CASE("a server that is silent or absent is an error with its cause") {
    const TempFolder folder;
    std::optional<NetworkCamera> camera(std::in_place, "");
    const std::string url = camera->url(), name = fmt::format("http://127.0.0.1:{}", camera->port());
    const Outcome outcome = run_darknet(red_demo(folder, {url, "-timeout_sec", "1"}), folder.path());
    CHECK(outcome.status == 1);
    CHECK_CONTAINS(outcome.err, name + ": no video came for 1 s");
    camera.reset();
    const std::string error = error_of([&] { const VideoReader video(VideoSource::named(url), {}); });
    CHECK((error.starts_with(name) && error.ends_with("refused")));
    // In the wrong place, where it is quoted.
    CHECK_CONTAINS(run_darknet(red_demo(folder, {"-c", url}), folder.path()).err, "not '" + name + "'");
}

TEST_CASE("no way of writing a password shows it") {
    for (const auto& [text, shown] : std::vector<std::pair<std::string, std::string>>{
             {"rtsp://me:secret@cam:554/a", "rtsp://cam:554"},
             {"rtsp://me:se@cr et@cam/a", "rtsp://cam"},
             {"rtsp://me:se/cr#et@cam/a", "rtsp://..."},
             {"http://[::1]:80/user=me_password=secret", "http://[::1]:80"},
             {"http://cam?pwd=se@cret", "http://..."}}) {
        CHECK(VideoSource::named(text).name == shown);
        CHECK(hide_credentials("C:/a: '" + text + "': no") == "C:/a: '" + shown + "': no");
    }
    CHECK_CONTAINS(error_of([] { VideoSource::named("me:secret@cam/a"); }), "the source is no file");
}

TEST_CASE("of live input, only the newest frame is taken") {
    const auto server = StreamServer::start(StreamKind::video, "127.0.0.1", 0);
    FrameFeed feed(VideoSource::named(server->url()), {.timeout_sec = 0});
    while (!server->has_viewers()) std::this_thread::sleep_for(1ms);
    for (size_t sent = 1; sent <= 5; ++sent) {
        server->send(jpeg_with_red(512, 1, static_cast<uint8_t>(40 * sent)));
        while (feed.status().decoded < sent) std::this_thread::sleep_for(1ms);
    }
    const std::vector<Frame> frames = feed.take(4, [] { return false; });
    REQUIRE(frames.size() == 1);
    CHECK(std::abs(*frames[0].image.view().at(128, 128) - 200) < 5);
    CHECK(feed.status().dropped == 4);
}

TEST_CASE("a pipe and a file whose size changes lose only the bad frame, and -track follows the object") {
    std::string film;
    for (int frame = 0; frame < 60; ++frame)
        film += (frame == 30 ? bad_frame() : "") + jpeg_with_red(frame < 20   ? 128
                                                                 : frame < 40 ? 256
                                                                              : 64,
                                                                 1 + frame / 20);
    for (const char* source : {"-", "in.mjpeg"}) {
        const TempFolder folder;
        folder.write("in.mjpeg", film);
        const Outcome outcome = run_darknet_ok(
            red_demo(folder, {source, "-track", "-json_file_output", "out.json"}), folder.path(), film);
        CHECK_CONTAINS(outcome.err, "damaged frames: 1");
        const auto frames = nlohmann::json::parse(read_file(folder / "out.json"));
        REQUIRE(frames.size() == 60);
        for (size_t i = 0; i < frames.size(); ++i) {
            REQUIRE(frames[i]["objects"].size() == 1);
            const auto& object = frames[i]["objects"][0];
            const size_t column = 1 + i / 20;
            CHECK(object["relative_coordinates"]["center_x"].get<double>() == (column + 0.5) / 4);
            CHECK(object["track_id"] == 1);
        }
    }
}

#ifndef _WIN32
TEST_CASE("both ports serve a named pipe's frames, and Ctrl-C ends the wait for more") {
    const TempFolder folder;
    REQUIRE(mkfifo((folder / "pipe").c_str(), 0600) == 0);
    DarknetProcess demo(red_demo(folder, {"pipe", "-mjpeg_port", "0", "-json_port", "0", "-json_file_output",
                                          "out.json", "-log", "log.txt"}),
                        folder.path());
    REQUIRE(demo.wait_for_error("The detections are at"));
    const std::string log = read_file(folder / "log.txt");
    Viewer pictures(static_cast<int>(number_after(log, "video is at http://127.0.0.1:")), "/");
    Viewer detections(static_cast<int>(number_after(log, "detections are at http://127.0.0.1:")), "/");
    CHECK_CONTAINS(pictures.headers(), "multipart/x-mixed-replace; boundary=mjpegstream");
    CHECK_CONTAINS(detections.headers(), "application/json");

    const File pipe = open_for_appending(folder / "pipe");
    for (int frame = 0; frame < 5; ++frame) write_utf8(pipe.get(), jpeg_with_red(512, 1));
    DecodedImage picture;
    Decoder().decode(pictures.body("image/jpeg"), 3, {}, picture);
    REQUIRE(picture.image.size() == Size{512, 512});
    // The box's right side lies on the grey.
    const uint8_t* outline = picture.image.view().at(383, 300);
    CHECK(std::abs(outline[0] - 90) + std::abs(outline[1] - 90) + std::abs(outline[2] - 90) > 60);

    demo.send(Event::interrupt);
    const std::string served = detections.rest();
    CHECK(demo.finish().status == 130);
    CHECK(served == read_file(folder / "out.json"));
    CHECK(nlohmann::json::parse(served)[0]["objects"][0]["name"] == "red \"thing\"");
}
#endif

#ifdef STOKER_HAS_XVFB
TEST_CASE("a window shows the frames, and Q ends the run") {
    const TempFolder folder;
    folder.write("frame.jpg", jpeg_with_red(128, 1));
    folder.write("play.sh", R"(
        unset WAYLAND_DISPLAY SDL_VIDEODRIVER
        export SDL_RENDER_DRIVER=software SDL_FRAMEBUFFER_ACCELERATION=0
        while cat frame.jpg; do sleep 0.05; done | "$@" &
        while kill -0 $!; do
            [ -e seen ] && xdotool search --name '^Demo$' windowfocus key q
            sleep 0.1
        done
        wait $!)");
    constexpr int kLongest = 60;
    Arguments arguments = red_demo(folder, {"-", "-time_limit_sec", std::to_string(kLongest)});
    std::erase(arguments, "-dont_show");
    DarknetProcess demo(arguments, folder.path(), {},
                        {"xvfb-run", "-a", "-s", "-screen 0 320x240x24 -fbdir .", "sh", "play.sh"});
    REQUIRE(demo.wait_for_output("FPS:"));
    // Xvfb keeps its screen in this file, with four bytes for a pixel. The frame's grey is 90, or Z.
    const auto shows_frame = [&] {
        return std::ranges::count(read_file(folder / "Xvfb_screen0"), 'Z') > 128L * 128;
    };
    for (int look = 0; look < 10 * kLongest / 2 && !shows_frame(); ++look) std::this_thread::sleep_for(100ms);
    CHECK(shows_frame());
    folder.write("seen", "");
    const Outcome outcome = demo.finish();
    CHECK(outcome.status == 0);
    // Some versions of xvfb-run join the two streams.
    CHECK(number_after(outcome.out + outcome.err, " frames in ") < kLongest);
}
#endif

}  // namespace
}  // namespace stoker::test
