#pragma once

#include <cstddef>

#include "stoker/math/anchor_head.h"

// A head without anchors has one box at each cell. A cell's values are adjacent in an NHWC tensor: the box's,
// then the objectness if there is one, then the classes'.

namespace stoker {

enum class BoxCoding : int32_t {
    /// From the cell's centre to the left, top, right and bottom side, in cells.
    distances,
    /// YOLOX's: x and y from the cell's corner, and the logarithms of width and height, in cells.
    centre,
};

/// What the values of a [detect] mean, as a plain value that a GPU kernel can take. The names are the cfg's
/// keys.
struct DetectHead {
    int32_t classes = 20;
    /// Above 1, a distance is the mean of a softmax over so many bins, which stand for 0, 1, 2... cells.
    int32_t reg_max = 16;
    BoxCoding box_coding = BoxCoding::distances;
    bool objectness = false;

    STOKER_INLINE int box_channels() const { return 4 * reg_max; }
    STOKER_INLINE int first_class() const { return box_channels() + (objectness ? 1 : 0); }
    STOKER_INLINE int channels() const { return first_class() + classes; }
};

/// The softmax over one side's bins.
class BinShares {
public:
    STOKER_INLINE BinShares(const float* raw, int bins) : raw_(raw), largest_(raw[0]) {
        for (int bin = 1; bin < bins; ++bin) largest_ = larger(largest_, raw[bin]);
        for (int bin = 0; bin < bins; ++bin) {
            const float weight = bounded_exp(raw[bin] - largest_);
            total_ += weight;
            moment_ += weight * static_cast<float>(bin);
        }
    }

    STOKER_INLINE float operator[](int bin) const { return bounded_exp(raw_[bin] - largest_) / total_; }
    STOKER_INLINE float logarithm(int bin) const { return raw_[bin] - largest_ - logf(total_); }
    STOKER_INLINE float mean() const { return moment_ / total_; }

private:
    const float* raw_;
    float largest_, total_ = 0, moment_ = 0;
};

/// In cells, from a cell's centre.
struct Distances {
    float left, top, right, bottom;
};

STOKER_INLINE Distances cell_distances(const float* raw, int reg_max) {
    if (reg_max == 1) return {raw[0], raw[1], raw[2], raw[3]};
    const auto mean = [&](ptrdiff_t side) { return BinShares(raw + side * reg_max, reg_max).mean(); };
    return {mean(0), mean(1), mean(2), mean(3)};
}

/// In cells. Plain distances may be negative, and the sides that they cross count as 0.
STOKER_INLINE Box box_around(const HeadGrid& grid, int cell, const Distances& to) {
    const int row = cell / grid.columns, column = cell % grid.columns;
    return {column + 0.5F + (to.right - to.left) / 2, row + 0.5F + (to.bottom - to.top) / 2,
            larger(to.left + to.right, 0.F), larger(to.top + to.bottom, 0.F)};
}

/// The box of cell number `cell`, in cells. `raw` points to that cell.
STOKER_INLINE Box cell_box(const DetectHead& head, const HeadGrid& grid, int cell, const float* raw) {
    if (head.box_coding == BoxCoding::distances)
        return box_around(grid, cell, cell_distances(raw, head.reg_max));
    const int row = cell / grid.columns, column = cell % grid.columns;
    return {column + raw[kBoxX], row + raw[kBoxY], bounded_exp(raw[kBoxW]), bounded_exp(raw[kBoxH])};
}

STOKER_INLINE float cell_score(const DetectHead& head, const float* raw, int class_id) {
    const float score = logistic(raw[head.first_class() + class_id]);
    return head.objectness ? score * logistic(raw[head.box_channels()]) : score;
}

STOKER_INLINE Box stretched(const Box& box, float across, float down) {
    return {box.x * across, box.y * down, box.w * across, box.h * down};
}

}  // namespace stoker
