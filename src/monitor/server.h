#pragma once

#include <memory>
#include <string>

namespace stoker {

/// Serves the latest picture over HTTP: /chart.png as it is, and any other path as an MJPEG stream.
class ChartServer {
public:
    /// Throws an Error if it cannot listen. With port 0 the system picks one.
    static std::unique_ptr<ChartServer> start(const std::string& address, int port);
    /// Does not wait for viewers.
    virtual ~ChartServer() = default;

    virtual int port() const = 0;
    virtual void show(std::string png, std::string jpeg) = 0;
};

}  // namespace stoker
