#include "stoker/monitor/scatter.h"

#include <algorithm>

#include "monitor/plot.h"
#include "stoker/image/draw.h"

namespace stoker {

Image draw_scatter(std::string_view title, std::span<const ScatterPoint> points,
                   std::span<const ScatterPoint> centres) {
    constexpr int kMarks = 10;
    float farthest = kMarks;  // so that the marks are whole numbers
    for (const ScatterPoint& point : points) farthest = std::max({farthest, point.x, point.y});
    const Axis axis = Axis::covering(farthest, kMarks);
    Canvas canvas({900, 900}, palette::kPaper);
    const Plot plot(canvas, {60, 54, 800, 800}, axis, axis, title, "");
    for (const ScatterPoint& point : points) {
        Colour colour = class_colour(point.group);
        for (uint8_t& level : colour) level -= 55;  // for white paper
        canvas.dot(plot.at(point.x, point.y), 3, colour);
    }
    for (const ScatterPoint& centre : centres) {
        canvas.dot(plot.at(centre.x, centre.y), 13, palette::kInk);
        canvas.dot(plot.at(centre.x, centre.y), 8, palette::kPaper);
    }
    return canvas.take();
}

}  // namespace stoker
