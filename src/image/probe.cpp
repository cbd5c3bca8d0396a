#include "stoker/image/probe.h"

#include "image/header.h"
#include "stoker/base/error.h"

namespace stoker {

ImageProbe probe_image(const Path& path) {
    // Asked first, because opening a pipe would wait for a writer.
    std::error_code error;
    const uint64_t bytes = std::filesystem::file_size(path, error);
    if (error) return {.fault = "it cannot be read: " + error.message()};

    ImageHeader header;
    std::string fault;
    try {
        const File file = open_for_reading(path);
        std::setvbuf(file.get(), nullptr, _IONBF, 0);
        FileBytes content(file.get(), bytes);
        read_header(content, header);
    } catch (const Error& refusal) {
        fault = refusal.what();
        if (const std::string name = to_text(path) + ": "; fault.starts_with(name))
            fault.replace(0, name.size(), "it ");
    }
    return {header.orientation.turned(header.size), fault, header.cut_short};
}

}  // namespace stoker
