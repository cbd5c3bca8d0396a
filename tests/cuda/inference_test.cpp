// Fused inference, from each way of a layer up to the verbs.

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "backend/case_run.h"
#include "backend/cuda/kernels/inference.h"
#include "cuda/stand_in/stand_in.h"
#include "cuda/verbs.h"
#include "stoker/backend/agreement.h"
#include "stoker/backend/devices.h"
#include "stoker/backend/operation_table.h"
#include "stoker/base/text.h"
#include "stoker/detect/file_pass.h"
#include "stoker/engine/made_up_inference.h"
#include "stoker/engine/pass_queue.h"
#include "stoker/engine/trial.h"
#include "stoker/image/codec.h"
#include "support/messages.h"

namespace stoker::test {
namespace {

constexpr CudaOptions kAllPaths{.fast_paths = FastPathUse::on, .verbose = true};

/// A shortcut, slices, and a head of each kind.
constexpr const char* kEveryHead =
    "[net]\nwidth=16\nheight=12\nchannels=3\n"
    "[conv]\nfilters=16\nsize=3\nstride=2\npad=1\nbatch_normalize=1\nactivation=leaky\n"
    "[route]\nlayers=-1\ngroups=2\ngroup_id=1\n"
    "[conv]\nfilters=16\nsize=3\npad=1\nbatch_normalize=1\nactivation=mish\n[shortcut]\nfrom=0\n"
    "[conv]\nfilters=14\nactivation=linear\n[yolo]\nclasses=2\nnum=2\nanchors=3,4,8,6\n[route]\nlayers=3\n"
    "[conv]\nfilters=11\nactivation=linear\n[Gaussian_yolo]\nclasses=2\nnum=1\nanchors=5,5\n[route]\nlayers="
    "3\n"
    "[conv]\nfilters=7\nactivation=linear\n[region]\nclasses=2\nnum=1\nanchors=1,2\nsoftmax=1\n[route]"
    "\nlayers=3\n"
    "[conv]\nfilters=18\nactivation=linear\n[detect]\nclasses=2\nreg_max=4\n";

Model model_of(std::string_view cfg) {
    const TempFolder folder;
    return read_model(folder.write("net.cfg", std::string(cfg)));
}

/// Values that bytes hold exactly.
std::vector<float> noise(const Model& model, int images, uint64_t seed) {
    Random random(seed);
    std::vector<float> values(images * model.input_shape().count());
    for (float& value : values) value = static_cast<float>(random.below(256)) / 255;
    return values;
}

std::vector<Candidate> claims_of(const std::vector<HeadOutput>& heads, int image, float threshold) {
    std::vector<Candidate> claims;
    for (const HeadOutput& output : heads) output.decode(image, threshold, claims);
    return claims;
}

/// What one side lacks must be at the threshold.
void check_claims(const std::vector<Candidate>& found, const std::vector<Candidate>& expected,
                  float threshold, float error) {
    auto own = found.begin();
    for (const Candidate& claim : expected) {
        const auto is_it = [&](const Candidate& other) {
            return other.place == claim.place && other.class_id == claim.class_id &&
                   std::abs(other.score - claim.score) < error && iou(other.box, claim.box) > 1 - 5 * error;
        };
        while (own != found.end() && !is_it(*own) && own->score < threshold + error &&
               (claim.score >= threshold + error || std::any_of(own, found.end(), is_it)))
            ++own;
        if (own != found.end() && is_it(*own)) {
            ++own;
        } else {
            REQUIRE(claim.score < threshold + error);
        }
    }
    CHECK(std::all_of(own, found.end(),
                      [&](const Candidate& claim) { return claim.score < threshold + error; }));
}

size_t count_lines(const std::string& text, std::string_view first, std::string_view second) {
    return std::ranges::count_if(split(text, '\n'), [&](std::string_view line) {
        return line.find(first) != std::string_view::npos && line.find(second) != std::string_view::npos;
    });
}

void run_in_tiles(CaseRun& r, ConvolutionShape s, size_t rank) {
    Backend& backend = r.backend();
    s.type = r.type();
    const Extent out{s.images, s.output_height(), s.output_width(), s.filters};
    const Tensor x = r.tensor({s.images, s.height, s.width, s.channels});
    const Tensor kernel = r.tensor({s.filters, s.size, s.size, s.channels}, {}, -0.2F, 0.2F);
    const cuda::LayerEnding ending{1, r.floats(s.filters), Activation::leaky, r.tensor(out), r.output(out)};
    if (backend.info().is_host) {
        backend.convolution(s, ConvolutionPass::forward).run({x.data, kernel.data, ending.y.data});
        backend.normalize(ending.y, {.bias = ending.bias, .activation = ending.activation}, ending.y);
        return backend.add(ending.y, ending.addend, ending.y);
    }
    const cuda::Lane lane{static_cast<cudaStream_t>(backend.native_queue().stream)};
    cuda::convolve_in_tiles(lane, cuda::suitable_tiles(lane, s, x).at(rank), s, x, kernel.data, ending);
}

}  // namespace

TEST_CASE("every tile of our own convolution gives the reference's layer" * ALSO_ON_A_CARD) {
    const stand_in::Installed machine;
    const auto backend = make_cuda_backend();
    if (!backend->why_not(DataType::bf16).empty()) return;  // it has no such tiles
    // Both end inside a tile on every axis. The first goes round all the stages of the deepest tile.
    const ConvolutionShape deep{DataType::f16, 1, 7, 6, 48, 40, 3, 1, 1, 1};
    const ConvolutionShape wide{DataType::f16, 2, 17, 8, 8, 131, 3, 2, 1, 2, 2};
    const size_t tiles = cuda::suitable_tiles({}, deep, deep.input(nullptr)).size();
    REQUIRE(tiles > 3);
    for (size_t rank = 0; rank < 2 * tiles; ++rank) {
        for (const ConvolutionShape& shape : {deep, wide}) {
            INFO("rank ", rank, ", filters ", shape.filters);
            stand_in::settings().reversed = rank >= tiles;
            const OperationCase row{"", [&](CaseRun& r) { run_in_tiles(r, shape, rank % tiles); }, false,
                                    1e-4F};
            CHECK(check_operation(row, *backend, rank < tiles ? DataType::f16 : DataType::bf16) == "");
        }
    }
}

TEST_CASE("every way of a layer agrees with the plain one" * ALSO_ON_A_CARD) {
    const stand_in::Installed machine;
    const Messages messages;
    const auto backend = make_cuda_backend(kAllPaths);
    for (const OperationCase& row : operation_table()) {
        INFO(row.name);
        if (row.name.starts_with("whole layer")) CHECK(check_operation(row, *backend, DataType::f16) == "");
    }
    INFO(messages.text());
    CHECK(count_lines(messages.text(), "Fast path", "not taken") == 0);
    for (const char* way : {"layer-ending", "own-layer", "cudnn-layer"})
        CHECK(count_lines(messages.text(), way, ": taken") > 0);
}

TEST_CASE("overlapping passes bring back the CPU's candidates, for every kind of head" * ALSO_ON_A_CARD) {
    constexpr int kBatch = 2, kPasses = 5;
    constexpr float kThreshold = 0.25F;
    const Model model = model_of(kEveryHead);
    const Parameters parameters = steady_parameters(model);
    const auto cpu = make_reference_backend();
    Predictor reference(*cpu, model, {.batch = kBatch});
    reference.set_parameters(parameters);

    const stand_in::Installed machine;
    const Messages messages;
    for (const auto& [type, schedule] : {std::pair(DataType::f16, stand_in::Schedule::late),
                                         std::pair(DataType::f16, stand_in::Schedule::uploads_early),
                                         std::pair(DataType::f32, stand_in::Schedule::eager)}) {
        stand_in::settings().schedule = schedule;
        const auto backend = make_cuda_backend(kAllPaths);
        Predictor predictor(*backend, model, {.batch = kBatch, .type = type, .may_take_bytes = true});
        REQUIRE_MESSAGE(predictor.gpu_passes() != nullptr, messages.text());
        CHECK(predictor.takes_bytes() == (type == DataType::f16));
        predictor.set_parameters(parameters);

        PassQueue queue(predictor, {kThreshold, false});
        int used = 0;
        for (int pass = 0; pass < kPasses; ++pass) {
            if (pass == 3) stand_in::take_counts();  // both graphs have been recorded
            const int images = pass + 1 < kPasses ? kBatch : 1;
            const std::vector<float> pixels = noise(model, images, pass);
            queue.submit(pixels, [&, pixels, images, pass,
                                  error = type == DataType::f32 ? 1e-4F : 5e-3F](const auto& heads) {
                CHECK(used++ == pass);
                CHECK(heads[0].values == nullptr);
                const std::vector<HeadOutput>& expected = reference.predict(pixels);
                for (size_t head = 0; head < heads.size(); ++head) {
                    for (int i = 0; i < images; ++i)
                        check_claims(claims_of({heads[head]}, i, kThreshold),
                                     claims_of({expected[head]}, i, kThreshold), kThreshold, error);
                }
                CHECK(claims_of(heads, 0, kThreshold).size() > 50);
            });
            CHECK(used == pass);
        }
        const stand_in::Counts counts = stand_in::take_counts();
        queue.finish();
        CHECK(used == kPasses);
        if (!stand_in::is_in_use()) continue;
        CHECK(counts.graph_launches == 2);
        CHECK(counts.plain_launches + counts.allocations + counts.blocking_syncs + counts.drains == 0);
    }
    CHECK_MESSAGE(count_lines(messages.text(), "Fast path", "not taken") == 0, messages.text());
}

TEST_CASE("more candidates than the list holds are all found, and in the same order" * ALSO_ON_A_CARD) {
    const Model model = model_of(
        "[net]\nwidth=16\nheight=16\nchannels=3\n[conv]\nfilters=85\nactivation=linear\n"
        "[yolo]\nclasses=80\nnum=1\nanchors=3,4\n");
    const stand_in::Installed machine;
    const auto backend = make_cuda_backend({.fast_paths = FastPathUse::on});
    Predictor predictor(*backend, model);
    predictor.set_parameters(steady_parameters(model));
    std::vector<std::vector<Candidate>> found;
    PassQueue queue(predictor, {0.F, false});
    for (int pass = 0; pass < 4; ++pass)
        queue.submit(noise(model, 1, pass),
                     [&](const auto& heads) { found.push_back(claims_of(heads, 0, 0)); });
    queue.finish();
    for (int pass = 0; pass < 4; ++pass) {
        const std::vector<Candidate> expected = claims_of(predictor.predict(noise(model, 1, pass)), 0, 0);
        CHECK(expected.size() == 16 * 16 * 80);
        CHECK(std::ranges::equal(found[pass], expected, {}, &Candidate::score, &Candidate::score));
    }
}

TEST_CASE("a detector finds the same in a long list as one by one, and goes on after an error" *
          ALSO_ON_A_CARD) {
    const Model model = model_of(kEveryHead);
    const stand_in::Installed machine;
    Detector detector(model, steady_parameters(model),
                      {.device = DeviceOptions{.kind = DeviceKind::cuda, .fast_paths = FastPathUse::on},
                       .precision = DataType::f16,
                       .batch = 2});
    std::vector<Image> images;
    std::vector<Pixels> pictures;
    Random random(1);
    for (int i = 0; i < 5; ++i) {
        Image& image = images.emplace_back(Size{20 + i, 15}, 3);
        std::generate_n(image.mutable_view().pixels, image.bytes(),
                        [&] { return static_cast<uint8_t>(random.bits()); });
    }
    pictures.reserve(images.size());
    for (const Image& image : images) pictures.emplace_back(image.view());

    DetectorInput input;
    detector.prepare(pictures[0], input);
    const DetectionRule rule{0.25F};
    CHECK(error_of([&] {
              detector.detect_all([&] { return &input; }, rule, [](const auto&) { fail("enough"); });
          }) == "enough");
    const std::vector<Detections> all = detector.detect(pictures, rule);
    REQUIRE(all.size() == pictures.size());
    for (size_t i = 0; i < all.size(); ++i) {
        CHECK(!all[i].boxes.empty());
        CHECK(
            std::ranges::equal(all[i].boxes, detector.detect(pictures[i], rule).boxes, {}, &Box::x, &Box::x));
    }

    // One batch has no file that can be read, and the next has one.
    const TempFolder folder;
    std::vector<std::string> files;
    for (size_t i = 0; i < images.size(); ++i) {
        if (i == 2) files.insert(files.end(), 3, to_text(folder / "missing.png"));
        files.push_back(to_text(folder / fmt::format("{}.png", i)));
        save_image(images[i].view(), files.back());
    }
    std::vector<Detections> in_files;
    detect_in_files(detector, files, {rule}, [&](const DetectedFile& file) -> FollowUp {
        return [&, found = file.found, was_read = file.fault.empty()] {
            if (was_read) in_files.push_back(found);
        };
    });
    CHECK(std::ranges::equal(in_files, all, [](const Detections& a, const Detections& b) {
        return std::ranges::equal(a.boxes, b.boxes, {}, &Box::x, &Box::x);
    }));

    // It lies below the threshold that was asked for.
    CHECK(detector.detect(pictures[0], {.score_above = 1, .wants_near_miss = true}).near_miss.score > 0.25F);
}

TEST_CASE("map gives the CPU's figures with the fast paths and without" * ALSO_ON_A_CARD) {
    const stand_in::Installed machine;
    const Project project(60);
    losses_of(project.train({"-device", "cpu"}));
    const auto figures = [&](Words words) {
        words.insert(words.begin(),
                     {to_text(project.path("boxes.data")), to_text(project.cfg()),
                      to_text(project.path("boxes_final.weights")), "-verbose", "-iou_thresh", "0.1"});
        const Printed run = run_verb(run_map, words);
        REQUIRE_MESSAGE(run.status == kDone, run.text);
        const auto after = [&](std::string_view label) {
            return parse_number_prefix(run.text.substr(run.text.find(label) + label.size())).value;
        };
        return std::tuple(after("detections_count = "), after("(mAP@0.10) = "),
                          count_lines(run.text, "inference-graph", ": taken"));
    };
    const auto [count, map, paths] = figures({"-device", "cpu"});
    CHECK(count > 0);
    for (const auto& [use, type] :
         {std::pair("off", "fp32"), std::pair("on", "fp32"), std::pair("on", "fp16")}) {
        const auto [own_count, own_map, own_paths] =
            figures({"-device", "cuda", "-fast_paths", use, "-precision", type});
        CHECK(own_count == doctest::Approx(count).epsilon(0.02));
        CHECK(own_map == doctest::Approx(map).epsilon(0.02));
        CHECK(own_paths == (use == std::string_view("on") ? 1 : 0));
    }
}

TEST_CASE("frozen layers train as they do without the fast paths" * ALSO_ON_A_CARD) {
    const stand_in::Installed machine;
    const Project project(4);
    std::string cfg = read_file(project.cfg());
    cfg.replace(cfg.find("layers=-1,3"), 11, "layers=-1,4");  // so that only the shortcut reads layer 3
    write_file(project.cfg(), cfg.insert(cfg.find('\n', cfg.find("[net]")), "\nfrozen_layers=5"));
    const Model model = read_model(project.cfg());
    const std::string start = to_text(project.path("start.weights"));
    write_weights(start, model, steady_parameters(model), 0);
    const Printed fused = project.train({start, "-fast_paths", "on", "-verbose"});
    CHECK(count_lines(fused.text, "own-layer", ": taken") == 3);
    CHECK(count_lines(fused.text, "own-layer", "addend") == 1);
    const std::vector<double> found = losses_of(fused),
                              expected = losses_of(project.train({start, "-fast_paths", "off"}));
    REQUIRE(found.size() == 4);
    for (size_t i = 0; i < found.size(); ++i) CHECK(found[i] == doctest::Approx(expected[i]).epsilon(0.01));
}

TEST_CASE("the batch follows the free memory") {
    const Model model = model_of(trial_cfg());
    const stand_in::Installed machine;
    const auto backend = make_cuda_backend();
    const size_t need_of_four = Predictor::memory_needed(*backend, model, {.batch = 4});
    CHECK(Predictor::fitting_batch(*backend, model, {.batch = 0}, backend->free_memory()) == 32);
    CHECK(Predictor::fitting_batch(*backend, model, {.batch = 0}, need_of_four) == 4);
    CHECK(Predictor::fitting_batch(*backend, model, {.batch = 0}, 0) == 1);

    const size_t before = backend->free_memory();
    const Predictor predictor(*backend, model, {.batch = 4, .keep_layers = false});
    CHECK(before - backend->free_memory() <= need_of_four);
}

TEST_CASE("cuDNN's kernels are compiled once, and are taken only if they are right") {
    const Model model = model_of(kEveryHead);
    const stand_in::Installed machine({.lists_compiled_engines = true});
    const auto predict = [&](const CudaOptions& options) {
        const auto backend = make_cuda_backend(options);
        Predictor predictor(*backend, model, {.type = DataType::f16});
        predictor.set_parameters(steady_parameters(model));
        predictor.predict(noise(model, 1, 2));  // any contest that is left
        stand_in::take_engines_run();
        const HeadOutput head = predictor.predict(noise(model, 1, 1))[0];
        return std::vector(head.values, head.values + head.image_size());
    };
    const auto ran_compiled = [] {
        return std::ranges::count(stand_in::take_engines_run(), stand_in::kCompiledEngine);
    };
    const std::vector<float> expected = predict({.fast_paths = FastPathUse::off});
    predict({});
    CHECK(stand_in::take_counts().engines_compiled == 0);  // the layers are too small for that

    const Messages messages;
    for (const int compiled : {2, 0}) {
        CHECK(disagreement(expected, predict(kAllPaths), 5e-3) == "");
        CHECK(stand_in::take_counts().engines_compiled == compiled);
        CHECK(ran_compiled() == 1);
    }
    for (const auto& entry : std::filesystem::directory_iterator(machine.cache / "kernels"))
        write_file(entry.path(), read_file(entry.path()) + ' ');
    for (const auto& entry : std::filesystem::directory_iterator(machine.cache.path())) {
        if (entry.is_regular_file()) write_file(entry.path(), "");
    }
    stand_in::settings().fused_distortion = 1.5F;
    CHECK(disagreement(expected, predict(kAllPaths), 5e-3) == "");
    CHECK(stand_in::take_counts().engines_compiled == 2);
    CHECK(ran_compiled() == 0);
    CHECK(count_lines(messages.text(), "cudnn-layer", "not taken, as its values are off") == 1);
}

}  // namespace stoker::test
