#include "monitor/plot.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace stoker {
namespace {

constexpr int kTitleRise = 16;
/// Keeps rounding from adding or losing the last mark.
constexpr double kSlack = 1e-6;

}  // namespace

Axis Axis::covering(double value, int marks) {
    const double least = value / marks;
    const double decade = std::pow(10, std::floor(std::log10(least)));
    double step = 10 * decade;
    for (const double round : {5, 2, 1}) {
        if (round * decade >= least * (1 - kSlack)) step = round * decade;
    }
    return {std::ceil(value / step - kSlack) * step, step};
}

std::string with_commas(int64_t number) {
    std::string text = std::to_string(number);
    for (int place = static_cast<int>(text.size()) - 3; place > 0; place -= 3)
        text.insert(text.begin() + place, ',');
    return text;
}

Plot::Plot(Canvas& canvas, const Rect& area, Axis x, Axis y, std::string_view title, std::string_view unit)
    : canvas_(canvas), area_(area), x_(x), y_(y), legend_left_(area.x + area.width) {
    const int bottom = area.y + area.height;
    canvas.text(Point(area.x, area.y - kTitleRise), title, {13, palette::kInk});
    for (int mark = 0; mark <= x.end / x.step + kSlack; ++mark) {
        const float place = at(mark * x.step, 0).x;
        canvas.fill({static_cast<int>(place), area.y, 1, area.height}, palette::kGrid);
        canvas.text(Point(place, bottom + 20), with_commas(std::llround(mark * x.step)),
                    {10, palette::kFaintInk, Align::centre});
    }
    for (int mark = 0; mark <= y.end / y.step + kSlack; ++mark) {
        const int place = static_cast<int>(std::lround(at(0, mark * y.step).y));
        canvas.fill({area.x, place, area.width + 1, 1}, mark == 0 ? palette::kAxis : palette::kGrid);
        canvas.text(Point(area.x - 10, place + 5), fmt::format("{:g}{}", mark * y.step, unit),
                    {10, palette::kFaintInk, Align::right});
    }
}

Point Plot::at(double x, double y) const {
    constexpr double kFarthest = 20;
    return Point(area_.x + area_.width * x / x_.end,
                 area_.y + area_.height * (1 - std::clamp(y / y_.end, 0.0, kFarthest)));
}

void Plot::line(const Polyline& points, float width, Colour colour) {
    constexpr int kRoom = 4;  // for the pen, where a line runs along an edge
    canvas_.clip({area_.x - kRoom, area_.y - 1, area_.width + 2 * kRoom, area_.height + kRoom});
    canvas_.stroke(points, points.size() == 1 ? 2.5F * width : width, colour);
    canvas_.unclip();
}

void Plot::band(const Polyline& upper, const Polyline& lower, Colour colour) {
    canvas_.clip(area_);
    canvas_.fill_between(upper, lower, colour);
    canvas_.unclip();
}

void Plot::explain(std::string_view label, Colour colour) {
    const float baseline = area_.y - kTitleRise;
    legend_left_ -=
        canvas_.text({legend_left_, baseline}, label, {10, palette::kFaintInk, Align::right}) + 12;
    canvas_.dot({legend_left_, baseline - 4}, 10, colour);
    legend_left_ -= 28;
}

}  // namespace stoker
