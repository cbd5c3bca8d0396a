#include "stoker/backend/devices.h"
#include "stoker/model/anchor_layer.h"
#include "stoker/model/model.h"
#include "support/support.h"

namespace stoker::test {
namespace {

constexpr size_t kImages = 2, kCells = 24, kMaxTruths = 8;

size_t to_nhwc(size_t nchw, size_t channels) {
    return (nchw / (channels * kCells) * kCells + nchw % kCells) * channels + nchw / kCells % channels;
}

bool close(double found, double expected) {
    return std::abs(found - expected) <= 1e-4 * std::max(1.0, std::abs(expected));
}

}  // namespace

TEST_CASE("each kind of head gives Darknet's deltas and costs") {
    if (!have_shared()) return;
    std::vector<Truth> truths(kImages * kMaxTruths);
    std::vector<int32_t> counts(kImages);
    for (const auto& row : read_table(shared_path("golden/loss/truths.txt"))) {
        const size_t image = std::stoul(row[0]);
        truths[image * kMaxTruths + counts[image]++] = {
            {std::stof(row[2]), std::stof(row[3]), std::stof(row[4]), std::stof(row[5])}, std::stoi(row[1])};
    }

    int cases = 0;
    for (const auto& row : read_table(shared_path("golden/loss/costs.txt"))) {
        const std::string& name = row[0];
        INFO(name);
        ++cases;
        const Model model = read_model(shared_path("golden/loss/" + name + ".cfg"));
        const AnchorLayer& yolo = *model.layers.back().as<AnchorLayer>();
        const int channels = model.net.channels;
        const int64_t images_seen = std::stoll(row[1]);
        std::vector<float> raw(kImages * channels * kCells);
        for (size_t k = 0; k < raw.size(); ++k) {
            const double u = (static_cast<double>((7 * k * k + 37 * k + 11) % 101) + 0.5) / 101;
            raw[to_nhwc(k, channels)] = static_cast<float>(yolo.head.new_coords ? u : 4 * u - 2);
        }

        std::vector<float> delta(raw.size());
        HeadFigures figures;
        const float* weights = yolo.class_weights.empty() ? nullptr : yolo.class_weights.data();
        make_cpu_backend()->slot_loss(
            yolo.rule,
            {yolo.head, {6, 4, 96, 64}, weights, truths.data(), counts.data(), kMaxTruths, &images_seen},
            dense_tensor(raw.data(), DataType::f32, kImages, 4, 6, channels),
            dense_tensor(delta.data(), DataType::f32, kImages, 4, 6, channels), &figures);

        const std::vector<float> golden = read_floats(shared_path("golden/loss/" + name + ".delta.f32"));
        REQUIRE(golden.size() == delta.size());
        for (size_t k = 0; k < golden.size(); ++k) {
            if (!close(delta[to_nhwc(k, channels)], golden[k]))
                FAIL_CHECK("delta " << k << ": " << delta[to_nhwc(k, channels)] << ", not " << golden[k]);
        }
        double class_cost = 0;
        for (size_t k = 0; k < golden.size(); ++k) {
            if (static_cast<int>(k / kCells % yolo.head.slot_size()) >= yolo.head.slot_size() - model.classes)
                class_cost += golden[k] * golden[k];
        }
        CHECK(close(figures.class_cost, class_cost));
        CHECK(close(yolo.report(figures).total(), std::stod(row[2])));
        CHECK(close(figures.box_cost + figures.score_cost, std::stod(row[3])));
    }
    CHECK(cases == 14);
}

}  // namespace stoker::test
