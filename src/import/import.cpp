#include "stoker/import/import.h"

namespace stoker {

ImportedNetwork import_network(const std::string& source, const ImportOptions& /*options*/) {
    fail("{}: Stoker has no importer for this kind of source", source);
}

}  // namespace stoker
