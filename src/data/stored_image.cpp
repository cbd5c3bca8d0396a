#include "data/stored_image.h"

#include <algorithm>
#include <cerrno>

#include "stoker/base/error.h"

namespace stoker {

void read_file_into(const Path& path, std::string& bytes) {
    constexpr size_t kFirstBlock = 65536;
    const File file = open_for_reading(path);
    size_t used = 0;
    do {
        if (used == bytes.size()) bytes.resize(std::max(kFirstBlock, used + used / 2));
        used += std::fread(bytes.data() + used, 1, bytes.size() - used, file.get());
    } while (used == bytes.size());
    if (std::ferror(file.get()) != 0) {
        const std::string reason = std::generic_category().message(errno);
        fail("{}: cannot be read: {}", to_text(path), reason);
    }
    bytes.resize(used);
}

}  // namespace stoker
