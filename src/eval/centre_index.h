#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>
#include <vector>

#include "stoker/math/box.h"

namespace stoker {

/// Finds the boxes whose centres lie in a rectangle. They are kept in horizontal bands of equal numbers, each
/// sorted from left to right, so a search among n boxes meets few others however they are spread.
class CentreIndex {
public:
    struct Centre {
        float x, y, area;
        int box;
    };

    explicit CentreIndex(std::span<const Box> boxes) {
        centres_.reserve(boxes.size());
        for (const Box& box : boxes)
            centres_.push_back({box.x, box.y, box.area(), static_cast<int>(centres_.size())});
        std::ranges::sort(centres_, {}, &Centre::y);
        const size_t band_size = 64 + 2 * static_cast<size_t>(std::sqrt(static_cast<double>(boxes.size())));
        for (size_t first = 0; first < centres_.size(); first += band_size) {
            const std::span band =
                std::span(centres_).subspan(first, std::min(band_size, centres_.size() - first));
            bands_.push_back({band.front().y, band.back().y, band});
            std::ranges::sort(band, {}, &Centre::x);
        }
    }
    CentreIndex(const CentreIndex&) = delete;

    /// Calls visit(Centre) for each that is within these distances of (x, y).
    template <typename Visitor>
    void around(float x, float y, float reach_x, float reach_y, const Visitor& visit) const {
        auto band = std::ranges::lower_bound(bands_, y - reach_y, {}, &Band::bottom);
        for (; band != bands_.end() && band->top <= y + reach_y; ++band) {
            auto centre = std::ranges::lower_bound(band->centres, x - reach_x, {}, &Centre::x);
            for (; centre != band->centres.end() && centre->x <= x + reach_x; ++centre) {
                if (std::abs(centre->y - y) <= reach_y) visit(*centre);
            }
        }
    }

private:
    struct Band {
        float top, bottom;
        std::span<const Centre> centres;
    };

    std::vector<Centre> centres_;
    std::vector<Band> bands_;
};

}  // namespace stoker
