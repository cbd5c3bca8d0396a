#include "import/hub/settings.h"

#include <algorithm>
#include <initializer_list>

#include "stoker/base/error.h"
#include "stoker/base/text.h"

namespace stoker::hub {
namespace {

struct Variables {
    const Settings::Environment& environment;

    /// The first that is set and not empty.
    std::string text(std::initializer_list<const char*> names) const {
        for (const char* name : names) {
            const std::string value = environment(name).value_or("");
            if (!trim(value).empty()) return std::string(trim(value));
        }
        return {};
    }

    bool flag(const char* name) const {
        const std::string value = lower_case(text({name}));
        return value == "1" || value == "on" || value == "yes" || value == "true";
    }

    int seconds(const char* name, int fallback) const {
        const std::string value = text({name});
        const std::optional<double> number = value.empty() ? 0 : parse_number(value);
        if (!number || *number < 0) fail("{} must be a number of seconds, not '{}'", name, value);
        // libcurl counts milliseconds in an int.
        return *number == 0 ? fallback : static_cast<int>(std::clamp(*number, 1.0, 1e6));
    }

    /// What a variable names, or else that part of the hub's home folder.
    Path place(std::initializer_list<const char*> names, const char* part) const {
        if (const std::string own = text(names); !own.empty()) return expand_home(own);
        if (const std::string home = text({"HF_HOME"}); !home.empty()) return expand_home(home) / part;
        const std::string caches = text({"XDG_CACHE_HOME"});
        return expand_home(caches.empty() ? "~/.cache" : caches) / "huggingface" / part;
    }

    std::string token() const {
        if (flag("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return {};
        std::string token = text({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
        try {
            if (token.empty()) token = normalize_text(read_file(place({"HF_TOKEN_PATH"}, "token")));
        } catch (const Error&) {
            return {};  // Most users have no such file, and public models need none.
        }
        // A line end would start another header.
        std::erase_if(token, [](char letter) { return static_cast<unsigned char>(letter) <= ' '; });
        return token;
    }
};

}  // namespace

Settings Settings::from_environment(const Environment& environment) {
    const Variables variables{environment};
    Settings settings;
    settings.endpoint = variables.text({"HF_ENDPOINT"});
    settings.endpoint.erase(settings.endpoint.find_last_not_of('/') + 1);
    if (settings.endpoint.empty()) settings.endpoint = "https://huggingface.co";
    if (!settings.endpoint.starts_with("https://") && !settings.endpoint.starts_with("http://"))
        fail("HF_ENDPOINT must start with https:// or http://, and it is '{}'", settings.endpoint);
    settings.cache = variables.place({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, "hub");
    settings.token = variables.token();
    settings.offline = variables.flag("HF_HUB_OFFLINE");
    settings.shows_progress = !variables.flag("HF_HUB_DISABLE_PROGRESS_BARS");
    settings.etag_timeout = variables.seconds("HF_HUB_ETAG_TIMEOUT", settings.etag_timeout);
    settings.download_timeout = variables.seconds("HF_HUB_DOWNLOAD_TIMEOUT", settings.download_timeout);
    settings.ca_file = to_path(variables.text({"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"}));
    settings.ca_folders = variables.text({"SSL_CERT_DIR"});
    return settings;
}

}  // namespace stoker::hub
