#pragma once

#include <string>
#include <vector>

#include "stoker/base/files.h"
#include "stoker/base/stop_token.h"
#include "stoker/import/imported_network.h"

namespace stoker {

struct ImportOptions {
    /// Moves a backbone's input normalisation into its first convolution, which saves a layer. That
    /// convolution then pads with black and not with the mean colour, so features near the border differ.
    bool fold_normalization = false;
    /// The images on which a detector's batch-norm statistics are measured. Without any, pictures are made
    /// up.
    std::vector<Path> images;
    StopToken stop;
};

/// Thrown when `ImportOptions::stop` asks. What was downloaded so far is kept for the next call.
class ImportStopped : public Error {
public:
    using Error::Error;
};

/// `source` is a timm model's name on the Hugging Face hub, a .safetensors file, a folder with one, or an
/// .onnx file. A name is downloaded unless the hub's cache has it. Throws an Error that says what to do.
ImportedNetwork import_network(const std::string& source, const ImportOptions& options = {});

}  // namespace stoker
