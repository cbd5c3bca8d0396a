#include "data/labels.h"

#include <algorithm>
#include <cmath>

#include "stoker/base/fields.h"
#include "stoker/base/text.h"
#include "stoker/base/text_reader.h"

namespace stoker {
namespace {

constexpr size_t kFields = 5;

Label label_of(std::span<const double> numbers) {
    return {numbers[0], numbers[1], numbers[2], numbers[3], numbers[4]};
}

/// Darknet lets several labels share a line. A polygon may have as many numbers, but not whole classes.
bool is_several_labels(std::span<const double> numbers) {
    if (numbers.size() % kFields != 0) return false;
    for (size_t i = kFields; i < numbers.size(); i += kFields) {
        if (numbers[i] != std::floor(numbers[i])) return false;
    }
    return true;
}

Label box_around_polygon(std::span<const double> numbers) {
    double left = numbers[1], right = left, top = numbers[2], bottom = top;
    for (size_t i = 3; i < numbers.size(); i += 2) {
        left = std::min(left, numbers[i]);
        right = std::max(right, numbers[i]);
        top = std::min(top, numbers[i + 1]);
        bottom = std::max(bottom, numbers[i + 1]);
    }
    return {numbers[0], (left + right) / 2, (top + bottom) / 2, right - left, bottom - top};
}

/// The titles of a table's columns, in the order of a label's numbers.
bool is_heading(std::string_view line) {
    const std::string lower = lower_case(line);
    const bool has_digit = lower.find_first_of("0123456789") != std::string::npos;
    const bool has_corners =
        lower.find("min") != std::string::npos || lower.find("left") != std::string::npos;
    return !has_digit && !has_corners && std::min(lower.find("class"), lower.find("label")) <= 1;
}

void add_numbers(std::span<const double> numbers, const LabelPlace& place, DatasetBuilder& builder) {
    const LongLabels form = builder.options().long_labels;
    const size_t count = numbers.size();
    const bool may_be_polygon = count > kFields + 1 && count % 2 == 1;
    if (count == kFields || (count > kFields && form == LongLabels::keypoints)) {
        builder.add_label(label_of(numbers), place);
    } else if (is_several_labels(numbers) && (!may_be_polygon || form != LongLabels::polygons)) {
        for (size_t i = 0; i < count; i += kFields) builder.add_label(label_of(numbers.subspan(i)), place);
    } else if (may_be_polygon) {
        if (form == LongLabels::unexpected)
            builder.faults().add(Fault::polygon, place.text(), fmt::format("{} points", count / 2));
        builder.add_label(box_around_polygon(numbers), place);
    } else {
        builder.faults().add(
            Fault::bad_line, place.text(),
            fmt::format("a label is the 5 numbers `class x y w h`, but this line has {}.{}", count,
                        count == kFields + 1 ? " If the last is a confidence, remove it." : ""));
    }
}

}  // namespace

void parse_labels(std::string_view text, std::string_view file, DatasetBuilder& builder) {
    std::vector<double> numbers;
    for_each_line(text, [&](std::string_view line, int number) {
        const LabelPlace place{file, number};
        const std::string word = parse_numbers(line.substr(0, line.find('#')), numbers);
        if (word.empty()) return add_numbers(numbers, place, builder);
        if (number == 1 && is_heading(line)) return;
        builder.faults().add(
            Fault::bad_line, place.text(),
            fmt::format("`{}` is not a number.{}", to_valid_utf8(word.substr(0, 40)),
                        numbers.empty() ? " Give the class as its line in the names file, from 0." : ""));
    });
}

}  // namespace stoker
