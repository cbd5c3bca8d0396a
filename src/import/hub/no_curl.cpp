#include "import/hub/http.h"
#include "import/hub/sha256.h"

namespace stoker::hub {

Reply http_head(const std::string& /*url*/, const Settings& /*settings*/, StopToken /*stop*/) {
    Reply reply;
    reply.failure = "this build cannot download, as it was made without libcurl";
    return reply;
}

Reply http_get(const std::string& url, uint64_t /*offset*/, const Settings& settings, StopToken stop,
               const std::function<void(std::string_view)>& /*receive*/) {
    return http_head(url, settings, stop);
}

std::string sha256_of(std::string_view /*bytes*/) {
    return {};
}

}  // namespace stoker::hub
