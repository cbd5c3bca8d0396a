#pragma once

#include <string>

#include "monitor/canvas.h"

namespace stoker {

namespace palette {
constexpr Colour kPaper{255, 255, 255};
constexpr Colour kInk{28, 33, 43};
constexpr Colour kFaintInk{96, 105, 120};
constexpr Colour kAxis{170, 177, 189};
constexpr Colour kGrid{233, 236, 241};
}  // namespace palette

/// From 0 to `end`, with a mark at each multiple of `step`.
struct Axis {
    double end = 1, step = 1;

    /// Ends at the first mark that is not below `value`, with at most `marks` round steps.
    static Axis covering(double value, int marks);
};

/// 1,234,567
std::string with_commas(int64_t number);

/// A titled grid on a canvas. The marks of its x axis are whole numbers.
class Plot {
public:
    /// `unit` follows each number on the y axis.
    Plot(Canvas& canvas, const Rect& area, Axis x, Axis y, std::string_view title, std::string_view unit);

    /// Values far off the plot come nearer, but stay off it.
    Point at(double x, double y) const;
    const Rect& area() const { return area_; }

    void line(const Polyline& points, float width, Colour colour);
    void band(const Polyline& upper, const Polyline& lower, Colour colour);
    /// Adds to the legend, from right to left.
    void explain(std::string_view label, Colour colour);

private:
    Canvas& canvas_;
    Rect area_;
    Axis x_, y_;
    float legend_left_;
};

}  // namespace stoker
