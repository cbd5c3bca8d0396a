#pragma once

#include <string>

#include "stoker/eval/pass.h"

// `detector recall`: how many objects get any box at all, whatever its class and however unsure.

namespace stoker {

struct RecallCounts {
    int64_t images = 0, proposals = 0, truths = 0, found = 0;
    double iou_sum = 0;  ///< Of each truth with its best proposal.

    RecallCounts& operator+=(const RecallCounts& other);
};

std::vector<Box> propose_boxes(const ImageOutput& image);
RecallCounts count_recall(std::span<const Box> proposals, std::span<const Truth> truths);
/// Darknet's line of running totals.
std::string format_recall_line(const RecallCounts& total);

}  // namespace stoker
