#pragma once

#include "stoker/base/diagnostics.h"

namespace stoker::test {

/// One line for each finding: "error 12: ..." or "warning 12: ...".
inline std::string list_findings(const Diagnostics& diagnostics) {
    std::string text;
    for (const Finding& f : diagnostics.findings()) {
        text += fmt::format("{} {}: {}\n", f.is_error ? "error" : "warning", f.where.line, f.message);
    }
    return text;
}

}  // namespace stoker::test
