#include "monitor/server.h"
#include "stoker/base/error.h"

namespace stoker {

std::unique_ptr<ChartServer> ChartServer::start(const std::string& /*address*/, int /*port*/) {
    fail(
        "-mjpeg_port needs cpp-httplib, which this build lacks. Install libcpp-httplib-dev and build again, "
        "or "
        "leave the flag out and open chart.png.");
}

}  // namespace stoker
