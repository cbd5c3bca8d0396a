#include <httplib.h>

#include <cerrno>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "monitor/server.h"
#include "stoker/base/error.h"
#include "stoker/base/sockets.h"

namespace stoker {
namespace {

using namespace std::chrono_literals;

/// A stream keeps its thread, so some threads are left for the plain picture.
constexpr int kMostStreams = 12;
constexpr size_t kThreads = kMostStreams + 4;
/// Browsers show a frame only once the next begins, and only a write tells that a viewer has gone.
constexpr auto kRepeatAfter = 2s;
/// How long the end of a run lets viewers take the last frame.
constexpr auto kGrace = 250ms;

struct Picture {
    std::string png, frame;
};

/// All that the server's threads use. They share it, as one that a viewer has stalled may outlive the run.
struct Site {
    httplib::Server http;
    std::mutex mutex;
    std::condition_variable changed;
    std::shared_ptr<const Picture> picture = std::make_shared<Picture>();
    int streams = 0;
    bool closing = false, closed = false;

    void send_picture(httplib::Response& response) {
        const std::scoped_lock lock(mutex);
        response.set_content(picture->png, "image/png");
    }

    void send_stream(httplib::Response& response) {
        const std::scoped_lock lock(mutex);
        if (streams == kMostStreams) {
            response.status = 503;
            return response.set_content("Too many viewers. /chart.png still works.\n", "text/plain");
        }
        ++streams;
        response.set_content_provider(
            "multipart/x-mixed-replace; boundary=mjpegstream",
            [this](size_t /*offset*/, httplib::DataSink& sink) { return send_frames(sink); },
            [this](bool /*success*/) {
                const std::scoped_lock relock(mutex);
                --streams;
            });
    }

    bool send_frames(httplib::DataSink& sink) {
        constexpr std::string_view kFirstBoundary = "--mjpegstream\r\n";
        if (!sink.write(kFirstBoundary.data(), kFirstBoundary.size())) return false;
        std::shared_ptr<const Picture> sent;
        for (bool last = false; !last;) {
            std::unique_lock lock(mutex);
            changed.wait_for(lock, kRepeatAfter, [&] { return closing || picture != sent; });
            sent = picture;
            last = closing;
            lock.unlock();
            if (!sink.write(sent->frame.data(), sent->frame.size())) return false;
        }
        sink.done();
        return true;
    }
};

class HttplibServer final : public ChartServer {
public:
    HttplibServer(const std::string& address, int port) {
        httplib::Server& http = site_->http;
        http.new_task_queue = [] { return new httplib::ThreadPool(kThreads); };
        // The library's own choice would let two runs share a port and take turns with its viewers.
        http.set_socket_options([](socket_t socket) { allow_restart_only(socket); });
        http.set_keep_alive_max_count(1);
        http.set_payload_max_length(0);
        http.set_default_headers({{"Cache-Control", "no-store"}});
        http.set_pre_routing_handler(
            [site = site_.get()](const httplib::Request& request, httplib::Response& response) {
                if (request.method != "GET" && request.method != "HEAD") {
                    response.status = 405;
                } else if (request.path == "/chart.png") {
                    site->send_picture(response);
                } else if (request.path == "/favicon.ico") {
                    response.status = 404;
                } else {
                    site->send_stream(response);
                }
                return httplib::Server::HandlerResponse::Handled;
            });
        bind(address, port);
    }

    ~HttplibServer() override {
        std::unique_lock lock(site_->mutex);
        site_->closing = true;
        site_->changed.notify_all();
        // stop() does nothing before the server runs.
        while (!site_->closed && !site_->http.is_running()) site_->changed.wait_for(lock, 1ms);
        site_->http.stop();
        const bool closed = site_->changed.wait_for(lock, kGrace, [&] { return site_->closed; });
        lock.unlock();
        closed ? listener_.join() : listener_.detach();
    }

    int port() const override { return port_; }

    void show(std::string png, std::string jpeg) override {
        std::string frame =
            fmt::format("Content-Type: image/jpeg\r\nContent-Length: {}\r\n\r\n{}\r\n--mjpegstream\r\n",
                        jpeg.size(), jpeg);
        const std::scoped_lock lock(site_->mutex);
        site_->picture = std::make_shared<Picture>(Picture{std::move(png), std::move(frame)});
        site_->changed.notify_all();
    }

private:
    void bind(const std::string& address, int port) {
        httplib::Server& http = site_->http;
        errno = 0;
        port_ = port == 0 ? http.bind_to_any_port(address) : http.bind_to_port(address, port) ? port : -1;
        if (port_ < 0) {
            const BindFault fault = find_bind_fault(address, port);
            fail("the chart cannot be served on port {} of {}: {}", port, address,
                 fault == BindFault::port_in_use ? "the port is in use. Give -mjpeg_port another."
                 : fault == BindFault::port_reserved
                     ? "the port is reserved. Give -mjpeg_port another, above 1023."
                     : "that is no address of this machine. Check -bind.");
        }
        listener_ = std::thread([site = site_] {
            site->http.listen_after_bind();
            const std::scoped_lock lock(site->mutex);
            site->closed = true;
            site->changed.notify_all();
        });
    }

    std::shared_ptr<Site> site_ = std::make_shared<Site>();
    int port_ = 0;
    std::thread listener_;
};

}  // namespace

std::unique_ptr<ChartServer> ChartServer::start(const std::string& address, int port) {
    constexpr int kLastPort = 65535;
    if (port < 0 || port > kLastPort) fail("-mjpeg_port is {}, but ports go from 0 to {}", port, kLastPort);
    // To the library no address means all of them.
    if (address.empty()) fail("-bind is empty. Give an address, such as 0.0.0.0 for all of this machine's.");
    return std::make_unique<HttplibServer>(address, port);
}

}  // namespace stoker
