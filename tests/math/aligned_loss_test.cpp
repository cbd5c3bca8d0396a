#include <algorithm>
#include <array>
#include <numbers>

#include "stoker/backend/devices.h"
#include "stoker/math/aligned_assignment.h"
#include "support/support.h"

namespace stoker::test {
namespace {

constexpr int kWidth = 128, kHeight = 96, kClasses = 3, kMaxTruths = 9;

/// The inputs of scripts/golden_aligned_loss.py, and room for the results.
struct Batch {
    uint32_t state = 1;
    std::vector<int32_t> counts = {kMaxTruths, 0, 3};
    std::vector<Truth> truths = std::vector<Truth>(counts.size() * kMaxTruths);
    std::vector<float> weights = {1, 1, 1}, workspace;
    std::array<std::vector<float>, 3> raw, delta;
    std::array<HeadFigures, 3> figures;
    AlignedLoss loss{
        .images = 3, .truths = truths.data(), .truth_counts = counts.data(), .max_truths = kMaxTruths};

    float next() {
        state = state * 1664525U + 1013904223U;
        return static_cast<float>(state >> 8) / 0x1p24F;
    }

    explicit Batch(const DetectHead& head) {
        for (size_t image = 0; image < counts.size(); ++image) {
            for (int i = 0; i < counts[image]; ++i) {
                const float least = i == 0 ? 0.1F : 0.2F, spread = i == 0 ? 0.02F : 0.3F;
                truths[image * kMaxTruths + i] = {{0.25F + next() / 2, 0.25F + next() / 2,
                                                   least + spread * next(), least + spread * next()},
                                                  i % kClasses};
            }
        }
        for (int s = 0; s < 3; ++s) {
            const HeadGrid grid{kWidth >> (3 + s), kHeight >> (3 + s), kWidth, kHeight};
            for (int i = 0; i < loss.images * grid.rows * grid.columns * head.channels(); ++i) {
                const int channel = i % head.channels();
                raw[s].push_back(channel >= head.box_channels() ? 6 * next() - 5
                                 : head.reg_max > 1             ? 4 * next() - (channel % head.reg_max) / 2.F
                                                                : 0.5F + 2 * next());
            }
            delta[s].assign(raw[s].size(), NAN);
            loss.add({head, {}, grid, 0, weights.data(), raw[s].data(), delta[s].data(), &figures[s]});
        }
        workspace.resize(loss.workspace_bytes() / sizeof(float));
        loss.workspace = workspace.data();
    }

    HeadFigures total() const {
        HeadFigures sum;
        for (const HeadFigures& of_scale : figures) sum.add(of_scale);
        return sum;
    }
};

/// One cell's loss as its definition reads, in double. The target and CIoU's weight are constants.
class PlainCell {
public:
    PlainCell(const AlignedLoss& loss, const AlignedScale& scale, size_t image, int cell)
        : scale_(scale),
          head_(scale.head),
          target_(cell_target(loss, image, scale.first_cell + cell)),
          corner_{cell % scale.grid.columns, cell / scale.grid.columns} {
        if (target_ == 0) return;
        const Truth& truth =
            loss.truths[image * kMaxTruths + loss.claims(image)[scale.first_cell + cell].truth];
        const Box goal = stretched(truth.box, scale.grid.columns, scale.grid.rows);
        goal_ = {goal.left(), goal.top(), goal.right(), goal.bottom()};
        class_id_ = truth.class_id;
    }

    double target() const { return target_; }

    /// The first call fixes CIoU's weight.
    double operator()(const std::vector<double>& raw) {
        const auto squash = [](double x) { return 1 / (1 + std::exp(-x)); };
        double loss = 0;
        for (int k = 0; k < kClasses; ++k) {
            const double p = squash(raw[head_.first_class() + k]) *
                             (head_.objectness ? squash(raw[head_.box_channels()]) : 1);
            const double t = k == class_id_ ? target_ : 0;
            loss -= scale_.rule.cls_normalizer * scale_.class_weights[k] *
                    (t * std::log(p) + (1 - t) * std::log(1 - p));
        }
        if (target_ == 0) return loss;
        Edges edges;
        for (int side = 0; side < 4; ++side) {
            const int axis = side % 2, sign = side < 2 ? -1 : 1;
            const double centre = corner_[axis] + 0.5;
            edges[side] = head_.box_coding == BoxCoding::centre
                              ? corner_[axis] + raw[axis] + sign * std::exp(raw[2 + axis]) / 2
                              : centre + sign * distance(raw, side, sign * (goal_[side] - centre), loss);
        }
        return loss + target_ * scale_.rule.iou_normalizer * (1 - complete_iou(edges));
    }

private:
    using Edges = std::array<double, 4>;

    /// Adds the distance's own loss.
    double distance(const std::vector<double>& raw, size_t side, double goal, double& loss) const {
        const double weight = target_ * scale_.rule.dfl_normalizer / 4;
        const int bins = head_.reg_max;
        if (bins == 1) {
            loss += weight * std::abs(raw[side] - goal) /
                    (side % 2 == 0 ? scale_.grid.columns : scale_.grid.rows);
            return raw[side];
        }
        double sum = 0, mean = 0;
        for (int bin = 0; bin < bins; ++bin) sum += std::exp(raw[side * bins + bin]);
        for (int bin = 0; bin < bins; ++bin) {
            const double share = std::exp(raw[side * bins + bin]) / sum;
            mean += bin * share;
            loss -= weight * std::max(1 - std::abs(bin - std::clamp(goal, 0.0, bins - 1.01)), 0.0) *
                    std::log(share);
        }
        return mean;
    }

    double complete_iou(const Edges& a) {
        const Edges& b = goal_;
        double inner = 1, diagonal2 = 0, apart2 = 0;
        for (const int low : {0, 1}) {
            const int high = low + 2;
            inner *= std::max(std::min(a[high], b[high]) - std::max(a[low], b[low]), 0.0);
            diagonal2 += std::pow(std::max(a[high], b[high]) - std::min(a[low], b[low]), 2);
            apart2 += std::pow((a[low] + a[high] - b[low] - b[high]) / 2, 2);
        }
        const auto area = [](const Edges& e) { return (e[2] - e[0]) * (e[3] - e[1]); };
        const auto angle = [](const Edges& e) { return std::atan2(e[2] - e[0], e[3] - e[1]); };
        const double overlap = inner / (area(a) + area(b) - inner);
        const double penalty = std::pow(2 / std::numbers::pi * (angle(a) - angle(b)), 2);
        if (aspect_weight_ < 0) aspect_weight_ = penalty / (1 - overlap + penalty);
        return overlap - apart2 / diagonal2 - aspect_weight_ * penalty;
    }

    const AlignedScale& scale_;
    DetectHead head_;
    double target_, aspect_weight_ = -1;
    std::array<int, 2> corner_;
    Edges goal_ = {};
    int class_id_ = -1;
};

template <typename Visitor>
void for_each_cell(const AlignedLoss& loss, Visitor visit) {
    for (int s = 0; s < loss.scale_count; ++s) {
        for (int image = 0; image < loss.images; ++image) {
            for (int cell = 0; cell < loss.scales[s].cells(); ++cell) visit(loss.scales[s], image, cell);
        }
    }
}

bool is_near(double found, double expected, double share) {
    return std::abs(found - expected) <= share * std::abs(expected);
}

}  // namespace

TEST_CASE("the task-aligned loss and its deltas are Ultralytics'") {
    struct Golden {
        int reg_max;
        bool weighted;
        double box, classes, delta_length, delta_product;
    };
    // From scripts/golden_aligned_loss.py, with Ultralytics 8.4.190.
    const Golden rows[] = {
        {16, false, 20.955189, 81.970993, 2.041580, 0.838864},
        {1, false, 12.184342, 110.091248, 2.845663, 0.554367},
        {16, true, 20.955189, 81.830673, 2.154691, 0.546701},
    };
    for (const auto& backend : {make_reference_backend(), make_cpu_backend({.threads = 2})}) {
        for (const Golden& golden : rows) {
            Batch batch({.classes = kClasses, .reg_max = golden.reg_max});
            if (golden.weighted) std::ranges::copy(std::array{0.5F, 1.F, 1.5F}, batch.weights.begin());
            backend->aligned_loss(batch.loss);
            double squares = 0, product = 0;
            for (const std::vector<float>& deltas : batch.delta) {
                for (const double delta : deltas) {
                    squares += delta * delta;
                    product += delta * (batch.next() - 0.5);
                }
            }
            const HeadFigures total = batch.total();
            INFO(backend->info().name, ", row ", &golden - rows, ": ", total.box_cost, " ", total.class_cost,
                 " ", std::sqrt(squares), " ", product);
            CHECK(is_near(total.box_cost, golden.box, 1e-4));
            CHECK(is_near(total.class_cost, golden.classes, 1e-4));
            CHECK(is_near(std::sqrt(squares), golden.delta_length, 1e-4));
            CHECK(is_near(product, golden.delta_product, 1e-4));
        }
    }
}

TEST_CASE("the task-aligned deltas agree with finite differences of a plain loss") {
    // With four bins, some distances are out of reach.
    for (const DetectHead& head :
         {DetectHead{kClasses, 4}, DetectHead{kClasses, 1, BoxCoding::distances, true},
          DetectHead{kClasses, 1, BoxCoding::centre, true}}) {
        Batch batch(head);
        batch.weights[1] = 3;
        compute_aligned_loss(batch.loss);
        double target_sum = 0, plain_sum = 0, worst = 0;
        for_each_cell(batch.loss, [&](const AlignedScale& scale, int image, int cell) {
            target_sum += PlainCell(batch.loss, scale, image, cell).target();
        });
        const double factor = batch.loss.images / target_sum;
        for_each_cell(batch.loss, [&](const AlignedScale& scale, int image, int cell) {
            constexpr double kStep = 1e-6;
            PlainCell plain(batch.loss, scale, image, cell);
            const size_t first = scale.offset(image, cell);
            std::vector<double> raw(scale.raw + first, scale.raw + first + head.channels());
            const double base = plain(raw);
            plain_sum += base;
            for (size_t c = 0; c < raw.size(); ++c) {
                raw[c] += kStep;
                worst =
                    larger(std::abs(factor * (base - plain(raw)) / kStep - scale.delta[first + c]), worst);
                raw[c] -= kStep;
            }
        });
        INFO("reg_max ", head.reg_max, ", objectness ", head.objectness);
        CHECK(batch.total().assignments > 60);
        CHECK(worst < 2e-5);
        CHECK(is_near(batch.total().box_cost + batch.total().class_cost, factor * plain_sum, 1e-5));
    }
}

TEST_CASE("an object far smaller than a cell is learnt wherever it lies") {
    for (const Box& box : {Box{0.5F, 0.5F, 0.01F, 0.01F}, Box{0, 1, 0.01F, 0.01F}, Box{0.3F, 0.7F, 0, 0}}) {
        Batch batch({.classes = kClasses});
        std::ranges::copy(std::array{1, 0, 0}, batch.counts.begin());
        batch.truths[0] = {box, 2};
        compute_aligned_loss(batch.loss);
        const HeadFigures total = batch.total();
        CHECK(total.assignments >= 1);
        CHECK(total.box_cost > 0.5F);
        for (const std::vector<float>& deltas : batch.delta) CHECK(std::ranges::all_of(deltas, is_finite));
    }
}

TEST_CASE("outputs that are no numbers give a task-aligned loss that is none") {
    for (const int channel : {0, 4 * 16}) {
        Batch batch({.classes = kClasses});
        for (size_t i = channel; i < batch.raw[0].size(); i += batch.loss.scales[0].head.channels())
            batch.raw[0][i] = NAN;
        make_cpu_backend({.threads = 1})->aligned_loss(batch.loss);
        CHECK(!is_finite(batch.total().box_cost + batch.total().class_cost));
    }
}

}  // namespace stoker::test
