#pragma once

#include <string>
#include <string_view>

namespace stoker {

/// A PNG file with only the chunks that decide its pixels. Empty if one of those is damaged.
///
/// OpenCV lets libpng print its warnings, which are about the other chunks, and its errors.
std::string bare_png(std::string_view file);

}  // namespace stoker
