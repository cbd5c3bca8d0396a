#include "stoker/base/json_text.h"
#include "stoker/check/check.h"

namespace stoker {
namespace {

std::string describe(const Dataset& set) {
    return fmt::format(R"({{"images": {}, "boxes": {}}})", set.size(), set.truth_count());
}

}  // namespace

std::string format_check_json(const Diagnostics& diagnostics, const Dataset& train, const Dataset& valid) {
    std::string findings;
    for (const Finding& finding : diagnostics.findings()) {
        findings += fmt::format(
            R"({}  {{"severity": "{}", "kind": "{}", "count": {}, "file": {}, "line": {}, "message": {}}})",
            findings.empty() ? "\n" : ",\n", finding.is_error ? "error" : "warning",
            *finding.kind != '\0' ? finding.kind : "other", finding.count, json_string(finding.where.file),
            finding.where.line, json_string(finding.message));
    }
    return fmt::format(R"({{"version": 1, "ok": {}, "train": {}, "valid": {}, "findings": [{}]}})"
                       "\n",
                       !diagnostics.has_errors(), describe(train), describe(valid), findings);
}

}  // namespace stoker
