#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "import/hub/settings.h"
#include "stoker/base/stop_token.h"

namespace stoker::hub {

struct Reply {
    long status = 0;
    /// By their names in lower case. Those that start with x- are kept across redirects.
    std::map<std::string, std::string> headers;
    std::string failure;         ///< Why there was no answer, or only a part of one.
    bool cannot_resume = false;  ///< The server sends only whole files.

    bool succeeded() const { return failure.empty() && status >= 200 && status < 400; }
    std::string header(const std::string& name) const {
        const auto found = headers.find(name);
        return found == headers.end() ? "" : found->second;
    }
};

// Both follow redirects, but show the token to the first host only. A stop ends them with a failure.

/// Ends at a redirect that describes the file itself, as the hub's to its storage does.
Reply http_head(const std::string& url, const Settings& settings, StopToken stop);

/// Passes the bytes from `offset` on to `receive`, which may throw. It never sees an error page.
Reply http_get(const std::string& url, uint64_t offset, const Settings& settings, StopToken stop,
               const std::function<void(std::string_view)>& receive);

}  // namespace stoker::hub
