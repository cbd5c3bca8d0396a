#include <curl/curl.h>

#include <exception>
#include <memory>

#include "import/hub/http.h"
#include "stoker/base/error.h"
#include "stoker/base/paths.h"
#include "stoker/base/text.h"

namespace stoker::hub {
namespace {

using Receiver = std::function<void(std::string_view)>;

/// One request. Without a receiver it asks for the headers only.
class Transfer {
public:
    Transfer(const std::string& url, const Settings& settings, StopToken stop, const Receiver* receive)
        : stop_(stop), receive_(receive) {
        static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
        if (started == CURLE_OK) handle_.reset(curl_easy_init());
        if (!handle_) fail("libcurl could not be started");

        set(CURLOPT_URL, url.c_str());
        set(CURLOPT_NOBODY, receive == nullptr ? 1L : 0L);
        set(CURLOPT_USERAGENT, "stoker/" STOKER_VERSION);
        set(CURLOPT_FOLLOWLOCATION, 1L);
        set(CURLOPT_MAXREDIRS, 10L);
        set(CURLOPT_FAILONERROR, 1L);
        set(CURLOPT_NOSIGNAL, 1L);
        set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
        set(CURLOPT_ERRORBUFFER, reason_);
        allow_protocols(url.starts_with("https:"));
        // libcurl drops this header when a redirect leads to another host.
        if (!settings.token.empty())
            headers_.reset(curl_slist_append(nullptr, ("Authorization: Bearer " + settings.token).c_str()));
        set(CURLOPT_HTTPHEADER, headers_.get());
        if (!settings.ca_file.empty()) set(CURLOPT_CAINFO, name_for_library(settings.ca_file).c_str());
        if (!settings.ca_folders.empty()) set(CURLOPT_CAPATH, settings.ca_folders.c_str());

        const long seconds = receive == nullptr ? settings.etag_timeout : settings.download_timeout;
        set(CURLOPT_CONNECTTIMEOUT, seconds);
        set(receive == nullptr ? CURLOPT_TIMEOUT : CURLOPT_LOW_SPEED_TIME, seconds);
        set(CURLOPT_LOW_SPEED_LIMIT, 1L);

        set(CURLOPT_HEADERFUNCTION, &call<&Transfer::take_header>);
        set(CURLOPT_WRITEFUNCTION, &call<&Transfer::take_body>);
        set(CURLOPT_XFERINFOFUNCTION, &wants_stop);
        set(CURLOPT_NOPROGRESS, 0L);
        for (const CURLoption data : {CURLOPT_HEADERDATA, CURLOPT_WRITEDATA, CURLOPT_XFERINFODATA})
            set(data, this);
    }
    Transfer(const Transfer&) = delete;
    Transfer& operator=(const Transfer&) = delete;

    Reply run(uint64_t offset) {
        set(CURLOPT_RESUME_FROM_LARGE, static_cast<curl_off_t>(offset));
        const CURLcode code = curl_easy_perform(handle_.get());
        if (thrown_) std::rethrow_exception(thrown_);
        curl_easy_getinfo(handle_.get(), CURLINFO_RESPONSE_CODE, &reply_.status);
        reply_.cannot_resume = code == CURLE_RANGE_ERROR || reply_.status == 416;
        if (code != CURLE_OK && code != CURLE_HTTP_RETURNED_ERROR && !has_enough_)
            reply_.failure = *reason_ != '\0' ? reason_ : curl_easy_strerror(code);
        return reply_;
    }

private:
    template <typename Value>
    void set(CURLoption option, Value value) {
        curl_easy_setopt(handle_.get(), option, value);
    }

    void allow_protocols(bool only_secure) {
#if CURL_AT_LEAST_VERSION(7, 85, 0)
        set(CURLOPT_PROTOCOLS_STR, only_secure ? "https" : "http,https");
#else
        set(CURLOPT_PROTOCOLS, static_cast<long>(CURLPROTO_HTTPS | (only_secure ? 0 : CURLPROTO_HTTP)));
#endif
    }

    /// No exception may pass through libcurl.
    template <bool (Transfer::*take)(std::string_view)>
    static size_t call(char* bytes, size_t size, size_t count, void* data) {
        auto* transfer = static_cast<Transfer*>(data);
        try {
            return (transfer->*take)({bytes, size * count}) ? size * count : 0;
        } catch (...) {
            transfer->thrown_ = std::current_exception();
            return 0;
        }
    }

    static int wants_stop(void* data, curl_off_t /*total*/, curl_off_t /*done*/, curl_off_t /*to_send*/,
                          curl_off_t /*sent*/) {
        return static_cast<Transfer*>(data)->stop_.requested() ? 1 : 0;
    }

    bool take_header(std::string_view line) {
        line = line.substr(0, line.find_first_of("\r\n"));
        if (line.starts_with("HTTP/")) {
            std::erase_if(reply_.headers, [](const auto& header) { return !header.first.starts_with("x-"); });
        } else if (const size_t colon = line.find(':'); colon != std::string_view::npos) {
            reply_.headers.emplace(lower_case(line.substr(0, colon)), trim(line.substr(colon + 1)));
        }
        has_enough_ = line.empty() && receive_ == nullptr && reply_.headers.contains("x-linked-size");
        return !has_enough_;
    }

    bool take_body(std::string_view bytes) {
        if (receive_ != nullptr) (*receive_)(bytes);
        return true;
    }

    StopToken stop_;
    const Receiver* receive_;
    Reply reply_;
    bool has_enough_ = false;
    std::exception_ptr thrown_;
    char reason_[CURL_ERROR_SIZE] = {};
    // Last, since the handle uses all else until it is gone.
    std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers_{nullptr, curl_slist_free_all};
    std::unique_ptr<CURL, void (*)(CURL*)> handle_{nullptr, curl_easy_cleanup};
};

}  // namespace

Reply http_head(const std::string& url, const Settings& settings, StopToken stop) {
    return Transfer(url, settings, stop, nullptr).run(0);
}

Reply http_get(const std::string& url, uint64_t offset, const Settings& settings, StopToken stop,
               const std::function<void(std::string_view)>& receive) {
    return Transfer(url, settings, stop, &receive).run(offset);
}

}  // namespace stoker::hub
