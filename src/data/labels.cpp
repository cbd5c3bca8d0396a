#include "data/labels.h"

#include <algorithm>
#include <cmath>

#include "stoker/base/text.h"

namespace stoker {
namespace {

constexpr size_t kFields = 5;

struct Problem {
    Fault fault;
    std::string message;
};

void split_words(std::string_view line, std::vector<std::string_view>& words) {
    words.clear();
    while (!(line = trim(line)).empty()) {
        words.push_back(line.substr(0, line.find_first_of(" \t")));
        line.remove_prefix(words.back().size());
    }
}

/// Darknet lets several labels share a line. A polygon may have as many numbers, but not whole classes.
bool is_whole_labels(std::span<const std::string_view> words) {
    if (words.size() % kFields != 0) return false;
    for (size_t i = kFields; i < words.size(); i += kFields) {
        if (words[i].find('.') != std::string_view::npos) return false;
    }
    return true;
}

std::string describe_shape(std::string_view line, size_t words) {
    const char* hint = "";
    if (line.find(',') != std::string_view::npos) hint = " Separate them by spaces, not commas.";
    if (words == kFields + 1) hint = " If the last is a confidence, remove it.";
    if (words > kFields + 1) hint = " If it is a polygon, convert it to a box.";
    return fmt::format("a label is the 5 numbers `class x y w h`, but this line has {}.{}", words, hint);
}

std::optional<Problem> take_class(double number, const DatasetOptions& options, Truth& truth) {
    const bool mapped = !options.class_map.empty();
    const size_t count = mapped ? options.class_map.size() : static_cast<size_t>(options.classes);
    if (number < 0 || number != std::floor(number)) {
        return Problem{Fault::bad_class,
                       fmt::format("the class is {}, but must be a whole number from 0.", number)};
    }
    if (number >= static_cast<double>(count)) {
        return Problem{
            Fault::bad_class,
            fmt::format("the class is {}, but {} has {} classes, counted from 0. Correct one of the two.",
                        number, mapped ? "the cfg's `map` file" : "the cfg", count)};
    }
    truth.class_id = mapped ? options.class_map[static_cast<size_t>(number)] : static_cast<int>(number);
    if (truth.class_id < 0 || truth.class_id >= options.classes) {
        return Problem{Fault::bad_class,
                       fmt::format("the `map` file turns class {} into {}, but the cfg has {} classes.",
                                   number, truth.class_id, options.classes)};
    }
    return std::nullopt;
}

const char* box_problem(const Box& box, bool for_training) {
    if (box.w <= 0 || box.h <= 0) return "the box has no area: its width and height must be above 0.";
    if (box.w > 2 || box.h > 2 || box.left() >= 1 || box.top() >= 1 || box.right() <= 0 ||
        box.bottom() <= 0) {
        return "the box lies outside the image. Give its centre and size as fractions from 0 to 1, not in "
               "pixels.";
    }
    if (for_training && box.x == 0 && box.y == 0) {
        return "the box is centred on (0, 0). Give its centre, not its corner.";
    }
    return nullptr;
}

std::optional<Problem> parse_label(std::span<const std::string_view> words, const DatasetOptions& options,
                                   Truth& truth) {
    std::array<double, kFields> numbers{};
    for (size_t i = 0; i < kFields; ++i) {
        const std::optional<double> number = parse_number(words[i]);
        if (!number) {
            const char* hint = i == 0 ? "Give the class as its line in the names file, from 0."
                                      : "Write fractions with a point, as in 0.5.";
            return Problem{Fault::bad_line,
                           fmt::format("`{}` is not a number. {}", words[i].substr(0, 40), hint)};
        }
        numbers[i] = *number;
    }
    if (auto problem = take_class(numbers[0], options, truth)) return problem;
    const auto field = [&](size_t i) { return static_cast<float>(std::clamp(numbers[i], -1e9, 1e9)); };
    truth.box = {field(1), field(2), field(3), field(4)};
    if (const char* message = box_problem(truth.box, options.for_training))
        return Problem{Fault::bad_box, message};
    return std::nullopt;
}

}  // namespace

void FaultLog::add(Fault fault, Location where, std::string message) {
    Group& group = groups_[static_cast<size_t>(fault)];
    if (group.count++ < kShown) group.first.push_back({std::move(where), std::move(message)});
}

void FaultLog::append(const FaultLog& later) {
    for (size_t kind = 0; kind < groups_.size(); ++kind) {
        Group& group = groups_[kind];
        group.count += later.groups_[kind].count;
        for (const Finding& finding : later.groups_[kind].first) {
            if (group.first.size() < kShown) group.first.push_back(finding);
        }
    }
}

void read_labels(const Path& path, const DatasetOptions& options, std::vector<Truth>& truths,
                 FaultLog& faults) {
    std::string text;
    try {
        text = read_text(path);
    } catch (const Error& error) {
        faults.add(Fault::unreadable_labels, {to_text(path)}, error.what());
        return;
    }
    std::vector<std::string_view> words;
    int number = 0;
    for (const std::string_view line : split(text, '\n')) {
        ++number;
        split_words(line, words);
        if (!is_whole_labels(words)) {
            faults.add(Fault::bad_line, {to_text(path), number}, describe_shape(line, words.size()));
            continue;
        }
        for (size_t first = 0; first < words.size(); first += kFields) {
            Truth truth;
            if (auto problem = parse_label(std::span(words).subspan(first, kFields), options, truth)) {
                faults.add(problem->fault, {to_text(path), number}, std::move(problem->message));
            } else {
                truths.push_back(truth);
            }
        }
    }
}

}  // namespace stoker
