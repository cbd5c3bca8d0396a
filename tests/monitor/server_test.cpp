#ifdef _WIN32
#include <winsock2.h>
#else
#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>
#endif

#include "monitor/runs.h"
#include "monitor/server.h"
#include "stoker/image/codec.h"

namespace stoker::test {
namespace {

#ifdef _WIN32
using Socket = SOCKET;
constexpr DWORD kPatience = 20'000;
const auto close_socket = closesocket;
#else
using Socket = int;
constexpr timeval kPatience{.tv_sec = 20};
const auto close_socket = close;
#endif

/// Speaks HTTP itself, so that it sees the bytes that a browser gets and can stop reading.
class Viewer {
public:
    Viewer(int port, const std::string& path) : socket_(socket(AF_INET, SOCK_STREAM, 0)) {
        setsockopt(socket_, SOL_SOCKET, SO_RCVTIMEO, reinterpret_cast<const char*>(&kPatience),
                   sizeof kPatience);
        sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(static_cast<uint16_t>(port))};
        address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
        REQUIRE(connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0);
        const std::string request = "GET " + path + " HTTP/1.1\r\nHost: localhost\r\n\r\n";
        REQUIRE(send(socket_, request.data(), static_cast<int>(request.size()), 0) > 0);
    }
    Viewer(const Viewer&) = delete;
    ~Viewer() { close_socket(socket_); }

    std::string read(size_t bytes) {
        std::string text(bytes, 0);
        for (size_t done = 0; done < bytes;) {
            const auto count = recv(socket_, text.data() + done, static_cast<int>(bytes - done), 0);
            REQUIRE(count > 0);
            done += count;
        }
        return text;
    }

    std::string headers() {
        std::string text;
        while (!text.ends_with("\r\n\r\n")) text += read(1);
        return text;
    }

    /// The next picture, of a plain answer or of a stream.
    std::string body(const std::string& type) {
        const std::string head = headers();
        CHECK_CONTAINS(head, "Content-Type: " + type);
        const std::string label = "Content-Length: ";
        return read(std::stoul(head.substr(head.find(label) + label.size())));
    }

private:
    Socket socket_;
};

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

TEST_CASE("a port in use is an error before any file is touched") {
    const auto other = ChartServer::start("127.0.0.1", 0);
    const TempFolder folder;
    MonitorOptions options = options_in(folder);
    options.port = other->port();
    CHECK_CONTAINS(error_of([&] { const Monitor monitor(options, 0, ""); }), "the port is in use");
    CHECK(std::filesystem::is_empty(folder.path()));
    CHECK_CONTAINS(error_of([] { ChartServer::start("127.0.0.1", 70000); }), "0 to 65535");
}

TEST_CASE("a viewer that stops reading holds up neither the others nor the end") {
    constexpr size_t kMoreThanSocketsHold = 32 << 20;
    auto server = ChartServer::start("127.0.0.1", 0);
    const int port = server->port();
    server->show("old", std::string(kMoreThanSocketsHold, 'x'));
    Viewer stalled(port, "/");
    stalled.headers();
    stalled.headers();
    server->show("new", "new");
    CHECK(Viewer(port, "/chart.png").body("image/png") == "new");
    server.reset();
    // Had the end waited for the server to give up on this viewer, the frame would be cut short.
    CHECK(stalled.read(kMoreThanSocketsHold).back() == 'x');
    CHECK(ChartServer::start("127.0.0.1", port)->port() == port);
}

}  // namespace stoker::test
