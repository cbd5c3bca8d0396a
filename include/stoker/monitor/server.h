#pragma once

#include <memory>
#include <string>

namespace stoker {

enum class StreamKind {
    chart,      ///< MJPEG, and the latest picture alone as /chart.png.
    video,      ///< MJPEG.
    detections  ///< One JSON array, which is closed when the server ends.
};

/// Serves one endless answer over HTTP, on any path, in the form of Darknet's -mjpeg_port or -json_port. A
/// viewer that cannot keep up misses whole items, and holds up nobody.
class StreamServer {
public:
    /// Throws an Error if it cannot listen. With port 0 the system picks one.
    static std::unique_ptr<StreamServer> start(StreamKind kind, const std::string& address, int port);
    /// Does not wait for viewers.
    virtual ~StreamServer() = default;

    virtual int port() const = 0;
    virtual std::string url() const = 0;
    /// Without any, only a chart's items are kept.
    virtual bool has_viewers() const = 0;

    /// The next item: a JPEG, or an element of the array.
    virtual void send(std::string item) = 0;
    virtual void set_chart(std::string png) = 0;
};

}  // namespace stoker
