#pragma once

#include <string>
#include <string_view>

namespace stoker {

/// Where frames come from.
struct VideoSource {
    enum class Kind { file, named_pipe, standard_input, stream, camera };

    /// From a path, a URL, or `-` for standard input. Throws a UsageError for a URL that is no stream's.
    static VideoSource named(std::string_view text);
    static VideoSource camera(int number);

    Kind kind = Kind::file;
    /// A path or a URL, which may hold a password. Empty for a camera that has only a number.
    std::string address;
    int number = 0;
    std::string name;  ///< For messages.
};

/// Cuts each URL in the text down to its scheme, host and port. Cameras take passwords before the host, in
/// the path and in the query, so no more can be shown safely.
std::string hide_credentials(std::string_view text);

}  // namespace stoker
