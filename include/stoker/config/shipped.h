#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// The files of cfg/ and data/ are built into the executable, so it works wherever it is put.

namespace stoker {

/// `path` is as in the checkout, such as "data/coco.names".
std::optional<std::string_view> shipped_file(std::string_view path);

/// The cfgs, without folder and extension.
std::vector<std::string> shipped_models();

}  // namespace stoker
