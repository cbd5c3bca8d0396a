#include "monitor/history.h"

#include <fmt/format.h>

#include <algorithm>
#include <climits>
#include <cmath>

#include "stoker/base/text.h"

namespace stoker {
namespace {

constexpr size_t kMostStretches = 1024;
constexpr size_t kMostValidations = 512;
constexpr std::string_view kHeading = "stoker-history 1";

double finite_or_zero(double value) {
    return std::isfinite(value) ? value : 0;
}

bool start_together(const Stretch& a, const Stretch& b, int64_t iterations) {
    return (a.first - 1) / iterations == (b.first - 1) / iterations;
}

Stretch stretch_of(const StepRecord& step) {
    Stretch stretch{.first = step.iteration, .last = step.iteration, .steps = 1};
    if (std::isfinite(step.loss)) {
        stretch.finite_steps = 1;
        stretch.lowest_loss = stretch.highest_loss = step.loss;
        stretch.average_loss_sum = std::isfinite(step.average_loss) ? step.average_loss : step.loss;
    }
    stretch.data_seconds = finite_or_zero(step.data_seconds);
    stretch.averaging_seconds = finite_or_zero(step.averaging_seconds);
    stretch.seconds = stretch.data_seconds + stretch.averaging_seconds + finite_or_zero(step.compute_seconds);
    stretch.images = finite_or_zero(step.images_per_second * stretch.seconds);
    return stretch;
}

/// Empty unless all words are numbers.
std::vector<double> numbers_of(std::string_view line) {
    std::vector<double> numbers;
    for (const std::string_view word : split(line, ' ')) {
        const std::optional<double> number = parse_number(word);
        if (!number) return {};
        numbers.push_back(*number);
    }
    return numbers;
}

int count_of(double number) {
    return static_cast<int>(std::clamp<double>(number, 0, INT_MAX));
}

}  // namespace

void Stretch::extend(const Stretch& next) {
    if (next.finite_steps > 0) {
        lowest_loss = finite_steps > 0 ? std::min(lowest_loss, next.lowest_loss) : next.lowest_loss;
        highest_loss = finite_steps > 0 ? std::max(highest_loss, next.highest_loss) : next.highest_loss;
    }
    last = next.last;
    steps += next.steps;
    finite_steps += next.finite_steps;
    average_loss_sum += next.average_loss_sum;
    data_seconds += next.data_seconds;
    averaging_seconds += next.averaging_seconds;
    seconds += next.seconds;
    images += next.images;
}

std::vector<Stretch> coarsen(const std::vector<Stretch>& stretches, int64_t iterations) {
    std::vector<Stretch> joined;
    for (const Stretch& stretch : stretches) {
        if (!joined.empty() && start_together(joined.back(), stretch, iterations)) {
            joined.back().extend(stretch);
        } else {
            joined.push_back(stretch);
        }
    }
    return joined;
}

bool History::add(const StepRecord& step) {
    if (step.iteration <= last_iteration()) return false;
    const Stretch stretch = stretch_of(step);
    if (!stretches_.empty() && start_together(stretches_.back(), stretch, stretch_iterations_)) {
        stretches_.back().extend(stretch);
    } else {
        stretches_.push_back(stretch);
    }
    while (stretches_.size() > kMostStretches) stretches_ = coarsen(stretches_, stretch_iterations_ *= 2);
    return true;
}

bool History::add(const ValidationRecord& validation) {
    if (!validations_.empty() && validation.iteration <= validations_.back().iteration) return false;
    validations_.push_back(
        {validation.iteration, finite_or_zero(validation.map), finite_or_zero(validation.loss)});
    if (validations_.size() <= kMostValidations) return true;

    // The one that leaves the smallest gap goes, but never the first, the last or the best.
    const ValidationRecord* best = best_validation();
    size_t spare = 0;
    int smallest_gap = INT_MAX;
    for (size_t i = 1; i + 1 < validations_.size(); ++i) {
        const int gap = validations_[i + 1].iteration - validations_[i - 1].iteration;
        if (gap >= smallest_gap || &validations_[i] == best) continue;
        smallest_gap = gap;
        spare = i;
    }
    validations_.erase(validations_.begin() + spare);
    return true;
}

void History::rewind(int iteration) {
    std::erase_if(stretches_, [&](const Stretch& stretch) { return stretch.last > iteration; });
    std::erase_if(validations_, [&](const ValidationRecord& record) { return record.iteration > iteration; });
}

const ValidationRecord* History::best_validation() const {
    return validations_.empty() ? nullptr
                                : &*std::ranges::max_element(validations_, {}, &ValidationRecord::map);
}

std::string History::to_text() const {
    std::string text = fmt::format("{}\n{}\n", kHeading, stretch_iterations_);
    for (const Stretch& s : stretches_) {
        text += fmt::format("{} {} {} {} {} {} {} {} {} {} {}\n", s.first, s.last, s.steps, s.finite_steps,
                            s.lowest_loss, s.highest_loss, s.average_loss_sum, s.data_seconds,
                            s.averaging_seconds, s.seconds, s.images);
    }
    for (const ValidationRecord& v : validations_)
        text += fmt::format("{} {} {}\n", v.iteration, v.map, v.loss);
    return text;
}

std::optional<History> History::from_text(std::string_view text) {
    const std::vector<std::string_view> lines = split(text, '\n');
    if (lines.size() < 3 || lines.front() != kHeading || !lines.back().empty()) return std::nullopt;
    History history;
    history.stretch_iterations_ = count_of(parse_number(lines[1]).value_or(0));
    if (history.stretch_iterations_ == 0) return std::nullopt;
    for (size_t i = 2; i + 1 < lines.size(); ++i) {
        const std::vector<double> n = numbers_of(lines[i]);
        if (n.size() == 3 && history.add(ValidationRecord{count_of(n[0]), n[1], n[2]})) continue;
        if (n.size() != 11) return std::nullopt;
        const Stretch stretch{count_of(n[0]), count_of(n[1]), count_of(n[2]), count_of(n[3]), n[4], n[5],
                              n[6],           n[7],           n[8],           n[9],           n[10]};
        if (stretch.first <= history.last_iteration() || stretch.last < stretch.first ||
            stretch.steps > stretch.last - stretch.first + 1 || stretch.finite_steps > stretch.steps) {
            return std::nullopt;
        }
        history.stretches_.push_back(stretch);
    }
    return history;
}

}  // namespace stoker
