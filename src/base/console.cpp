#include "stoker/base/console.h"

#include <cstdio>
#include <mutex>

namespace stoker {

void write_text(Stream stream, std::string_view text) {
    static std::mutex mutex;
    const std::lock_guard lock(mutex);
    std::FILE* file = stream == Stream::out ? stdout : stderr;
    // A failed write is ignored: a closed pipe must not end a training run.
    std::fwrite(text.data(), 1, text.size(), file);
    std::fflush(file);
}

bool output_was_lost() {
    return std::ferror(stdout) != 0;
}

}  // namespace stoker
