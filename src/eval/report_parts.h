#pragma once

#include <fmt/core.h>

#include "stoker/eval/report_page.h"

// The larger pieces of the report's page, as HTML.

namespace stoker::report {

/// Values from 0 to 1, at even steps from 0 to 1.
struct Curve {
    std::string name;  ///< As HTML. A curve without one is not in the legend.
    std::string colour;
    std::vector<double> values;
    double width = 2;
};

struct Plot {
    const char* x_title;
    std::vector<Curve> curves;
    std::optional<double> marker;  ///< An upright line.
};

std::string plot(const Plot& content);
/// A curve the size of a word.
std::string sparkline(const std::vector<double>& values);

std::string confusion_matrix(const ReportSources& sources);
std::string worst_images(const ReportSources& sources);
std::string_view style();

inline std::string percent(double share) {
    return fmt::format("{:.1f}%", 100 * share);
}

}  // namespace stoker::report
