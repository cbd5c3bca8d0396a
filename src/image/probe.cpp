#include "stoker/image/probe.h"

#include "image/header.h"
#include "image/large_file.h"
#include "stoker/base/error.h"
#include "stoker/base/file_system.h"
#include "stoker/base/system.h"
#include "stoker/base/text.h"

namespace stoker {

ImageProbe probe_image(const Path& path) {
    // Asked first, because opening a pipe would wait for a writer.
    const FileInfo info = file_info(path);
    if (info.error) return {.fault = "it cannot be read: " + info.error.message()};

    ImageHeader header;
    std::string fault;
    try {
        const File file = open_for_reading(path);
        std::setvbuf(file.get(), nullptr, _IONBF, 0);
        FileBytes content(file.get(), info.bytes);
        read_header(content, header);
    } catch (const Error& refusal) {
        fault = refusal.what();
        if (const std::string name = to_text(path) + ": "; fault.starts_with(name))
            fault.replace(0, name.size(), "it ");
    }
    return {header.orientation.turned(header.size), fault, header.cut_short};
}

void vet_large_image_file(const Path& path) {
    const uint64_t bytes = file_info(path).bytes;
    if (bytes < kLargeImageFile) return;
    std::string fault = probe_image(path).fault;
    // A string that grows holds its content twice.
    if (fault.empty() && bytes > available_memory() / 2)
        fault = fmt::format("there is not enough memory for a file of {}", format_bytes(bytes));
    if (!fault.empty()) fail("{}: the image cannot be decoded: {}", to_text(path), fault);
}

}  // namespace stoker
