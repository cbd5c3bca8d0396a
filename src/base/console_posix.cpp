#include <unistd.h>

#include "base/platform.h"
#include "stoker/base/file_system.h"
#include "stoker/base/process.h"

namespace stoker {

bool platform::is_terminal(std::FILE* file) {
    return isatty(fileno(file)) != 0;
}

void platform::write_standard(std::FILE* stream, std::string_view utf8) {
    std::fwrite(utf8.data(), 1, utf8.size(), stream);
    std::fflush(stream);
}

std::optional<std::string> read_input_line() {
    return read_line(stdin);
}

}  // namespace stoker
