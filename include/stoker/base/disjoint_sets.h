#pragma once

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <vector>

namespace stoker {

/// Each set is known by its lowest member.
class DisjointSets {
public:
    explicit DisjointSets(size_t count) : parents_(count) {
        std::iota(parents_.begin(), parents_.end(), size_t{0});
    }

    size_t first_of(size_t member) {
        while (parents_[member] != member) member = parents_[member] = parents_[parents_[member]];
        return member;
    }

    void join(size_t one, size_t other) {
        const size_t a = first_of(one), b = first_of(other);
        parents_[std::max(a, b)] = std::min(a, b);
    }

    std::vector<size_t> firsts() && {
        for (size_t i = 0; i < parents_.size(); ++i) parents_[i] = first_of(i);
        return std::move(parents_);
    }

private:
    std::vector<size_t> parents_;
};

}  // namespace stoker
