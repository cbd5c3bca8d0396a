#include <httplib.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "stoker/base/error.h"
#include "stoker/base/sockets.h"
#include "stoker/base/text.h"
#include "stoker/monitor/server.h"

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

/// In lower case, and without its port, brackets and final dot. Empty if the client sent none, as no browser
/// does.
std::string host_of(const httplib::Request& request) {
    std::string host = lower_case(request.get_header_value("Host"));
    host = host.starts_with('[') ? host.substr(1, host.find(']') - 1) : host.substr(0, host.find(':'));
    if (host.ends_with('.')) host.pop_back();
    return host;
}

/// No name server is asked for these.
bool is_local_name(const std::string& host) {
    const bool is_number = host.find_first_not_of("0123456789.") == std::string::npos;
    return host == "localhost" || host.ends_with(".localhost") || host == "::1" ||
           (is_number && host.starts_with("127."));
}

/// Of what -bind gives, which may be any name or spelling.
bool is_loopback(const std::string& address) {
    addrinfo* found = nullptr;
    if (getaddrinfo(address.c_str(), nullptr, nullptr, &found) != 0) return false;
    std::array<char, NI_MAXHOST> number{};
    getnameinfo(found->ai_addr, static_cast<socklen_t>(found->ai_addrlen), number.data(), NI_MAXHOST, nullptr,
                0, NI_NUMERICHOST);
    freeaddrinfo(found);
    const std::string text = number.data();
    return is_local_name(text) || text.starts_with("::ffff:127.");
}

/// What stands around the items of a stream.
struct Format {
    const char* content_type;
    std::string_view opening, separator, closing;
    size_t backlog_bytes;  ///< How far a viewer may fall behind and miss nothing.
};
constexpr Format kMjpeg{"multipart/x-mixed-replace; boundary=mjpegstream", "--mjpegstream\r\n", "", "", 0};
constexpr Format kJson{"application/json", "[\n", ", \n", "\n]", size_t{2} << 20};

const char* flag_for(StreamKind kind) {
    return kind == StreamKind::detections ? "-json_port" : "-mjpeg_port";
}

/// The latest items, numbered from 0. It keeps at least one.
class Backlog {
public:
    using Item = std::shared_ptr<const std::string>;

    void add(std::string item, size_t most_bytes) {
        bytes_ += item.size();
        items_.push_back(std::make_shared<const std::string>(std::move(item)));
        ++end_;
        for (; items_.size() > 1 && bytes_ > most_bytes; items_.pop_front()) bytes_ -= items_.front()->size();
    }

    void clear() {
        items_.clear();
        bytes_ = 0;
    }

    /// Where a new viewer starts.
    uint64_t latest() const { return items_.empty() ? end_ : end_ - 1; }
    bool has(uint64_t number) const { return number < end_; }

    /// The first that is left from `number` on, which moves past it.
    Item take(uint64_t& number) const {
        const uint64_t first = end_ - items_.size();
        number = std::max(number, first);
        return items_[number++ - first];
    }

private:
    std::deque<Item> items_;
    size_t bytes_ = 0;
    uint64_t end_ = 0;
};

/// All that the server's threads use. They share it, as one that a viewer has stalled may outlive the run.
struct Site {
    explicit Site(StreamKind its_kind)
        : kind(its_kind), format(kind == StreamKind::detections ? kJson : kMjpeg) {}

    StreamKind kind;
    Format format;
    httplib::Server http;
    std::mutex mutex;
    std::condition_variable changed;
    std::string chart;
    Backlog backlog;
    int streams = 0;
    bool closing = false, closed = false;

    void send_chart(httplib::Response& response) {
        const std::scoped_lock lock(mutex);
        response.set_content(chart, "image/png");
    }

    void send_stream(httplib::Response& response) {
        const std::scoped_lock lock(mutex);
        if (streams == kMostStreams) {
            response.status = 503;
            return response.set_content(kind == StreamKind::chart
                                            ? "Too many viewers. /chart.png still works.\n"
                                            : "Too many viewers.\n",
                                        "text/plain");
        }
        ++streams;
        response.set_content_provider(
            format.content_type,
            [this, first = backlog.latest()](size_t /*offset*/, httplib::DataSink& sink) {
                return send_items(first, sink);
            },
            [this](bool /*success*/) {
                const std::scoped_lock relock(mutex);
                if (--streams == 0 && kind != StreamKind::chart) backlog.clear();
            });
    }

    bool send_items(uint64_t next, httplib::DataSink& sink) {
        const auto write = [&](std::string_view text) {
            return text.empty() || sink.write(text.data(), text.size());
        };
        if (!write(format.opening)) return false;
        for (Backlog::Item item;;) {
            std::unique_lock lock(mutex);
            changed.wait_for(lock, kRepeatAfter, [&] { return closing || backlog.has(next); });
            const bool is_first = !item;
            if (backlog.has(next)) {
                item = backlog.take(next);
            } else if (closing) {
                break;
            } else if (is_first || kind == StreamKind::detections) {
                continue;
            }
            lock.unlock();
            if (!write(is_first ? "" : format.separator) || !write(*item)) return false;
        }
        if (!write(format.closing)) return false;
        sink.done();
        return true;
    }
};

class HttplibServer final : public StreamServer {
public:
    HttplibServer(StreamKind kind, const std::string& address, int port)
        : site_(std::make_shared<Site>(kind)), address_(address) {
        httplib::Server& http = site_->http;
        http.new_task_queue = [] { return new httplib::ThreadPool(kThreads); };
        // The library's own choice would let two runs share a port and take turns with its viewers.
        http.set_socket_options([](socket_t socket) { allow_restart_only(socket); });
        http.set_keep_alive_max_count(1);
        http.set_payload_max_length(0);
        http.set_tcp_nodelay(true);
        http.set_default_headers({{"Cache-Control", "no-store"}, {"X-Content-Type-Options", "nosniff"}});
        http.set_pre_routing_handler(
            [site = site_.get(), own_name = lower_case(address), local = is_loopback(address)](
                const httplib::Request& request, httplib::Response& response) {
                // A web page can point a name of its own at this machine, and would then be let read the
                // answer.
                const std::string host = host_of(request);
                if (local && !host.empty() && host != own_name && !is_local_name(host)) {
                    response.status = 403;
                    response.set_content(
                        "This server answers only as localhost. -bind 0.0.0.0 opens it to others.\n",
                        "text/plain");
                } else if (request.method != "GET" && request.method != "HEAD") {
                    response.status = 405;
                } else if (request.path == "/chart.png" && site->kind == StreamKind::chart) {
                    site->send_chart(response);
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

    std::string url() const override {
        const bool is_ipv6 = address_.find(':') != std::string::npos;
        return fmt::format("http://{}:{}/", is_ipv6 ? '[' + address_ + ']' : address_, port_);
    }

    bool has_viewers() const override {
        const std::scoped_lock lock(site_->mutex);
        return site_->streams > 0;
    }

    void send(std::string item) override {
        if (site_->kind != StreamKind::detections) {
            item =
                fmt::format("Content-Type: image/jpeg\r\nContent-Length: {}\r\n\r\n{}\r\n--mjpegstream\r\n",
                            item.size(), item);
        }
        const std::scoped_lock lock(site_->mutex);
        if (site_->streams == 0 && site_->kind != StreamKind::chart) return;
        site_->backlog.add(std::move(item), site_->format.backlog_bytes);
        site_->changed.notify_all();
    }

    void set_chart(std::string png) override {
        const std::scoped_lock lock(site_->mutex);
        site_->chart = std::move(png);
    }

private:
    void bind(const std::string& address, int port) {
        httplib::Server& http = site_->http;
        errno = 0;
        const char* host = address.c_str();  // Before 0.11 the library takes no string.
        port_ = port == 0 ? http.bind_to_any_port(host) : http.bind_to_port(host, port) ? port : -1;
        if (port_ < 0) {
            const BindFault fault = find_bind_fault(address, port);
            const char* flag = flag_for(site_->kind);
            const char* subject = site_->kind == StreamKind::chart   ? "chart"
                                  : site_->kind == StreamKind::video ? "video"
                                                                     : "detections";
            fail("the {} cannot be served on port {} of {}: {}", subject, port, address,
                 fault == BindFault::port_in_use ? fmt::format("the port is in use. Give {} another.", flag)
                 : fault == BindFault::port_reserved
                     ? fmt::format("the port is reserved. Give {} another, above 1023.", flag)
                     : "that is no address of this machine. Check -bind.");
        }
        listener_ = std::thread([site = site_] {
            site->http.listen_after_bind();
            const std::scoped_lock lock(site->mutex);
            site->closed = true;
            site->changed.notify_all();
        });
    }

    std::shared_ptr<Site> site_;
    std::string address_;
    int port_ = 0;
    std::thread listener_;
};

}  // namespace

std::unique_ptr<StreamServer> StreamServer::start(StreamKind kind, const std::string& address, int port) {
    constexpr int kLastPort = 65535;
    if (port < 0 || port > kLastPort)
        fail("{} is {}, but ports go from 0 to {}", flag_for(kind), port, kLastPort);
    // To the library no address means all of them.
    if (address.empty()) fail("-bind is empty. Give an address, such as 0.0.0.0 for all of this machine's.");
    return std::make_unique<HttplibServer>(kind, address, port);
}

}  // namespace stoker
