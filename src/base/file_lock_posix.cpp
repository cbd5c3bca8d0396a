#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>

#include "stoker/base/console.h"
#include "stoker/base/error.h"
#include "stoker/base/file_lock.h"

namespace stoker {

FileLock::FileLock(Path path) : path_(std::move(path)) {
    while (true) {
        File file(std::fopen(path_.c_str(), "ae"));
        if (!file) fail("{}: cannot be written: {}", to_text(path_), std::generic_category().message(errno));
        if (flock(fileno(file.get()), LOCK_EX | LOCK_NB) != 0) {
            if (errno == EWOULDBLOCK) return;
            print_warning(
                "{}: this file system has no locks, so nothing keeps a second run from writing here",
                to_text(path_));
        }
        // A holder that was just ending has removed the file, and a lock on that one would stop nobody.
        struct stat opened {};
        if (fstat(fileno(file.get()), &opened) == 0 && opened.st_nlink == 0) continue;
        file_ = std::move(file);
        return;
    }
}

FileLock::~FileLock() {
    std::error_code ignored;
    if (held()) std::filesystem::remove(path_, ignored);
}

}  // namespace stoker
