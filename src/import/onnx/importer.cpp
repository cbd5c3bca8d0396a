#include "import/onnx/importer.h"

namespace stoker {

ImportedNetwork import_onnx(const Path& file, const ImportOptions& /*options*/) {
    fail("{}: Stoker has no importer for this kind of source", to_text(file));
}

}  // namespace stoker
