#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "cli/darknet.h"
#include "project/pictures.h"
#include "project/split.h"
#include "stoker/base/text.h"
#include "stoker/config/set_files.h"
#include "stoker/config/shipped.h"
#include "stoker/model/anchor_layer.h"
#include "stoker/model/convolution_layer.h"
#include "stoker/model/model.h"
#include "stoker/project/project.h"
#include "support/system.h"

namespace stoker::test {
namespace {

bool has_dense_loss(const Model& model, size_t head) {
    return std::holds_alternative<DenseRule>(model.layers[model.heads[head]].as<AnchorLayer>()->rule);
}

namespace fs = std::filesystem;

std::set<std::string> lines_of(const Path& path) {
    const std::string text = read_file(path);
    std::set<std::string> lines;
    for (const std::string_view line : split(trim(text), '\n')) lines.emplace(line);
    return lines;
}

std::map<Path, std::string> files_in(const Path& folder) {
    std::map<Path, std::string> files;
    for (const auto& entry : fs::recursive_directory_iterator(folder)) {
        if (entry.is_regular_file()) files[entry.path()] = read_file(entry.path());
    }
    return files;
}

/// The labels that Darknet would find for the images of a list.
std::multiset<std::string> labels_of(const Path& list) {
    std::multiset<std::string> labels;
    for (const std::string& image : lines_of(list)) {
        CHECK(fs::is_regular_file(to_path(image)));
        labels.insert(read_file(to_path(image).replace_extension(".txt")));
    }
    return labels;
}

Model read_without_findings(const Path& cfg) {
    Diagnostics diagnostics;
    Model model = parse_model(read_file(cfg), to_text(cfg), diagnostics);
    for (const Finding& finding : diagnostics.findings()) FAIL(finding.text());
    return model;
}

}  // namespace

TEST_CASE("the executable holds the files of cfg/ and data/") {
    CHECK(shipped_file("cfg/yolov7-tiny.cfg") == read_file(source_path("cfg/yolov7-tiny.cfg")));
    CHECK(shipped_file("data/voc.names") == read_file(source_path("data/voc.names")));
    CHECK(lines_of(source_path("data/voc.names")).size() == 20);
    CHECK_FALSE(shipped_file("cfg/other.cfg"));
}

TEST_CASE("its COCO names are the published ones") {
    if (!have_shared()) return;
    CHECK(trim(shipped_file("data/coco.names").value_or("")) ==
          trim(read_text(shared_path("models/coco.names"))));
}

TEST_CASE("init splits a folder, leaves it alone, and prints a command that trains") {
    const TempFolder source, work;
    write_labelled_pictures(source, "my set.v2/images", 20);
    source.write("my set.v2/pets.names", "cat\nbig dog\n");
    const auto before = files_in(source.path());
    const Outcome init = run_darknet_ok({"detector", "init", to_text(source / "my set.v2/images"), "-model",
                                         "example", "-size", "64x32", "-batch", "2", "-iterations", "3"},
                                        work.path());
    CHECK(files_in(source.path()) == before);
    CHECK(read_file(work / "my_set_v2.names") == "cat\nbig dog\n");
    std::set<std::string> training = lines_of(work / "my_set_v2_train.txt"),
                          validation = lines_of(work / "my_set_v2_valid.txt");
    CHECK(training.size() == 16);
    CHECK(validation.size() == 4);
    training.merge(validation);
    CHECK(training.size() == 20);

    const std::string_view command =
        trim(std::string_view(init.out).substr(init.out.rfind("detector train")));
    Arguments words{};
    for (const std::string_view word : split(command, ' ')) words.emplace_back(word);
    words.insert(words.end(), {"-threads", "1"});
    CHECK_CONTAINS(run_darknet_ok(words, work.path()).out, "mean_average_precision");
    CHECK(fs::exists(work / "backup/my_set_v2-example_final.weights"));
}

TEST_CASE("init overwrites nothing, and repeats itself for one seed") {
    const TempFolder source, work;
    ProjectOptions options{.source = write_labelled_pictures(source, "set", 20), .folder = work.path()};
    make_project(options);
    const auto first = files_in(work.path());
    make_project(options);
    CHECK(files_in(work.path()) == first);

    fs::remove(work / "set.names");
    work.write("set-yolov4-tiny.cfg", "edited");
    const auto edited = files_in(work.path());
    CHECK_CONTAINS(error_of([&] { make_project(options); }),
                   "set-yolov4-tiny.cfg exists with another content");
    CHECK(files_in(work.path()) == edited);

    options.name = "other";
    options.seed = 1;
    make_project(options);
    CHECK(lines_of(work / "other_valid.txt") != lines_of(work / "set_valid.txt"));
}

TEST_CASE("init makes no classes out of a slip in the labels") {
    const TempFolder source, work;
    const ProjectOptions options{.source = write_labelled_pictures(source, "set", 20), .folder = work.path()};
    source.write("set/7.txt", "0 .5 .5 .2 .2\n99999 .5 .5 .2 .2\n");
    CHECK_CONTAINS(error_of([&] { make_project(options); }), "7.txt:2: the class is 99999");
    CHECK(fs::is_empty(work.path()));

    source.write("set/classes.txt", "cat\ndog\n");
    const Outcome named = run_darknet_ok({"detector", "init", to_text(options.source)}, work.path());
    CHECK_CONTAINS(named.err, "7.txt:2: the class is 99999, but the list of names has 2");
    CHECK(read_file(work / "set.names") == "cat\ndog\n");

    for (int i = 0; i < 20; ++i)
        source.write(fmt::format("set/{}.txt", i), fmt::format("{} .5 .5 .2 .2", 1 + i % 2));
    CHECK_CONTAINS(error_of([&] { make_project(options); }), "counted from 1");
}

TEST_CASE("every template gets the set's classes, all of its anchors and a schedule") {
    const TempFolder source, work;
    const Path set = write_labelled_pictures(source, "set", 20);
    for (const std::string& name : shipped_models()) {
        if (name.starts_with("stoker-")) continue;  // these keep their own recipe
        INFO(name);
        const Path cfg =
            work /
            make_project({.source = set, .folder = work.path(), .model = name, .modern = true}).cfg_file;
        const Model model = read_without_findings(cfg);
        CHECK(read_file(cfg).find("EDIT") == std::string::npos);
        const int side = name == "nano" ? 256 : 416;
        CHECK(model.input_shape() == Shape{3, side, side});
        CHECK(model.classes == 2);
        CHECK(model.net.optimizer.decoupled);
        CHECK(model.net.optimizer.warm_average);
        CHECK(model.net.schedule.policy == Policy::sgdr);
        CHECK(model.net.schedule.sgdr_cycle == model.net.schedule.max_batches);

        std::map<int, std::vector<int>, std::greater<>> masks_by_cells;
        for (size_t h = 0; h < model.heads.size(); ++h) {
            const AnchorHead& head = *model.head(h).anchors();
            CHECK(has_dense_loss(model, h));
            CHECK(model.layers[model.heads[h] - 1].as<ConvolutionLayer>()->activation == Activation::linear);
            masks_by_cells[model.layers[model.heads[h]].shape.width].assign(head.mask,
                                                                            head.mask + head.mask_count);
        }
        int next = 0;
        for (const auto& [cells, mask] : masks_by_cells) {
            for (const int anchor : mask) CHECK(anchor == next++);
        }
        CHECK(next == model.head(0).anchors()->anchor_count);
    }
}

TEST_CASE("-recipe darknet writes Darknet's schedule, and no key of our own") {
    const TempFolder source, work;
    const Path set = write_labelled_pictures(source, "set", 20);
    run_darknet_ok({"detector", "init", to_text(set), "-recipe", "darknet"}, work.path());
    const Model model = read_without_findings(work / "set-yolov4-tiny.cfg");
    CHECK(model.net.batch() == 16);
    CHECK(model.net.schedule.max_batches == 6000);
    CHECK(model.net.schedule.steps == std::vector{4800, 5400});
    CHECK_FALSE(model.net.optimizer.adam);
    CHECK_FALSE(model.net.optimizer.warm_average);
    CHECK_FALSE(model.net.head_priors);
    CHECK_FALSE(has_dense_loss(model, 0));

    run_darknet_ok({"detector", "init", to_text(set), "-name", "modern", "-model", "nano"}, work.path());
    const Outcome mixed = run_darknet(
        {"detector", "init", to_text(set), "-name", "b", "-model", "modern-nano.cfg", "-recipe", "darknet"},
        work.path());
    CHECK(mixed.status == 1);
    CHECK_CONTAINS(mixed.err, "has the modern recipe");
}

TEST_CASE("a cfg file is a template too, even half edited") {
    const TempFolder folder;
    const Path set = write_labelled_pictures(folder, "set", 20);
    const Path mine = folder.write(
        "mine.v1.cfg",
        "# My notes\r\n[net]\r\nwidth = 64\r\nheight=32\r\nchannels=3\r\nbatch=1\r\nbatch=64\r\nflip=0\r\n"
        "[convolutional]\r\nfilters=255\r\nstride=4\r\nactivation=linear\r\n"
        "[yolo]\r\nclasses=7\r\nnum=2\r\ncounters_per_class=1,2,3,4,5,6,7\r\n");
    const Project project =
        make_project({.source = set, .folder = folder.path(), .model = to_text(mine), .modern = true});
    CHECK(project.cfg_file == "set-mine_v1.cfg");
    const Model model = read_without_findings(folder / project.cfg_file);
    CHECK(model.layers[0].shape == Shape{2 * (2 + 5), 8, 16});
    CHECK(model.net.batch() == project.recipe.batch);
    CHECK_FALSE(model.net.augment.flip);
    CHECK_CONTAINS(read_file(folder / project.cfg_file), "# My notes\n");

    CHECK_CONTAINS(error_of([&] { make_project({.source = set, .model = "yolov4-tini"}); }),
                   "Did you mean yolov4-tiny?");
}

TEST_CASE("a [region] head gets its anchors in cells, and a Gaussian head its four more channels") {
    const TempFolder folder;
    const Path set = write_labelled_pictures(folder, "set", 20);
    const auto make = [&](const std::string& head) {
        const Path cfg = folder.write(
            head + ".cfg",
            fmt::format("[net]\nwidth=416\nheight=416\nchannels=3\n[convolutional]\nfilters=1\nstride=32\n"
                        "activation=linear\n[{}]\nclasses=80\nnum=5\n",
                        head));
        const Project project =
            make_project({.source = set, .folder = folder.path(), .model = to_text(cfg), .modern = true});
        return std::pair(read_detector(folder / project.cfg_file), project.recipe);
    };
    const auto [region, recipe] = make("region");
    CHECK(region.layers.back().shape.channels == 5 * (2 + 5));
    CHECK(std::abs(32 * region.head(0).anchors()->anchors[0].w - std::stof(recipe.anchors)) < 0.51);
    CHECK(make("Gaussian_yolo").first.layers.back().shape.channels == 5 * (2 + 9));
}

TEST_CASE("a split gives every class its share, and leaves each an image for training") {
    std::vector<std::vector<Truth>> boxes(200, {Truth{.class_id = 0}});
    for (size_t i = 0; i < 10; ++i) boxes[7 * i].push_back({.class_id = 1});
    boxes[199].push_back({.class_id = 2});
    std::vector<LabelledImage> images;
    images.reserve(boxes.size());
    for (const std::vector<Truth>& truths : boxes) images.push_back({.truths = truths});
    std::vector<size_t> groups(images.size());
    std::iota(groups.begin(), groups.end(), size_t{0});
    for (uint64_t seed = 0; seed < 20; ++seed) {
        const std::vector<bool> chosen = choose_validation(images, groups, 3, 0.2, seed);
        int of_class_1 = 0;
        for (size_t i = 0; i < 10; ++i) of_class_1 += chosen[7 * i] ? 1 : 0;
        CHECK(std::ranges::count(chosen, true) == 40);
        CHECK(of_class_1 == 2);
        CHECK_FALSE(choose_validation(images, groups, 3, 0.9, seed)[199]);
    }

    // Half of the set is now one picture, which would swamp the validation set.
    std::fill(groups.begin() + 100, groups.end() - 1, 100);
    for (uint64_t seed = 0; seed < 20; ++seed)
        CHECK(std::ranges::count(choose_validation(images, groups, 3, 0.2, seed), true) == 20);
}

TEST_CASE("a data set's own split is kept unless a share is given") {
    const TempFolder source, work;
    write_labelled_pictures(source, "set/train", 5);
    write_labelled_pictures(source, "set/valid", 3);
    ProjectOptions options{.source = source / "set", .folder = work.path()};
    CHECK(make_project(options).kept_split);
    CHECK(read_file(work / "set.names") == "class_0\nclass_1\n");
    const std::set<std::string> validation = lines_of(work / "set_valid.txt");
    CHECK(validation.size() == 3);
    for (const std::string& image : validation) CHECK(to_path(image).parent_path().filename() == "valid");

    options.name = "even";
    options.valid_share = 0.5F;
    CHECK(make_project(options).validation_images == 4);
}

TEST_CASE("so is that of a data.yaml, with its names" * doctest::skip(!STOKER_READS_YAML)) {
    const TempFolder source, work;
    write_labelled_pictures(source, "set/a", 5);
    write_labelled_pictures(source, "set/b", 3);
    const Path yaml = source.write("set/data.yaml", "train: a\nval: b\nnames: [cat, dog]\n");
    CHECK(make_project({.source = yaml, .folder = work.path()}).validation_images == 3);
    CHECK(read_file(work / "set.names") == "cat\ndog\n");
}

TEST_CASE("a split that is kept is searched for copies under any name") {
    const TempFolder source, work;
    write_labelled_pictures(source, "set/train", 5);
    write_labelled_pictures(source, "set/valid", 3);
    source.write("set/valid/0.ppm", read_file(source / "set/train/4.ppm"));
    const std::string told = run_darknet_ok({"detector", "init", to_text(source / "set")}, work.path()).err;
    CHECK_CONTAINS(told, "both train and valid: 1.");
    CHECK_CONTAINS(told, "train/4.ppm");
}

TEST_CASE("an entry that a list repeats stays on one side") {
    const TempFolder folder;
    write_labelled_pictures(folder, "set", 10);
    std::string list;
    for (int i = 0; i < 30; ++i) list += fmt::format("{}set/{}.ppm\n", i < 10 ? "./" : "", i % 10);
    const Project project =
        make_project({.source = folder.write("all.txt", list), .folder = folder.path(), .name = "p"});
    CHECK(project.validation_images == 6);
    CHECK(lines_of(folder / "p_valid.txt").size() == 2);
    CHECK(lines_of(folder / "p_train.txt").size() == 8);
}

TEST_CASE("images of one name in two folders each get a link and a label file") {
    const TempFolder source, work;
    write_picture(source, "set/a/1.ppm");
    write_picture(source, "set/b/1.ppm");
    source.write("set/a/1.txt", "0 0.25 0.25 0.5 0.5 0.25 0.75\n");
    source.write("set/b/1.txt", "1 0.75 0.625 0.5 0.25\n");
    const auto before = files_in(source.path());
    make_project({.source = source / "set", .folder = work.path()});
    CHECK(labels_of(work / "set_train.txt") ==
          std::multiset<std::string>{"0 0.375 0.5 0.25 0.5\n", "1 0.75 0.625 0.5 0.25\n"});

    CHECK(files_in(source.path()) == before);

    // A project inside the set does not become a part of it.
    for (int run = 0; run < 2; ++run)
        CHECK(make_project({.source = source / "set", .folder = source / "set/p"}).training_images == 2);
}

TEST_CASE("links stay as they are, and no file's name breaks a list" * doctest::skip(kOnWindows)) {
    const TempFolder folder;
    for (const char* name : {"a", "b"}) {
        write_picture(folder, fmt::format("store/{}.ppm", name));
        folder.write(fmt::format("set/labels/{}.txt", name), "0 .5 .5 .5 .5\n");
    }
    fs::create_directory_symlink(folder / "store", folder / "set/images");
    fs::create_directory_symlink(folder / "set/labels", folder / "shortcut");
    for (const char* given : {"set/images", "store/../set/images"}) {
        make_project({.source = folder / given, .folder = folder / "p", .name = "p"});
        CHECK(lines_of(folder / "p/p_train.txt") ==
              std::set{to_text(folder / "set/images/a.ppm"), to_text(folder / "set/images/b.ppm")});
    }

    CHECK(whole_path(folder / "shortcut/../images/a.ppm") == folder / "set/images/a.ppm");

    write_picture(folder, "odd/two\nlines.ppm");
    folder.write("odd/two\nlines.txt", "0 .5 .5 .5 .5\n");
    make_project({.source = folder / "odd", .folder = folder / "p"});
    CHECK(labels_of(folder / "p/odd_train.txt") == std::multiset<std::string>{"0 0.5 0.5 0.5 0.5\n"});
}

TEST_CASE("every name takes one line, and reads back as it was" * doctest::skip(!STOKER_READS_JSON)) {
    const TempFolder folder;
    write_picture(folder, "set/1.ppm");
    folder.write("set/a.json", R"({"images": [{"id": 1, "file_name": "1.ppm"}],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": [8, 4, 8, 8]}],
        "categories": [{"id": 1, "name": "big\ncat"}, {"id": 2, "name": "\"dog\""}, {"id": 3, "name": "hen,"}]})");
    CHECK_CONTAINS(run_darknet_ok({"detector", "init", "set"}, folder.path()).err,
                   "class 0 is called `big cat`");
    CHECK(parse_class_names(read_file(folder / "set.names"), 3) ==
          std::vector<std::string>{"big cat", "\"dog\"", "hen,"});
}

TEST_CASE("names that are not UTF-8 stay apart, in a project that is UTF-8 and passes its check") {
    const TempFolder folder;
    write_labelled_pictures(folder, "set", 10);
    folder.write("set/classes.txt", "\xB9\xB7\n\xB9\xB8\n");
    make_project({.source = folder / "set", .folder = folder / "p", .model = "nano"});
    CHECK(read_file(folder / "p/set.names") == "\\xB9\\xB7\n\\xB9\\xB8\n");
    run_darknet_ok({"detector", "check", "set.data", "set-nano.cfg", "-strict"}, folder / "p");
}

TEST_CASE("a .data file's class count and difficult list carry over, and a crowded image keeps its boxes") {
    const TempFolder source, work;
    write_labelled_pictures(source, "train", 3);
    write_labelled_pictures(source, "valid", 2);
    std::string crowded;
    for (int i = 0; i < 250; ++i) crowded += fmt::format("0 {} .5 .1 .1\n", 0.2 + i / 500.0);
    source.write("train/0.txt", crowded);
    source.write("hard.txt", "hard/0.ppm\nhard/1.ppm\n");
    source.write("hard/0.txt", "");
    source.write("hard/1.txt", "1 0.25 0.25 0.5 0.5\n");
    const Path data = source.write("a.data", "classes=4\ntrain=train\nvalid=valid\ndifficult=hard.txt\n");
    const Project project = make_project({.source = data, .folder = work.path(), .name = "p"});
    const Model model = read_without_findings(work / project.cfg_file);
    CHECK(model.classes == 4);
    CHECK(model.net.augment.max_boxes == 250);
    CHECK_CONTAINS(read_file(work / "p.data"), "difficult = p_difficult.txt\n");
    CHECK(read_file(work / "p_difficult/1.txt") == "1 0.25 0.25 0.5 0.5\n");
}

TEST_CASE("a project keeps its set's first pixel for VOC's result files" * doctest::skip(!STOKER_READS_XML)) {
    const TempFolder source, work;
    write_labelled_pictures(source, "text", 5);
    for (int i = 0; i < 5; ++i) {
        write_picture(source, fmt::format("voc/{}.ppm", i));
        source.write(fmt::format("voc/{}.xml", i),
                     "<annotation><object><name>cat</name><bndbox><xmin>2</xmin><ymin>2</ymin>"
                     "<xmax>9</xmax><ymax>9</ymax></bndbox></object></annotation>");
    }
    const auto first_pixel = [&](const Path& set, const std::string& name) {
        make_project({.source = set, .folder = work.path(), .name = name});
        Diagnostics diagnostics;
        const DataFile data = read_data_file(work / (name + ".data"), diagnostics);
        const Dataset valid = Dataset::load(data, data.valid, {}, diagnostics);
        CHECK(diagnostics.findings().empty());
        CHECK(valid.layout() == Layout::darknet);
        return valid.first_pixel();
    };
    CHECK(first_pixel(source / "text", "text") == 1);
    CHECK(first_pixel(source / "voc", "voc") == 0);
    CHECK(first_pixel(work / "voc.data", "again") == 0);
}

TEST_CASE("a project that does not read back as the set is removed") {
    const TempFolder source, work;
    write_picture(source, "set/bare.ppm");
    write_picture(source, "set/polygon.ppm");
    source.write("set/polygon.txt", "0 0.25 0.25 0.5 0.5 0.25 0.75\n");
    work.write("set_train/bare.txt", "0 .5 .5 .5 .5\n");
    const auto before = files_in(work.path());
    CHECK_CONTAINS(error_of([&] { make_project({.source = source / "set", .folder = work.path()}); }),
                   "set_train.txt:1: this entry does not give the image and the labels of");
    CHECK(files_in(work.path()) == before);
}

}  // namespace stoker::test
