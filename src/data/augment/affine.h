#pragma once

#include <cmath>

namespace stoker {

/// Pixel (i, j) covers the square from (i, j) to (i + 1, j + 1).
struct Point {
    double x = 0, y = 0;
};

/// Takes (x, y) to (xx·x + xy·y + x0, yx·x + yy·y + y0).
struct Affine {
    double xx = 1, xy = 0, x0 = 0;
    double yx = 0, yy = 1, y0 = 0;

    /// Scales, and then moves.
    static Affine stretch(double x, double y, Point origin = {}) { return {x, 0, origin.x, 0, y, origin.y}; }

    static Affine turn(double radians, Point pivot) {
        const double c = std::cos(radians), s = std::sin(radians);
        return {c, -s, pivot.x - c * pivot.x + s * pivot.y, s, c, pivot.y - s * pivot.x - c * pivot.y};
    }

    Point operator()(Point p) const { return {xx * p.x + xy * p.y + x0, yx * p.x + yy * p.y + y0}; }

    Affine then(const Affine& next) const {
        const Point origin = next({x0, y0});
        return {next.xx * xx + next.xy * yx, next.xx * xy + next.xy * yy, origin.x,
                next.yx * xx + next.yy * yx, next.yx * xy + next.yy * yy, origin.y};
    }

    Affine inverse() const {
        const double area = xx * yy - xy * yx;
        return {yy / area,  -xy / area, (xy * y0 - yy * x0) / area,
                -yx / area, xx / area,  (yx * x0 - xx * y0) / area};
    }
};

}  // namespace stoker
