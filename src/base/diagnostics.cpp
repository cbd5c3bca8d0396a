#include "stoker/base/diagnostics.h"

#include <algorithm>

#include "stoker/base/console.h"

namespace stoker {

std::string Location::text() const {
    return line > 0 ? fmt::format("{}:{}", file, line) : file;
}

std::string Finding::text() const {
    return fmt::format("{}: {}", where.text(), message);
}

bool Diagnostics::has_errors() const {
    return std::any_of(findings_.begin(), findings_.end(), [](const Finding& f) { return f.is_error; });
}

void Diagnostics::report() {
    std::string errors;
    for (const Finding& finding : std::exchange(findings_, {})) {
        if (finding.is_error) {
            errors += (errors.empty() ? "" : "\nerror: ") + finding.text();
        } else {
            print_warning("{}", finding.text());
        }
    }
    if (!errors.empty()) throw Error(errors);
}

}  // namespace stoker
