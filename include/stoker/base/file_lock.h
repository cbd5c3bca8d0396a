#pragma once

#include "stoker/base/files.h"

namespace stoker {

/// Keeps other processes from taking the same lock. The system lets go of it when a process dies.
class FileLock {
public:
    /// Creates the file, and removes it at the end. Where the file system has no locks, it always succeeds.
    explicit FileLock(Path path);
    FileLock(const FileLock&) = delete;
    ~FileLock();

    /// False if another process has it.
    bool held() const { return file_ != nullptr; }

private:
    Path path_;
    File file_;
};

}  // namespace stoker
