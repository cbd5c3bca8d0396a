#include "eval/report_parts.h"

namespace stoker::report {
namespace {

struct Frame {
    double left, top, width, height;

    double x(double share) const { return left + share * width; }
    double y(double share) const { return top + (1 - share) * height; }

    std::string points(const std::vector<double>& values) const {
        std::string text;
        for (size_t i = 0; i < values.size(); ++i)
            text +=
                fmt::format("{:.1f},{:.1f} ", x(static_cast<double>(i) / (values.size() - 1)), y(values[i]));
        return text;
    }
};

}  // namespace

std::string plot(const Plot& content) {
    constexpr Frame kFrame{38, 10, 460, 280};
    std::string html = fmt::format(
        R"(<svg class=plot viewBox="0 0 510 330" role=img aria-label="Curves by {}">)", content.x_title);
    for (int step = 0; step <= 5; ++step) {
        const double share = step / 5.0;
        html += fmt::format(R"(<path class=grid d="M{0},{1:.0f}h{2}M{3:.0f},{4}v{5}"/>)"
                            R"(<text x={6} y={7:.0f} text-anchor=end>{8:.1f}</text>)"
                            R"(<text x={3:.0f} y={9} text-anchor=middle>{8:.1f}</text>)",
                            kFrame.left, kFrame.y(share), kFrame.width, kFrame.x(share), kFrame.top,
                            kFrame.height, kFrame.left - 8, kFrame.y(share) + 4, share, kFrame.y(0) + 18);
    }
    html += fmt::format("<text x={} y=326 text-anchor=middle>{}</text>\n", kFrame.x(0.5), content.x_title);
    if (content.marker) {
        html += fmt::format(R"(<path class=marker d="M{:.1f},{}v{}"/>)", kFrame.x(*content.marker),
                            kFrame.top, kFrame.height);
    }
    std::string legend;
    for (const Curve& curve : content.curves) {
        html += fmt::format("<polyline style=\"stroke:{};stroke-width:{}\" points=\"{}\"/>\n", curve.colour,
                            curve.width, kFrame.points(curve.values));
        if (!curve.name.empty())
            legend += fmt::format(R"(<span><i style="background:{}"></i><bdi>{}</bdi></span>)", curve.colour,
                                  curve.name);
    }
    return fmt::format("{}</svg>\n<p class=legend>{}</p>\n", html, legend);
}

std::string sparkline(const std::vector<double>& values) {
    return fmt::format(R"(<svg class=spark viewBox="0 0 80 22"><polygon points="0,22 {}80,22"/></svg>)",
                       Frame{0, 0, 80, 22}.points(values));
}

}  // namespace stoker::report
