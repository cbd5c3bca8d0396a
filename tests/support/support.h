#pragma once

#include <doctest/doctest.h>

#include <functional>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/base/files.h"

namespace stoker::test {

/// Marks the run as skipped, or fails it if STOKER_NO_SKIPS is set, as it is in CI.
void skip(const std::string& reason);
bool anything_skipped();

/// Starts a test that reads the shared folder: `if (!have_shared()) return;`
bool have_shared();
Path shared_path(std::string_view relative);
Path source_path(std::string_view relative);

/// The words of each line of a golden table, without comments and blank lines.
std::vector<std::vector<std::string>> read_table(const Path& path);
std::vector<float> read_floats(const Path& path);

/// The message of the Error that `action` throws; empty if it throws none.
std::string error_of(const std::function<void()>& action);

#define CHECK_CONTAINS(text, part)                                             \
    do {                                                                       \
        const std::string whole_text{std::string_view(text)};                  \
        CHECK_MESSAGE(whole_text.find(part) != std::string::npos, whole_text); \
    } while (false)

/// A folder that lives as long as the test.
class TempFolder {
public:
    TempFolder();
    TempFolder(const TempFolder&) = delete;
    TempFolder& operator=(const TempFolder&) = delete;
    ~TempFolder();

    const Path& path() const { return path_; }
    Path operator/(std::string_view name) const { return path_ / to_path(name); }
    /// Creates the file, and any folders on its way.
    Path write(std::string_view name, std::string_view content) const;

private:
    Path path_;
};

}  // namespace stoker::test
