#include "stoker/base/error.h"
#include "stoker/monitor/server.h"

namespace stoker {

std::unique_ptr<StreamServer> StreamServer::start(StreamKind kind, const std::string& /*address*/,
                                                  int /*port*/) {
    fail(
        "{} needs cpp-httplib, which this build lacks. Install libcpp-httplib-dev and build again, or leave "
        "the "
        "flag out{}.",
        kind == StreamKind::detections ? "-json_port" : "-mjpeg_port",
        kind == StreamKind::chart ? " and open chart.png" : "");
}

}  // namespace stoker
