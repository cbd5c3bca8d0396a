#include "base/win32.h"
#include "stoker/base/error.h"
#include "stoker/base/file_lock.h"

namespace stoker {

// The lock is the file's one place for a writer. The system removes the file even after a kill.
FileLock::FileLock(Path path) : path_(std::move(path)) {
    const std::wstring name = win32::system_name(path_);
    win32::Handle file;
    // A virus scanner lets go soon, and so does a holder that is just ending.
    const DWORD code = win32::retry_while_held(std::chrono::milliseconds(500), [&] {
        file = win32::open_handle(name, GENERIC_WRITE, FILE_SHARE_READ | FILE_SHARE_DELETE, OPEN_ALWAYS,
                                  FILE_FLAG_DELETE_ON_CLOSE);
        return file ? DWORD{ERROR_SUCCESS} : GetLastError();
    });
    if (code == ERROR_SHARING_VIOLATION) return;
    if (!file) fail("{}: cannot be written: {}", to_text(path_), win32::to_error(code).message());
    file_ = win32::to_stream(std::move(file), "wb");
    if (!file_) fail("{}: cannot be written: too many files are open", to_text(path_));
}

FileLock::~FileLock() = default;

}  // namespace stoker
