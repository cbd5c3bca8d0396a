#include "stoker/base/diagnostics.h"

#include <algorithm>
#include <charconv>

#include "stoker/base/console.h"

namespace stoker {

std::string Location::text() const {
    return line > 0 ? fmt::format("{}:{}", file, line) : file;
}

Finding Finding::from(const Error& error) {
    const std::string_view text = error.what();
    const size_t end = text.find(": ");
    Finding finding;
    finding.is_error = true;
    finding.message = text.substr(end == std::string_view::npos ? 0 : end + 2);
    std::string& file = finding.where.file;
    if (end != std::string_view::npos) file = text.substr(0, end);
    const size_t colon = file.find_last_not_of("0123456789");
    if (colon != std::string::npos && file[colon] == ':' &&
        std::from_chars(file.data() + colon + 1, file.data() + file.size(), finding.where.line).ec ==
            std::errc()) {
        file.resize(colon);
    }
    return finding;
}

std::string Finding::text() const {
    if (where.file.empty()) return message;
    return fmt::format("{}: {}", where.text(), message);
}

bool Diagnostics::has_errors() const {
    return std::any_of(findings_.begin(), findings_.end(), [](const Finding& f) { return f.is_error; });
}

size_t Diagnostics::warning_count() const {
    return warnings_reported_ + std::ranges::count(findings_, false, &Finding::is_error);
}

void Diagnostics::report() {
    constexpr size_t kShown = 200;  // More than this come only from a file of another kind.
    warnings_reported_ = warning_count();
    std::string errors;
    size_t error_count = 0, warnings = 0;
    for (const Finding& finding : std::exchange(findings_, {})) {
        if (finding.is_error) {
            if (++error_count <= kShown) errors += (errors.empty() ? "" : "\nerror: ") + finding.text();
        } else if (++warnings <= kShown) {
            print_warning("{}", finding.text());
        }
    }
    if (warnings > kShown) print_warning("and {} more", warnings - kShown);
    if (error_count > kShown) errors += fmt::format("\nerror: and {} more", error_count - kShown);
    if (!errors.empty()) throw Error(errors);
}

Topics Diagnostics::report_news(const Topics& told) {
    const auto topic_of = [](const Finding& finding) {
        return *finding.kind != '\0' ? std::string(finding.kind) : finding.message;
    };
    warnings_reported_ += std::erase_if(findings_, [&](const Finding& finding) {
        return !finding.is_error && told.contains(topic_of(finding));
    });
    Topics news;
    for (const Finding& finding : findings_) news.insert(topic_of(finding));
    report();
    return news;
}

}  // namespace stoker
