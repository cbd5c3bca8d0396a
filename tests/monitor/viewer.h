#pragma once

#ifdef _WIN32
#include <winsock2.h>
#else
#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>
#endif

#include <string>

#include "support/support.h"

namespace stoker::test {

#ifdef _WIN32
using Socket = SOCKET;
constexpr DWORD kPatience = 20'000;
inline const auto close_socket = closesocket;
#else
using Socket = int;
constexpr timeval kPatience{.tv_sec = 20};
inline const auto close_socket = close;
#endif

/// Speaks HTTP itself, so that it sees the bytes that a browser gets and can stop reading.
class Viewer {
public:
    Viewer(int port, const std::string& path, const std::string& host = "localhost")
        : socket_(socket(AF_INET, SOCK_STREAM, 0)) {
        setsockopt(socket_, SOL_SOCKET, SO_RCVTIMEO, reinterpret_cast<const char*>(&kPatience),
                   sizeof kPatience);
        sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(static_cast<uint16_t>(port))};
        address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
        REQUIRE(connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0);
        const std::string request = "GET " + path + " HTTP/1.1\r\nHost: " + host + "\r\n\r\n";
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

    /// All until the server ends the answer.
    std::string rest() {
        std::string text, block(size_t{1} << 16, 0);
        for (;;) {
            const auto count = recv(socket_, block.data(), static_cast<int>(block.size()), 0);
            REQUIRE(count >= 0);
            if (count == 0) return text;
            text.append(block, 0, count);
        }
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

}  // namespace stoker::test
