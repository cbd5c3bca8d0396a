#pragma once

#include <random>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/base/files.h"

namespace stoker::fuzz {

/// A parser with its promises. `run` throws an Error for input that is refused, and nothing else.
struct Target {
    std::string name;
    void (*run)(std::string_view bytes);
    std::vector<std::string> seeds;  ///< Sound inputs.
};

// In groups, by the libraries that they need.
std::vector<Target> settings_targets();
std::vector<Target> data_targets();
std::vector<Target> state_targets();
std::vector<Target> import_targets();

inline void promise(bool kept, const char* what) {
    if (!kept) throw std::logic_error(what);
}

/// A folder that lives as long as the process.
inline const Path& scratch_folder() {
    static const struct Folder {
        Path path = std::filesystem::temp_directory_path() /
                    ("stoker-fuzz-" + std::to_string(std::random_device()()));

        Folder() { std::filesystem::create_directories(path); }
        ~Folder() {
            std::error_code ignored;
            std::filesystem::remove_all(path, ignored);
        }
    } folder;
    return folder.path;
}

inline Path scratch_file(const char* name, std::string_view bytes) {
    Path path = scratch_folder() / name;
    // Replacing a file makes some file systems wait for the disk.
    std::filesystem::remove(path);
    write_file(path, bytes);
    return path;
}

}  // namespace stoker::fuzz
