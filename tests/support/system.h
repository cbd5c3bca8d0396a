#pragma once

#include <filesystem>

namespace stoker::test {

constexpr bool kOnWindows = std::filesystem::path::preferred_separator == '\\';

}  // namespace stoker::test
