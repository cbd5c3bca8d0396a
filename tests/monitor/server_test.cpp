#include "stoker/monitor/server.h"

#include "monitor/runs.h"
#include "monitor/viewer.h"
#include "stoker/image/codec.h"

namespace stoker::test {
namespace {

Size size_of(const std::string& picture) {
    DecodedImage decoded;
    Decoder().decode(picture, 3, {}, decoded);
    return decoded.original;
}

}  // namespace

TEST_CASE("the chart is served as a picture, and as a stream that follows the run") {
    const TempFolder folder;
    MonitorOptions options = options_in(folder);
    options.port = 0;
    Monitor monitor(options, 0, "");
    const int port = monitor.port().value_or(0);
    CHECK(size_of(Viewer(port, "/chart.png").body("image/png")) == Size{1200, 1000});

    Viewer viewer(port, "/");
    CHECK_CONTAINS(viewer.headers(), "multipart/x-mixed-replace; boundary=mjpegstream");
    const std::string first = viewer.body("image/jpeg");
    run(monitor, 1, 100);
    std::string next = first;
    for (int repeats = 0; repeats < 10 && next == first; ++repeats) next = viewer.body("image/jpeg");
    CHECK((next != first));
    CHECK(size_of(next) == Size{1200, 1000});
}

TEST_CASE("on the loopback address, only local names are answered") {
    const auto status = [](const StreamServer& server, const char* path, const char* host) {
        return Viewer(server.port(), path, host).headers().substr(9, 3);
    };
    for (const char* address : {"127.0.0.1", "127.1"}) {
        const auto server = StreamServer::start(StreamKind::chart, address, 0);
        for (const char* host :
             {"localhost:8090", "LocalHost.", "chart.localhost", "127.0.0.1:1", "[::1]:8090"})
            CHECK_MESSAGE(status(*server, "/chart.png", host) == "200", std::string(host));
        for (const char* host :
             {"example.test", "localhost.example.test:8090", "127.0.0.1.example.test", "notlocalhost"}) {
            for (const char* path : {"/chart.png", "/"})
                CHECK_MESSAGE(status(*server, path, host) == "403", std::string(host));
        }
    }
    CHECK(status(*StreamServer::start(StreamKind::chart, "0.0.0.0", 0), "/chart.png", "example.test") ==
          "200");
}

TEST_CASE("a port in use is an error before any file is touched") {
    const auto other = StreamServer::start(StreamKind::chart, "127.0.0.1", 0);
    const TempFolder folder;
    MonitorOptions options = options_in(folder);
    options.port = other->port();
    CHECK_CONTAINS(error_of([&] { const Monitor monitor(options, 0, ""); }), "the port is in use");
    CHECK(std::filesystem::is_empty(folder.path()));
    CHECK_CONTAINS(error_of([] { StreamServer::start(StreamKind::chart, "127.0.0.1", 70000); }),
                   "0 to 65535");
}

TEST_CASE("a viewer that stops reading holds up neither the others nor the end") {
    constexpr size_t kMoreThanSocketsHold = 32 << 20;
    auto server = StreamServer::start(StreamKind::chart, "127.0.0.1", 0);
    const int port = server->port();
    server->send(std::string(kMoreThanSocketsHold, 'x'));
    Viewer stalled(port, "/");
    stalled.headers();
    stalled.headers();
    server->set_chart("new");
    server->send("new");
    CHECK(Viewer(port, "/chart.png").body("image/png") == "new");
    server.reset();
    // Had the end waited for the server to give up on this viewer, the frame would be cut short.
    CHECK(stalled.read(kMoreThanSocketsHold).back() == 'x');
    CHECK(StreamServer::start(StreamKind::chart, "127.0.0.1", port)->port() == port);
}

TEST_CASE("detections are one JSON array, from which a stalled viewer misses whole items") {
    auto server = StreamServer::start(StreamKind::detections, "127.0.0.1", 0);
    server->send("0");
    CHECK(!server->has_viewers());
    Viewer viewer(server->port(), "/chart.png");
    CHECK_CONTAINS(viewer.headers(), "Content-Type: application/json");
    for (const char* item : {"1", "2", "3"}) server->send(item);
    CHECK(viewer.read(11) == "[\n1, \n2, \n3");

    // Far more than the sockets and the backlog hold together.
    constexpr size_t kItems = 64;
    const std::string large(size_t{1} << 20, '7');
    for (size_t i = 0; i < kItems; ++i) server->send(large);
    server->send("4");
    server.reset();
    const std::string rest = viewer.rest();
    CHECK(rest.ends_with("7, \n4\n]"));
    CHECK(rest.size() % (large.size() + 3) == 6);
    CHECK(rest.size() < kItems * large.size() / 2);
}

}  // namespace stoker::test
