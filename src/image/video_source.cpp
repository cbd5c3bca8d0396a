#include "stoker/image/video_source.h"

#include <algorithm>

#include "stoker/base/error.h"
#include "stoker/base/files.h"
#include "stoker/base/path_finder.h"
#include "stoker/base/text.h"

namespace stoker {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
constexpr std::string_view kSchemes = "rtsp rtsps http https rtmp rtmps srt tcp udp";

bool is_letter(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

/// Of what follows a URL's slashes. A password that was not escaped leaves it open which part is the host.
std::string_view host_in(std::string_view rest) {
    const size_t end = std::min(rest.find_first_of("/?#"), rest.size()), sign = rest.rfind('@');
    if (sign == kNowhere) return rest.substr(0, end);
    return sign < end ? rest.substr(sign + 1, end - sign - 1) : "...";
}

}  // namespace

std::string hide_credentials(std::string_view text) {
    std::string shown;
    for (size_t colon = text.find(":/"); colon != kNowhere; colon = text.find(":/")) {
        // One letter is a drive's.
        const bool has_scheme = colon >= 2 && is_letter(text[colon - 1]) && is_letter(text[colon - 2]);
        const size_t start = std::min(text.find_first_not_of('/', colon + 1), text.size());
        shown += text.substr(0, start);
        text.remove_prefix(start);
        if (!has_scheme) continue;
        // A password may hold spaces, and the sentence may go on with a quote or a colon.
        const size_t sign = text.substr(0, text.find('\n')).rfind('@');
        const std::string_view word = text.substr(0, text.find_first_of(" \n", sign == kNowhere ? 0 : sign));
        const size_t length = word.find_last_not_of("':,.") + 1;
        shown += host_in(word.substr(0, length));
        text.remove_prefix(length);
    }
    return shown.append(text);
}

VideoSource VideoSource::named(std::string_view text) {
    if (text == "-") return {.kind = Kind::standard_input, .name = "standard input"};
    const size_t colon = text.find("://");
    if (colon == kNowhere) {
        // Its name would show a password.
        if (text.find('@', text.find(':', 2)) != kNowhere && !path_exists(to_path(text)))
            throw UsageError("the source is no file. A stream's URL starts with rtsp:// or http://");
        const Kind kind = text.starts_with("/dev/video") || text.starts_with("/dev/v4l/") ? Kind::camera
                          : is_stream(to_path(text))                                      ? Kind::named_pipe
                                                                                          : Kind::file;
        return {.kind = kind, .address = std::string(text), .name = std::string(text)};
    }
    const std::string scheme = lower_case(trim(text.substr(0, colon)));
    const std::string_view rest = trim(text.substr(colon + 3));
    const std::string name = fmt::format("{}://{}", scheme, host_in(rest));
    if (std::ranges::count(split(kSchemes, ' '), scheme) == 0)
        throw UsageError(fmt::format("{}: a stream's URL starts with one of these: {}", name, kSchemes));
    return {.kind = Kind::stream, .address = fmt::format("{}://{}", scheme, rest), .name = name};
}

VideoSource VideoSource::camera(int number) {
#ifdef __linux__
    return named(fmt::format("/dev/video{}", number));
#else
    return {.kind = Kind::camera, .number = number, .name = fmt::format("camera {}", number)};
#endif
}

}  // namespace stoker
