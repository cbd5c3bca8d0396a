#include <algorithm>
#include <cmath>

#include "cli/darknet.h"
#include "cli/opencv_reader.h"
#include "stoker/backend/devices.h"
#include "stoker/data/eval_loader.h"
#include "stoker/eval/evaluator.h"
#include "stoker/model/weights.h"

namespace stoker::test {
namespace {

/// OpenCV's batch norm adds 1e-6 to a variance, where Darknet's adds 1e-5.
Parameters with_opencv_epsilon(const Model& model, Parameters parameters) {
    for (const Layer& layer : model.layers) {
        const ParameterArray* variance = layer.array(Role::rolling_variance);
        for (size_t c = 0; variance != nullptr && c < variance->count; ++c)
            parameters[variance->offset + c] -= 9e-6F;
    }
    return parameters;
}

double largest_difference(const HeadOutput& ours, const std::vector<float>& theirs) {
    const AnchorHead& head = *ours.head->anchors();
    REQUIRE(theirs.size() == ours.image_size());
    double largest = 0;
    for (int index = 0; index < std::ssize(theirs) / head.slot_size(); ++index) {
        const int cell = index / head.mask_count;
        const float* raw = ours.values + static_cast<ptrdiff_t>(index) * head.slot_size();
        const Box box =
            slot_box(head, ours.grid,
                     {cell % ours.grid.columns, cell / ours.grid.columns, index % head.mask_count}, raw);
        std::vector<float> row{box.x, box.y, box.w, box.h, slot_output(head, raw, kObjectness)};
        for (int k = kFirstClass; k < head.slot_size(); ++k)
            row.push_back(row[kObjectness] * slot_output(head, raw, k));
        for (int k = 0; k < head.slot_size(); ++k) {
            const float their_value = theirs[index * head.slot_size() + k];
            const bool zeroed = k >= kFirstClass && their_value == 0 && row[k] < 0.21F;  // It cuts at 0.2.
            const double difference = zeroed ? 0 : std::abs(row[k] - their_value);
            if (std::isnan(difference)) return difference;
            largest = std::max(largest, difference);
        }
    }
    return largest;
}

TEST_CASE("OpenCV reads weights that we trained, and gives our outputs") {
    if (!have_shared()) return;
    const TempFolder folder;
    const std::string cfg = source_file("tests/cli/mixed-layers.cfg");
    run_darknet_ok(
        {"detector", "train", shared_file("datasets/bccd/bccd.data"), cfg, "-seed", "1", "-backup", "."},
        folder.path());
    const Path weights = folder / "mixed-layers_final.weights";

    const Model model = read_detector(cfg);
    const InputFormat format = input_format(model);
    std::vector<float> input(format.values());
    load_network_input(shared_path("datasets/bccd/images/BloodImage_00007.jpg"), format, input.data());
    const auto theirs = outputs_of_opencv(cfg, weights, input, {format.width, format.height});
    REQUIRE(theirs.size() == model.heads.size());

    const std::unique_ptr<Backend> backend = make_cpu_backend();
    Predictor predictor(*backend, model);
    predictor.set_parameters(with_opencv_epsilon(model, read_complete_weights(weights, model)));
    const std::vector<HeadOutput>& ours = predictor.predict(input);
    for (size_t head = 0; head < ours.size(); ++head)
        CHECK(largest_difference(ours[head], theirs[head]) < 1e-4);
}

TEST_CASE("OpenCV reads every cfg that we ship with Darknet's heads") {
    for (const auto& entry : std::filesystem::directory_iterator(source_path("cfg"))) {
        if (entry.path().extension() != ".cfg") continue;
        const Model model = read_detector(entry.path());
        if (model.head(0).anchors() == nullptr) continue;
        CHECK(heads_seen_by_opencv(entry.path()) == model.heads.size());
    }
}

}  // namespace
}  // namespace stoker::test
