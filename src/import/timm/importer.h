#pragma once

#include <string_view>

#include "import/hub/settings.h"
#include "stoker/import/import.h"

namespace stoker::timm {

/// The .safetensors file of a folder. Throws an Error if there is none, or several and no model.safetensors.
Path weights_in(const Path& folder);

/// Reads the config.json and README.md beside the file too, if it has them.
ImportedNetwork import_file(const Path& file, const ImportOptions& options);

/// `name` is ARCHITECTURE[.TAG], timm/ARCHITECTURE[.TAG] or OWNER/MODEL, and may end in @REVISION.
ImportedNetwork import_from_hub(std::string_view name, const hub::Settings& settings,
                                const ImportOptions& options);

}  // namespace stoker::timm
