#include "stoker/eval/evaluator.h"

#include <future>

#include "stoker/backend/devices.h"
#include "stoker/base/random.h"
#include "stoker/data/eval_loader.h"
#include "stoker/engine/image_loss.h"
#include "stoker/model/weights.h"
#include "support/support.h"

namespace stoker::test {
namespace {

constexpr int kImages = 11, kBatch = 2;

/// An untrained network of two classes, and pictures of noise with three boxes each.
struct Trial {
    TempFolder folder;
    Diagnostics diagnostics;
    Model model = parse_model(
        "[net]\nwidth=32\nheight=32\nchannels=3\n[conv]\nfilters=14\nsize=8\nstride=8\nactivation=linear\n"
        "[yolo]\nclasses=2\nnum=2\nanchors=8,8,12,16",
        "trial.cfg", diagnostics);
    ValidationSet set;
    ImageCache cache{{.budget_bytes = 0}};
    // A low overlap has more bits below the point, which makes the order of a plain sum matter.
    EvaluationOptions options{
        .map = {.thresh = 0.1F, .iou_thresh = 0.01F}, .threads = 2, .loader_threads = 2, .with_loss = true};

    Trial() {
        Random random(5);
        std::string list;
        for (int i = 0; i < kImages; ++i) {
            Image picture({40, 30}, 3);
            for (size_t at = 0; at < picture.bytes(); ++at)
                picture.mutable_view().pixels[at] = static_cast<uint8_t>(random.bits());
            save_image(picture.view(), folder / fmt::format("{}.png", i));
            std::string labels;
            for (int box = 0; box < 3; ++box) {
                labels += fmt::format("{} {} {} 0.3 0.4\n", box % 2, 0.2F + 0.6F * random.uniform(),
                                      0.2F + 0.6F * random.uniform());
            }
            folder.write(fmt::format("{}.txt", i), labels);
            list += fmt::format("{}.png\n", i);
        }
        set.images = Dataset::load(folder.write("list.txt", list), {.classes = 2}, diagnostics);
        diagnostics.report();
    }

    MapAccumulator measure(Share share) {
        const std::unique_ptr<Backend> backend = make_cpu_backend({.threads = 1});
        Predictor predictor(*backend, model, {.batch = kBatch});
        predictor.set_parameters(initial_parameters(model, 1));
        return evaluate_share(predictor, set, cache, share, options);
    }
};

TEST_CASE("any number of shares, sent as bytes and merged in any order, give the result of one pass") {
    Trial trial;
    const MapResult whole = trial.measure({}).result();
    REQUIRE(whole.images == kImages);
    REQUIRE(whole.total.true_positives > kImages);
    for (const int count : {2, 3, 6, 7, 13}) {
        CAPTURE(count);
        std::vector<std::future<std::string>> parts(count);
        for (int i = 0; i < count; ++i)
            parts[i] = std::async(std::launch::async, [&, i] {
                return trial.measure({i, count}).to_bytes();
            });
        MapAccumulator merged(2, trial.options.map);
        for (int i = count - 1; i >= 0; --i) merged.merge(MapAccumulator::from_bytes(parts[i].get()));
        CHECK(merged.result() == whole);
    }

    const std::unique_ptr<Backend> backend = make_cpu_backend({.threads = 1});
    Predictor predictor(*backend, trial.model, {.batch = kBatch});
    predictor.set_parameters(initial_parameters(trial.model, 1));
    CHECK(evaluate(predictor, trial.set, trial.cache, trial.options) == whole);
}

TEST_CASE("the loss is the mean over the images, with the labels where letter_box puts them") {
    Trial trial;
    trial.model.net.augment.letter_box = true;
    const std::unique_ptr<Backend> backend = make_cpu_backend({.threads = 1});
    Predictor predictor(*backend, trial.model);
    predictor.set_parameters(initial_parameters(trial.model, 1));
    std::vector<float> input(input_format(trial.model).values());
    double sum = 0;
    for (int i = 0; i < kImages; ++i) {
        load_network_input(trial.set.images.image_path(i), input_format(trial.model), input.data());
        std::vector<Truth> truths;
        for (const auto& [box, class_id] : trial.set.images.truths(i))  // It fills rows 4 to 27 of 32.
            truths.push_back({{box.x, (4 + 24 * box.y) / 32, box.w, 24 * box.h / 32}, class_id});
        sum += image_loss(trial.model, predictor.predict(input), 0, truths).total();
    }
    CHECK(trial.measure({}).result().loss.value_or(-1) == doctest::Approx(sum / kImages).epsilon(1e-4));
    trial.options.with_loss = false;
    CHECK_FALSE(trial.measure({}).result().loss);
}

TEST_CASE("a part that is cut short, too long or of another kind is refused") {
    Trial trial;
    MapAccumulator part = trial.measure({0, 6});
    const std::string bytes = part.to_bytes();
    for (size_t size = 0; size < bytes.size(); size += 3)
        CHECK_CONTAINS(error_of([&] { MapAccumulator::from_bytes(bytes.substr(0, size)); }),
                       "cannot be read");
    CHECK_CONTAINS(error_of([&] { MapAccumulator::from_bytes(bytes + 'x'); }), "cannot be read");
    CHECK_CONTAINS(error_of([&] { part.merge({3, trial.options.map}); }), "different");
    CHECK_CONTAINS(error_of([&] { part.merge({2, {}}); }), "different");
}

}  // namespace
}  // namespace stoker::test
