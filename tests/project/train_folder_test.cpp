#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cmath>

#include "cli/darknet.h"
#include "import/timm_files.h"
#include "project/basis.h"
#include "project/choice.h"
#include "project/neck.h"
#include "project/pictures.h"
#include "project/results.h"
#include "stoker/base/path_finder.h"
#include "stoker/base/text.h"
#include "stoker/check/mirroring.h"
#include "stoker/import/import.h"
#include "stoker/model/weights.h"
#include "stoker/train/saved_names.h"
#include "support/messages.h"

namespace stoker::test {
namespace {

/// A backbone of four layers with the strides 8, 8, 16 and 32, and two heads. The first has a convolution
/// each for its boxes and its classes.
constexpr const char* kTemplate =
    "# backbone: absent.safetensors\n"
    "[net]\nwidth=64\nheight=64\nchannels=3\nbatch=16\nmax_batches=9000\nburn_in=500\nlearning_rate=0.0033\n"
    "optimizer=adamw\npolicy=sgdr\nbackbone=4\nfrozen_start=0.1\n"
    "[conv]\nfilters=4\nstride=8\n[conv]\nfilters=4\n[conv]\nfilters=4\nstride=2\n[conv]\nfilters=4\nstride="
    "2\n"
    "# neck\n[conv]\nfilters=84\nactivation=linear\n[detect]\nclasses=80\nreg_max=1\n"
    "[route]\nlayers=1\n[conv]\nfilters=4\nactivation=linear\n[route]\nlayers=-7\n[conv]\nfilters=80\n"
    "activation=linear\n[route]\nlayers=7,-1\n[detect]\nclasses=80\nreg_max=1\n";

RunRequest request_for(double images_per_second_at_320, double seconds, double small_share) {
    return {.set = SetFacts{1000, 100, 5, 1280, 960, small_share},
            .models = 2,
            .seconds = seconds,
            .measure = [=](size_t model, Size size, int, double) {
                return images_per_second_at_320 / (model == 0 ? 1 : 3) * 320 * 320 / size.width / size.height;
            }};
}

int area(const RunChoice& choice) {
    return choice.size.width * choice.size.height;
}

Arguments one_command(const char* source, const Arguments& more) {
    Arguments words{"detector", "train",       source, "-size",    "64", "-batch",
                    "2",        "-iterations", "4",    "-threads", "1",  "-nogpu"};
    words.insert(words.end(), more.begin(), more.end());
    return words;
}

}  // namespace

TEST_CASE("more time or smaller objects give a larger input, and the run fits the time") {
    const RunChoice brief = choose_run(request_for(80, 120, 0.1)),
                    usual = choose_run(request_for(80, 600, 0.1)),
                    on_small = choose_run(request_for(80, 600, 0.02)),
                    ample = choose_run(request_for(80, 36000, 0.1));
    CHECK(area(brief) < area(usual));
    CHECK(area(usual) < area(on_small));
    CHECK(usual.size.width > usual.size.height);
    CHECK((usual.model == 0 && ample.model == 1));
    CHECK(usual.iterations * usual.batch / usual.images_per_second == doctest::Approx(600).epsilon(0.02));
    CHECK((usual.check_epochs > 0 && usual.tile_scale == 0 && on_small.tile_scale == 0));

    RunRequest huge = request_for(80, 600, 30 / 3464.0);
    huge.set.photo_width = 4000;
    huge.set.photo_height = 3000;
    const RunChoice tiled = choose_run(huge);
    CHECK(30 * tiled.tile_scale >= 20);
    CHECK(tiled.check_epochs == 0);
    huge.tile = false;
    CHECK(choose_run(huge).tile_scale == 0);
}

TEST_CASE("the threshold is the lowest that leaves out the false detections") {
    const Box object{0.2F, 0.2F, 0.1F, 0.1F}, elsewhere{0.8F, 0.8F, 0.1F, 0.1F};
    const Truth truths[] = {{object, 0}};
    MapAccumulator matches(1, {});
    CHECK_FALSE(choose_threshold(matches, 1));
    matches.add_image({{object, elsewhere}, {{{0, 0.125F}, {1, 0.075F}}}}, {.truths = truths});
    CHECK(choose_threshold(matches, 1).value_or(0) == doctest::Approx(0.08));

    MapAccumulator flawless(1, {});
    flawless.add_image({{object}, {{{0, 0.8F}}}}, {.truths = truths});
    CHECK(choose_threshold(flawless, 1).value_or(0) == doctest::Approx(0.25));
}

TEST_CASE("names match across spellings, and show when a mirror would swap them") {
    using Names = std::vector<std::string>;
    CHECK(match_classes(Names{"Dining_Table", "airplane", "class_2", "cow", "A"},
                        Names{"aeroplane", "diningtable", "class_2", "a", "A"}) ==
          std::vector{1, 0, -1, -1, 4});
    CHECK(find_mirrored_classes(Names{"stop", "Turn-Left", "turn right"}));
    CHECK(find_mirrored_classes(Names{"hand_R", "hand_L"}));
    CHECK_FALSE(find_mirrored_classes(Names{"L", "R", "leftover", "upright"}));
}

TEST_CASE("one command trains, goes on after a stop, and ends with what `map` says") {
    const TempFolder work;
    const Path set = write_labelled_pictures(work, "set", 10);
    const auto before = list_folder(set);
    const Arguments words = one_command(".", {"-model", "example"});
    Arguments stopping = words;
    stopping.insert(stopping.end(), {"-stop_at", "2"});
    run_darknet_ok(stopping, set);
    CHECK_FALSE(path_exists(work / "runs/set/report.html"));

    const std::string out = run_darknet_ok(words, set).out;
    CHECK_CONTAINS(out, "iterations 3 to 4");
    CHECK(list_folder(set) == before);
    for (const char* file : {"report.html", "set.names", "set-example.onnx"})
        CHECK(path_exists(work / "runs/set" / file));
    const Outcome map = run_darknet_ok(
        {"detector", "map", "set.data", "set-example.cfg", "set-example.weights", "-coco", "-nogpu"},
        work / "runs/set");
    CHECK_CONTAINS(out, map.out);
    Arguments detect;
    for (const std::string_view word :
         split(trim(std::string_view(out).substr(out.rfind("detector test"))), ' '))
        detect.emplace_back(word);
    run_darknet_ok(detect, work / "runs");

    work.write("runs/set/report.html", "my notes");
    CHECK_CONTAINS(run_darknet_ok(words, set).err, "has ended");
    CHECK(read_file(work / "runs/set/report.html.bak") == "my notes");

    // Other labels make another run, which here starts from the first.
    work.write("set/classes.txt", "left\nright\nneither\n");
    const Outcome next =
        run_darknet_ok(one_command("set", {"-pretrained", "runs/set/set-example.weights"}), work.path());
    CHECK_CONTAINS(next.err, "from 2 classes to 3");
    CHECK_CONTAINS(next.out, "Mirroring: off");
    CHECK_FALSE(read_model(work / "runs/set-2/set-example.cfg").net.augment.flip);
    CHECK_CONTAINS(
        run_darknet(one_command("set", {"-model", "example", "-out", "runs/set"}), work.path()).err,
        "holds an earlier run");
    CHECK_CONTAINS(run_darknet({"detector", "train", "runs/set", "-clear", "-nogpu"}, work.path()).err,
                   "can only go on as it was made");

    work.write("shared/other.data", "classes = 1\n");
    run_darknet_ok(one_command("set", {"-model", "example", "-out", "shared", "-map"}), work.path());
    CHECK(path_exists(work / "shared/report.html"));
}

TEST_CASE("with -time, one command chooses the input and the length, and starts from a timm backbone") {
    const TempFolder work;
    write_labelled_pictures(work, "set", 10);
    const TimmNetwork network = timm_networks()[0];
    work.write("timm/model.safetensors", network.safetensors());
    work.write("timm/config.json", network.config());
    work.write("mine.cfg", kTemplate);
    const Outcome run = run_darknet_ok({"detector", "train", "set", "-time", "1s", "-model", "mine.cfg",
                                        "-pretrained", "timm", "-threads", "1", "-nogpu"},
                                       work.path());
    const Model trained = read_detector(work / "runs/set/set-mine-timm.cfg");
    CHECK(number_after(run.out, "Input:") == trained.input_shape().width);
    CHECK(trained.input_shape().width > trained.input_shape().height);  // as the pictures are
    CHECK(trained.net.fine_tune.backbone > 4);                          // the template's own has 4
    CHECK(number_after(run.err, "Loaded ") == trained.net.fine_tune.backbone);
    CHECK_CONTAINS(run.out, "the number of iterations will be fitted");
    CHECK(path_exists(work / "runs/set/set-mine-timm.onnx"));
    const Outcome map = run_darknet_ok(
        {"detector", "map", "set.data", "set-mine-timm.cfg", "set-mine-timm.weights", "-coco", "-nogpu"},
        work / "runs/set");
    CHECK_CONTAINS(run.out, map.out);
}

TEST_CASE("one command gives each warning on the data once") {
    const TempFolder work;
    write_labelled_pictures(work, "set", 10);
    work.write("set/3.txt", "0 .5 .5 .2 .2\n0 .5 .5 .2 .2\nno box\n");
    write_picture(work, "set/unlabelled.ppm");
    Arguments words = one_command("set", {"-model", "example", "-stop_at", "1"});
    for (const char* stop_at : {"1", "2"}) {  // a new run, and one that goes on
        words.back() = stop_at;
        const std::string err = run_darknet_ok(words, work.path()).err;
        INFO(err);
        for (const char* file : {"3.txt:3", "unlabelled."}) {
            CHECK_CONTAINS(err, file);
            CHECK(err.find(file) == err.rfind(file));
        }
    }
}

TEST_CASE("a model whose backbone cannot be had gives way to one whose backbone can") {
    const Messages messages;
    const Template absent{"large", "large.cfg", kTemplate};
    const std::vector<Template> models{Template::find("example"), absent};
    CHECK_FALSE(load_any_basis(models, 0, {}).stands_in);
    CHECK(messages.text().empty());
    const Basis basis = load_any_basis(models, 1, {});
    CHECK((basis.stands_in && basis.model.name == "example"));
    CHECK_CONTAINS(messages.text(), "so example is trained. absent.safetensors");
    CHECK_CONTAINS(error_of([&] { load_any_basis(std::vector{absent, absent}, 1, {}); }), "-pretrained none");
}

TEST_CASE("a stop while the start's batch norm is measured leaves no project") {
    const TempFolder work;
    const Model model = read_model(work.write("imported.cfg", Template::find("example").text));
    write_weights(work / "imported.weights", model, initial_parameters(model, 1), 0);
    std::atomic<bool> stop = true;
    const ProjectOptions options{.source = write_labelled_pictures(work, "set", 4),
                                 .folder = work / "p",
                                 .pretrained = to_text(work / "imported.weights"),
                                 .size = Size{64, 64},
                                 .stop = StopToken(stop)};
    CHECK_THROWS_AS(make_project(options), ImportStopped);
    CHECK_FALSE(path_exists(work / "p"));
    stop = false;
    CHECK(path_exists(work / "p" / make_project(options).weights_file));
}

TEST_CASE("only the comments that Stoker writes name a backbone and its stages") {
    CHECK(Template{.text = kTemplate}.backbone() == "absent.safetensors");
    CHECK(Template{.text = "# backbone: CSPDarknet\n[net]\n[conv]\n"}.backbone().empty());
    CHECK(Template{.text = "[net]\n# backbone: CSPDarknet\n[conv]\n# neck\n[conv]\n"}.backbone().empty());

    const TempFolder work;
    const std::string cfg =
        "[net]\nwidth=64\nheight=64\nchannels=3\n[conv]\nfilters=5\nstride=8\n# Layer 0 ends stride 8.\n"
        "[conv]\nfilters=30\n[conv]\nfilters=7\nstride=2\n";
    const Model backbone = read_model(work.write("backbone.cfg", cfg));
    CHECK(find_stage_ends(backbone, cfg).at(0).channels == 5);
    CHECK(find_stage_ends(backbone, "").at(0).channels == 30);
}

TEST_CASE("a template keeps its recipe and its neck, on another backbone or on none") {
    const TempFolder work;
    const Path set = write_labelled_pictures(work, "set", 10);
    ProjectOptions options{.source = set,
                           .folder = work / "p",
                           .model = to_text(work.write("mine.cfg", kTemplate)),
                           .iterations = 50,
                           .modern = true};
    CHECK_CONTAINS(error_of([&] { make_project(options); }), "-pretrained none");
    CHECK_FALSE(path_exists(work / "p"));

    options.pretrained = "none";
    const Model scratch = read_detector(work / "p" / make_project(options).cfg_file);
    CHECK((scratch.layers[4].shape.channels == 6 && scratch.layers[9].shape.channels == 2));
    CHECK(scratch.net.schedule.learning_rate == doctest::Approx(0.0033));
    CHECK(scratch.net.schedule.burn_in == 5);
    CHECK(scratch.net.fine_tune.frozen_start == 0);

    const Model backbone = read_model(work.write("other.cfg",
                                                 "[net]\nwidth=64\nheight=64\nchannels=3\n[conv]\nfilters="
                                                 "5\nstride=8\n[conv]\nfilters=7\nstride=4\n"));
    const Parameters saved = initial_parameters(backbone, 5);
    write_weights(work / "other.weights", backbone, saved, 100);
    options.pretrained = to_text(work / "other.weights");
    const Project project = make_project(options);
    const Model joined = read_detector(work / "p" / project.cfg_file);
    CHECK(joined.layers[4].inputs == std::vector{0});
    CHECK(joined.layers[6].inputs == std::vector{0});
    CHECK(joined.layers[8].inputs == std::vector{5, 7});
    CHECK(joined.net.fine_tune.backbone == 2);
    Parameters start;
    const WeightsInfo info = read_weights(work / "p" / project.weights_file, joined, start);
    CHECK((info.layers == 2 && info.seen == 0));
    CHECK(std::equal(saved.begin(), saved.end(), start.begin()));
}

TEST_CASE("a moment of other work on the machine does not change the choice") {
    const RunRequest calm = request_for(80, 600, 0.1);
    RunRequest disturbed = calm;
    int calls = 0;
    disturbed.measure = [&](size_t model, Size size, int batch, double seconds) {
        return calm.measure(model, size, batch, seconds) / (++calls == 3 ? 1 : 2);
    };
    CHECK(area(choose_run(disturbed)) == area(choose_run(calm)));
    CHECK(area(choose_run(request_for(40, 600, 0.1))) < area(choose_run(calm)));
}

TEST_CASE("the shipped models fit a set, and say where their backbones end") {
    const TempFolder work;
    const Path set = write_labelled_pictures(work, "set", 10);
    for (const std::string& name : default_models(true)) {
        const Template source = Template::find(name);
        CHECK(source.backbone().starts_with("timm/"));
        CHECK(backbone_layers(source) == read_model(work.write("a.cfg", source.text)).net.fine_tune.backbone);
        const Project project = make_project(
            {.source = set, .folder = work.path(), .model = name, .pretrained = "none", .modern = true});
        CHECK(read_detector(work / project.cfg_file).classes == 2);
    }
}

TEST_CASE("stoker-n gets mosaic only for a long run of whole pictures, and a user's copy of it never") {
    const TempFolder work;
    const Path set = write_labelled_pictures(work, "set", 10);
    const auto mosaic_share = [&](const char* name, const std::string& model, int iterations, bool tile) {
        const Project project = make_project({.source = set,
                                              .folder = work.path(),
                                              .name = name,
                                              .model = model,
                                              .pretrained = "none",
                                              .tile = tile,
                                              .batch = 8,
                                              .iterations = iterations,
                                              .modern = true});
        return read_detector(work / project.cfg_file).net.augment.mosaic_share;
    };
    CHECK(mosaic_share("long", "stoker-n", 3000, false) == 0.5F);
    CHECK(mosaic_share("short", "stoker-n", 1000, false) == 0);
    CHECK(mosaic_share("tiled", "stoker-n", 3000, true) == 0);
    CHECK(mosaic_share("own", to_text(work.write("own.cfg", Template::find("stoker-n").text)), 3000, false) ==
          0);
    CHECK(long_run_keys(100'000, 5).empty());
}

TEST_CASE("a long run is checked more often than a short one, within limits") {
    const auto checks = [](double seconds) {
        const RunChoice choice = choose_run(request_for(80, seconds, 0.1));
        return std::lround(choice.epochs / choice.check_epochs);
    };
    CHECK(checks(600) == 10);
    CHECK(checks(3600) == 20);
    CHECK(checks(36000) == 40);
}

TEST_CASE("heads without anchors get the classes' counts, and a lone box does not take all the weight") {
    const TempFolder work;
    for (int i = 0; i < 3; ++i) {
        write_picture(work, fmt::format("set/{}/{}.ppm", i < 2 ? "train" : "valid", i));
        std::string labels = i == 0 ? "1 .5 .5 .9 .9\n" : "";
        for (int k = 0; k < 64; ++k) labels += fmt::format("0 {} .5 .3 .4\n", 0.2 + k / 128.0);
        work.write(fmt::format("set/{}/{}.txt", i < 2 ? "train" : "valid", i), labels);
    }
    const Project project = make_project({.source = work / "set",
                                          .folder = work.path(),
                                          .model = "stoker-n",
                                          .pretrained = "none",
                                          .modern = true});
    CHECK_CONTAINS(read_file(work / project.cfg_file), "counters_per_class=128,4\n");
}

TEST_CASE("init chooses tiles for tiny objects, and fits the anchors to them") {
    const TempFolder work;
    for (int i = 0; i < 3; ++i) {
        work.write(fmt::format("set/{}.pgm", i),
                   "P5 1000 800 255\n" + std::string(800'000, static_cast<char>(i)));
        work.write(fmt::format("set/{}.txt", i), "0 .5 .5 .016 .02\n");
    }
    ProjectOptions options{.source = work / "set", .folder = work.path(), .model = "nano", .modern = true};
    const Model tiled = read_detector(work / make_project(options).cfg_file);
    CHECK((tiled.net.augment.tile && tiled.net.augment.tile_scale == 1));
    CHECK(tiled.head(0).anchors()->anchors[0].w == 16);

    options.name = "darknet";
    options.model = "yolov4-tiny";
    options.modern = false;
    CHECK_FALSE(read_detector(work / make_project(options).cfg_file).net.augment.tile);

    options.name = "whole";
    options.model = "nano";
    options.modern = true;
    options.tile = false;
    CHECK_FALSE(read_detector(work / make_project(options).cfg_file).net.augment.tile);
}

}  // namespace stoker::test
