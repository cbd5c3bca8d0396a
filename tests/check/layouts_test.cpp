#include <algorithm>

#include "check/sets.h"

namespace stoker::test {
namespace {

void check_same_set(const Dataset& found, const Dataset& expected) {
    size_t matched = 0;
    for (size_t i = 0; i < expected.size(); ++i) {
        for (size_t k = 0; k < found.size(); ++k) {
            if (!found.image_file(k).ends_with(expected.written_path(i))) continue;
            check_same_boxes(found.truths(k), expected.truths(i));
            ++matched;
        }
    }
    CHECK(matched == expected.size());
    CHECK(matched > 0);
}

std::string voc(std::initializer_list<const char*> names,
                const char* size = "<width>40</width><height>20</height>") {
    std::string xml = fmt::format("<annotation>\n<filename>stale.jpg</filename><size>{}</size>\n", size);
    int left = 0;
    for (const std::string_view name : names) {
        xml += fmt::format(
            "<object><name>{}</name><difficult>{:d}</difficult><part><name>hand</name></"
            "part><bndbox><xmin>{}</xmin>"
            "<ymin>5</ymin><xmax>30</xmax><ymax>15</ymax></bndbox></object>\n",
            name.substr(0, name.find('?')), name.ends_with('?'), left += 10);
    }
    return xml + "</annotation>";
}

std::string coco(std::string_view categories, std::string_view annotations) {
    return fmt::format(R"({{"images": [{{"id": 70, "file_name": "a.jpg", "width": 40, "height": 20}}],)"
                       "\n\"categories\": [{}],\n\"annotations\": [{}]}}",
                       categories, annotations);
}

constexpr const char* kAnimals = R"({"id": 9, "name": "dog"}, {"id": 3, "name": "cat"})";
constexpr const char* kDog = R"({"id": 1, "image_id": 70, "category_id": 9, "bbox": [10, 5, 20, 10]})";

}  // namespace

TEST_CASE("BCCD as VOC and the COCO sample as JSON give the boxes of their Darknet labels") {
    if (!have_shared()) return;
    const Sets bccd(shared_path("datasets/bccd"), 3), as_voc(shared_path("datasets/bccd/voc"), 3);
    CHECK((as_voc.train.layout() == Layout::voc && as_voc.train.size() == 364));
    CHECK(as_voc.train.class_names() == Names{"RBC", "WBC", "Platelets"});
    CHECK(as_voc.train.faults().count(Fault::no_area) == 2);
    check_same_set(as_voc.train, bccd.train);
    check_same_set(as_voc.train, bccd.valid);

    const Sets sample(shared_path("datasets/coco-val-sample/coco.data"), 80);
    Diagnostics diagnostics;
    const Dataset json =
        Dataset::load(shared_path("datasets/coco-val-sample/instances_val2017_sample.json"),
                      {.classes = 80, .class_names = sample.valid.class_names()}, diagnostics);
    CHECK(all_findings(diagnostics) == "");
    check_same_set(json, sample.valid);
    size_t crowds = 0;
    for (size_t i = 0; i < json.size(); ++i) crowds += json.ignored_areas(i).size();
    CHECK((json.truth_count() == 365 && crowds == 6));
    CHECK((json.category_ids()[11] == 13 && json.category_ids()[79] == 90));
    CHECK((json.image_id(0) == 6818 && json.declared_size(0) == Size{427, 640}));
    CHECK(json.areas(0)[0] == 3762.6393F);
    CHECK(json.subset(24).image_id(1) == json.image_id(2));
}

TEST_CASE("Roboflow's COCO export is read as it is, without its placeholder") {
    if (!have_shared()) return;
    for (const int classes : {0, 1}) {
        const Sets pens(shared_path("datasets/pens-12mp"), classes);
        CHECK(pens.findings == "");
        CHECK((pens.train.size() == 18 && pens.valid.size() == 5 && pens.train.class_count() == 1));
        CHECK(pens.valid.category_ids() == std::vector<int64_t>{1});
    }
    Diagnostics diagnostics;
    CHECK(read_class_names(read_data_file(shared_path("datasets/pens-12mp"), diagnostics), 1, diagnostics) ==
          Names{"pen"});
}

TEST_CASE("Roboflow's Darknet export and a plain folder") {
    const TempFolder folder;
    for (const char* split : {"train", "valid"}) {
        folder.write(fmt::format("{}/b.JPG", split), "");
        folder.write(fmt::format("{}/b.txt", split), "1 .5 .5 .5 .5");
        folder.write(fmt::format("{}/._b.JPG", split), "");
        folder.write(fmt::format("{}/_darknet.labels", split), "cat\ndog");
    }
    folder.write("train/more/a.png", "");
    folder.write("train/more/a.TXT", "");
    const Sets sets(folder.path(), 2);
    CHECK(sets.findings == "");
    CHECK((sets.train.size() == 2 && sets.valid.size() == 1));
    CHECK(sets.train.class_names() == Names{"cat", "dog"});
    CHECK_FALSE(Sets(folder / "train", 2).data.has_valid);
    Diagnostics diagnostics;
    read_class_names(sets.data, 3, diagnostics);
    CHECK_CONTAINS(all_findings(diagnostics), "2 names, but the cfg has classes=3");
}

TEST_CASE("photos of trains are no training split") {
    for (const char* name : {"train", "train1", "train/a", "Segmentation"}) {
        const TempFolder folder;
        for (const char* stem : {name, "bus/a"}) {
            folder.write(fmt::format("{}.jpg", stem), "");
            folder.write(fmt::format("{}.txt", stem), "0 .5 .5 .5 .5");
        }
        CHECK(Sets(folder.path(), 1).train.truth_count() == 2);
    }
}

TEST_CASE("a VOC tree: difficult objects, a size of 0, and the training set's numbers for the classes") {
    const TempFolder folder;
    for (const char* name : {"a", "b"}) folder.write(fmt::format("JPEGImages/{}.JPG", name), picture(40, 20));
    folder.write("Annotations/a.xml", voc({"dog", "cat?"}));
    folder.write("Annotations/b.xml", voc({"dog"}, "<width>0</width><height>0</height>"));
    folder.write("ImageSets/Main/train.txt", "a\n");
    folder.write("ImageSets/Main/val.txt", "b\n");
    const Sets sets(folder.path(), 2);
    CHECK(sets.findings == "");
    check_same_boxes(sets.train.truths(0), {{{kMiddle, 1}}});
    check_same_boxes(sets.train.ignored(0), {{{{0.625F, 0.5F, 0.25F, 0.5F}, 0}}});
    check_same_boxes(sets.valid.truths(0), {{{kMiddle, 1}}});

    folder.write("a.names", "Dog\n");
    const Sets named(folder.write("a.data", "train=JPEGImages\nnames=a.names"), 1);
    CHECK(named.train.truth_count() == 2);
    CHECK_CONTAINS(named.findings, "a.xml:4: `cat`");
    CHECK_CONTAINS(Sets(folder.write("b.data", "train=ImageSets/Main/train.txt\nnames=gone"), 2).findings,
                   "error");

    folder.write("Annotations/b.xml", voc({"dog"}).substr(0, 150));
    const Sets cut(folder / "Annotations", 2);
    CHECK(cut.train.size() == 1);
    CHECK_CONTAINS(cut.findings, "b.xml:3: the XML is damaged");
}

TEST_CASE("VOC's alphabetical order is doubted for numbered validation labels") {
    const TempFolder folder;
    for (const char* image : {"one/a.jpg", "two/a.jpg"}) folder.write(image, picture(40, 20));
    folder.write("one/a.xml", voc({"dog", "cat"}));
    folder.write("two/a.txt", "1 .5 .5 .2 .2");
    const Path data = folder.write("a.data", "train=one\nvalid=two");
    CHECK_CONTAINS(Sets(data, 2).findings, "its class 0 is `cat`");
    folder.write("one/classes.txt", "dog\ncat");
    CHECK(Sets(data, 2).findings == "");
}

TEST_CASE("COCO's categories become classes by name, else by order, and never by a guess") {
    const TempFolder folder;
    folder.write("a.jpg", "");
    folder.write("a.json", coco(kAnimals, kDog));
    const auto with_names = [&](std::string_view names, int classes) {
        folder.write("a.names", names);
        return Sets(folder.write("a.data", "train=a.json\nnames=a.names"), classes);
    };
    check_same_boxes(Sets(folder / "a.json", 2).train.truths(0), {{{kMiddle, 1}}});
    check_same_boxes(with_names("dog\ncat", 2).train.truths(0), {{{kMiddle, 0}}});
    check_same_boxes(with_names("cat\nhound", 2).train.truths(0), {{{kMiddle, 1}}});
    CHECK_CONTAINS(with_names("cat\nhound", 2).findings, "by their order, though `dog` is `hound`");
    CHECK(with_names("ant\ndog\nbee", 3).train.category_ids() == std::vector<int64_t>{-1, 9, -1});
    CHECK_CONTAINS(with_names("hound\ncat", 2).findings, "neither by name");

    folder.write("b.json", coco(R"({"id": 1, "name": "dog"})",
                                R"({"image_id": 70, "category_id": 1, "bbox": [10, 5, 20, 10]})"));
    const Sets sets(folder.write("b.data", "train=a.json\nvalid=b.json"), 2);
    check_same_boxes(sets.valid.truths(0), {{{kMiddle, 1}}});
}

TEST_CASE("numbered validation labels are renumbered if their own list has another order") {
    const TempFolder folder;
    for (const std::string set : {"one", "two"}) {
        folder.write(set + "/a.jpg", picture(40, 20));
        folder.write(set + "/a.txt", "1 .5 .5 .2 .2");
    }
    const Path numbered = folder.write("a.data", "train=one\nvalid=two");
    folder.write("one/classes.txt", "cat\ndog");
    CHECK(Sets(numbered, 2).findings == "");
    folder.write("two/classes.txt", "Cat\nDog");
    CHECK(Sets(numbered, 2).findings == "");
    folder.write("two/classes.txt", "dog\ncat");
    const Sets sets(numbered, 2);
    CHECK_CONTAINS(sets.findings, "two/classes.txt: its class 0 is `dog`, but `cat`");
    CHECK((sets.train.truths(0)[0].class_id == 1 && sets.valid.truths(0)[0].class_id == 0));
}

TEST_CASE("what is wrong in a COCO file is named with its line") {
    const TempFolder folder;
    folder.write("val2017/a.jpg", "");
    const auto load = [&](const std::string& json) {
        return Sets(folder.write("annotations/instances_val2017.json", json), 2);
    };
    for (const auto& [annotation, cause] : std::initializer_list<std::pair<const char*, const char*>>{
             {R"("image_id": 71, "category_id": 9, "bbox": [1, 1, 5, 5])", "image_id 71"},
             {R"("image_id": 70, "category_id": 8, "bbox": [1, 1, 5, 5])", "category 8 is no class"},
             {R"("image_id": 70, "category_id": 9, "bbox": [1, NaN, 5, 5])", "its bbox must be"},
             {R"("image_id": 70, "category_id": 9, "bbox": [1, null, 1, 5, 5])", "its bbox must be"},
             {R"("image_id": 70, "category_id": 9, "bbox": [90, 1, 5, 5])", "centre"},
             {R"("image_id": 70, "category_id": 9, "bbox": [9, 9, -4, 5])", "centre 0.175 0.575, size -0.1"},
             {R"("category_id": 9, "bbox": [1, 1, 5, 5])", "it needs an image_id"}}) {
        const Sets sets = load(coco(kAnimals, fmt::format("{},\n{{\"id\": 2, {}}}", kDog, annotation)));
        CHECK_CONTAINS(sets.findings, fmt::format(".json:4 (annotation 2): {}", cause));
        // The image is left out, unless the annotation is not known to be of it.
        CHECK(sets.train.size() == (std::string_view(cause).find("image_id") != std::string::npos ? 1 : 0));
    }
    const Sets polygon = load(
        coco(kAnimals,
             R"({"image_id": 70, "category_id": 3, "bbox": [], "segmentation": [[10, 5, 30, 9, 12, 15]]})"));
    check_same_boxes(polygon.train.truths(0), {{{kMiddle, 0}}});
    CHECK_CONTAINS(load(coco(kAnimals, kDog).substr(0, 100)).findings, ".json:2: the JSON is cut short");
    CHECK_CONTAINS(load("[]").findings, "not a COCO data set");
    CHECK_CONTAINS(load(R"({"images": [{"id": 1, "file_name": "a"}, {"id": 1, "file_name": "b"}]})").findings,
                   "two images have the id 1");
}

TEST_CASE("a data.yaml whose paths start at the folder above, even after a renaming") {
    const TempFolder folder;
    for (const char* name : {"pets-2", "renamed"}) {
        folder.write(fmt::format("{}/{}/train/images/1.jpg", name, name), "");
        folder.write(fmt::format("{}/{}/train/labels/1.txt", name, name), "0 .5 .5 .5 .5");
        const Sets sets(folder.write(fmt::format("{}/{}/data.yaml", name, name),
                                     "train: pets-2/train/images\nnames: [cat]"),
                        1);
        CHECK(sets.train.size() == 1);
        CHECK((sets.findings.find("in its place") == std::string::npos) ==
              (std::string_view(name) == "pets-2"));
    }
    CHECK_CONTAINS(
        Sets(folder.write("pets-2/pets-2/data.yaml", "train: trian/train\nnames: [cat]"), 1).findings,
        "was not found");
}

TEST_CASE("a data.yaml: several folders, polygons and keypoints") {
    const TempFolder folder;
    for (const char* split : {"a", "b"}) {
        folder.write(fmt::format("set/images/{}/1.jpg", split), "");
        folder.write(fmt::format("set/labels/{}/1.txt", split), "1 .25 .25 .75 .3 .5 .75");
    }
    const std::string yaml =
        "path: set\ntrain: [images/a, images/b]\nval: images/b\nnames: {1: dog, 0: cat}\n";
    const Sets sets(folder.write("data.yaml", yaml), 2);
    CHECK(sets.findings == "");
    CHECK(sets.train.class_names() == Names{"cat", "dog"});
    REQUIRE(sets.train.size() == 2);
    check_same_boxes(sets.train.truths(1), {{{kMiddle, 1}}});
    CHECK(sets.train.list_position(1) == 1);
    CHECK_CONTAINS(Sets(folder / "set/images/a", 2).findings, "lines that look like polygons: 1");

    folder.write("set/labels/b/1.txt", "1 .5 .5 .5 .5 .1 .2");
    check_same_boxes(Sets(folder.write("data.yaml", yaml + "kpt_shape: [1, 2]"), 2).valid.truths(0),
                     {{{kMiddle, 1}}});
    CHECK_CONTAINS(Sets(folder.write("data.yaml", yaml + "nc: 3"), 2).findings,
                   "data.yaml:5: nc is 3, but names has 2");
    CHECK_CONTAINS(Sets(folder.write("data.yaml", "names: {0: a, 2: b}\ntrain: gone"), 2).findings,
                   "data.yaml:1: names needs");
    CHECK_CONTAINS(Sets(folder / "data.yaml", 2).findings, "gone was not found");
    CHECK_CONTAINS(error_of([&] { Sets(folder.write("data.yaml", "nc: 1\ntrain: \"C:\\Users\""), 2); }),
                   "single quotes");
}

TEST_CASE("in a folder, only a JSON with a list of images is COCO") {
    const TempFolder folder;
    folder.write("images/a.jpg", "");
    folder.write("labels/a.txt", "1 .5 .5 .5 .5");
    folder.write("classes.txt", "cat\ndog");
    folder.write("notes.json",
                 R"({"categories": [{"id": 0, "name": "\"images\": ["}], "info": {"images": []}})");
    folder.write("train.json", R"([{"image": "a.jpg", "annotations": []}])");
    const Sets studio(folder.path(), 2);
    CHECK(studio.findings == "");
    CHECK((studio.train.truth_count() == 1 && studio.train.class_names() == Names{"cat", "dog"}));

    const std::string start =
        fmt::format(R"({{"categories": [{}], "annotations": [{}],{:200000})", kAnimals, kDog, "");
    folder.write("b.json",
                 start + R"("images": [{"id": 70, "file_name": "a.jpg", "width": 40, "height": 20}]})");
    CHECK(Sets(folder.path(), 2).train.layout() == Layout::coco);
    folder.write("b.json", start);
    CHECK_CONTAINS(Sets(folder.path(), 2).findings, "the JSON is cut short");
}

TEST_CASE("a folder does not take the names of the set beside it") {
    const TempFolder folder;
    for (const char* stem : {"dogs/a", "images/a"}) write_labelled(folder, stem);
    folder.write("cats.names", "cat");
    CHECK(Sets(folder / "dogs", 1).train.class_names().empty());
    CHECK(Sets(folder / "images/", 1).train.class_names() == Names{"cat"});
    folder.write("obj.names", "thing");
    CHECK(Sets(folder / "dogs", 1).train.class_names().empty());
    folder.write("Dogs.names", "dog");
    CHECK(Sets(folder / "dogs/", 1).train.class_names() == Names{"dog"});
}

TEST_CASE("the working directory hides no file of a set without a word") {
    const WorkingFolder folder;
    write_labelled(folder, "a", "0 .5 .5 .5 .5");
    write_labelled(folder, "set/a", "1 .5 .5 .5 .5");
    folder.write("train.txt", "a.jpg\na.jpg");
    folder.write("set/train.txt", "a.jpg");
    folder.write("x.names", "ant\nbee");
    for (const char* names : {"set/classes.txt", "set/x.names"}) folder.write(names, "cat\ndog");
    const auto check_own = [](const Sets& sets) {
        CHECK(sets.findings == "");
        REQUIRE(sets.train.size() == 1);
        check_same_boxes(sets.train.truths(0), {{{kMiddle, 1}}});
        CHECK(sets.train.class_names() == Names{"cat", "dog"});
    };
    check_own(Sets("set", 2));
    folder.write("set/data.yaml", "train: train.txt\nnames: x.names");
    check_own(Sets("set/data.yaml", 2));
    folder.write("set/obj.data", "train=train.txt\nnames=x.names");
    check_own(Sets("set", 2));

    const Sets as_darknet("set/obj.data", 2);
    CHECK(as_darknet.train.size() == 2);
    CHECK_CONTAINS(as_darknet.findings, "obj.data:1: train.txt is read from the working directory");
    CHECK_CONTAINS(as_darknet.findings, "and not set/x.names");
    CHECK_CONTAINS(Sets("set/train.txt", 2).findings,
                   "train.txt:1: a.jpg is read from the working directory");
}

TEST_CASE("CVAT's export names a folder `data` that it does not have") {
    const TempFolder folder;
    write_labelled(folder, "obj_train_data/a");
    folder.write("train.txt", "data/obj_train_data/a.jpg");
    folder.write("obj.names", "cat");
    for (const Path& data :
         {folder.write("obj.data", "train = data/train.txt\nnames = data/obj.names"), folder.path()}) {
        const Sets sets(data, 1);
        CHECK(sets.findings == "");
        CHECK((sets.train.truth_count() == 1 && sets.train.class_names() == Names{"cat"}));
    }
}

TEST_CASE("a label file whose image is gone is reported, and no other text is") {
    const TempFolder folder;
    for (const char* stem : {"flat/a/1", "flat/b/2", "flat/b/1"}) write_labelled(folder, stem);
    std::filesystem::rename(folder / "flat/b/1.jpg", folder / "flat/b/1.jpg_large");
    folder.write("flat/gone.xml", voc({"cat"}));
    folder.write("flat/old/2.txt", "0 .5 .5 .5 .5");
    folder.write("flat/classes.txt", "cat");
    folder.write("flat/README.txt", "Exported in 2020\n1 2 3");
    folder.write("flat/all.txt", "a/1.jpg");
    folder.write("flat/settings.xml", "<settings/>");
    const Sets flat(folder / "flat", 1);
    CHECK((flat.train.size() == 2 && flat.train.faults().count(Fault::missing_image) == 2));
    CHECK_CONTAINS(flat.findings, "b/1.txt: no image");
    CHECK_CONTAINS(flat.findings, "gone.xml: no image");

    for (const char* name : {"images/a.jpg", "more/b.jpg"}) folder.write(name, "");
    for (const char* name : {"labels/a.txt", "labels/b.txt", "labels/c.txt"})
        folder.write(name, "0 .5 .5 .5 .5");
    const Sets apart(folder / "images", 1);
    CHECK(apart.train.faults().count(Fault::missing_image) == 1);
    CHECK_CONTAINS(apart.findings, "c.txt: no image");
}

TEST_CASE("a folder with both .txt and .xml labels") {
    const TempFolder folder;
    write_labelled(folder, "a", "");
    folder.write("a.xml", voc({"cat"}));
    folder.write("b.jpg", "");
    folder.write("b.xml", voc({"dog"}));
    CHECK_CONTAINS(Sets(folder.path(), 2).findings, "a.txt: it is empty, but");
    CHECK(Sets(folder.path(), 2).train.size() == 1);
    write_labelled(folder, "a");
    const Sets mixed(folder.path(), 2);
    CHECK(mixed.diagnostics.has_errors());
    CHECK_CONTAINS(mixed.findings, "a.txt gives a class by its number");
    folder.write("classes.txt", "cat\ndog");
    CHECK(Sets(folder.path(), 2).findings == "");
}

TEST_CASE("a VOC file finds its image by <filename>") {
    const TempFolder folder;
    folder.write("JPEGImages/stale.jpg", "");
    folder.write("Annotations/n0.xml", voc({"dog"}));
    for (const char* source : {"", "JPEGImages", "Annotations"}) {
        const Sets sets(folder / source, 1);
        CHECK(sets.findings == "");
        REQUIRE(sets.train.size() == 1);
        check_same_boxes(sets.train.truths(0), {{{kMiddle, 0}}});
    }
}

TEST_CASE("a heading is passed over only if its columns are a label's") {
    const TempFolder folder;
    const auto load = [&](const char* heading) {
        write_labelled(folder, "a", fmt::format("{}\n0,.5,.5,.5,.5", heading));
        return Sets(folder.path(), 1);
    };
    for (const char* heading : {"class,x,y,w,h", "class_id;x_center;y_center;width;height", "Label cx cy W H",
                                "# class x y w h", "# made by a script"})
        CHECK(load(heading).findings == "");
    for (const char* heading :
         {"class,y,x,h,w", "class,width,height,x,y", "x,y,w,h,class", "class x1 y1 x2 y2",
          "label,xmin,ymin,xmax,ymax", "# class y x h w", "\nclass a b c d"}) {
        const Sets sets = load(heading);
        CHECK_CONTAINS(sets.findings, "the heading is");
        CHECK(sets.train.truth_count() == 0);
    }
}

TEST_CASE("a copy of a set has its fingerprint, and another order, name or box has not") {
    const auto fingerprint = [](std::string_view list, std::string_view label) {
        const TempFolder folder;
        for (const char* name : {"a.jpg", "b.jpg", "c.jpg"}) folder.write(name, "");
        folder.write("a.txt", label);
        return Sets(folder.write("list.txt", list), 2).train.fingerprint();
    };
    const uint64_t original = fingerprint("a.jpg\nb.jpg", "0 .5 .5 .1 .1");
    CHECK(fingerprint("./a.jpg\nb.jpg", "0 0.5 0.5 0.1 0.1") == original);
    CHECK(fingerprint("b.jpg\na.jpg", "0 .5 .5 .1 .1") != original);
    CHECK(fingerprint("a.jpg\nc.jpg", "0 .5 .5 .1 .1") != original);
    CHECK(fingerprint("a.jpg\nb.jpg", "1 .5 .5 .1 .1") != original);
}

TEST_CASE("TensorFlow's train_labels.csv serves the folder `train`, unless its images have labels") {
    for (const char* images : {"set", "set/images"}) {
        CAPTURE(images);
        const TempFolder folder;
        for (const auto& [split, name] : {std::pair{"train", "cat"}, {"test", "dog"}, {"train_2", "dog"}}) {
            folder.write(fmt::format("{}/{}/1.jpg", images, split), picture(40, 20));
            folder.write(
                fmt::format("set/{}_labels.csv", split),
                fmt::format("filename,width,height,class,xmin,ymin,xmax,ymax\n1.jpg,40,20,{},10,5,30,15",
                            name));
        }
        folder.write(fmt::format("{}/classes.txt", images), "cat\ndog");
        const Sets sets(folder / "set", 2);
        CHECK(sets.findings == "");
        REQUIRE((sets.train.size() == 1 && sets.valid.size() == 1));
        check_same_boxes(sets.train.truths(0), std::array{Truth{kMiddle, 0}});
        check_same_boxes(sets.valid.truths(0), std::array{Truth{kMiddle, 1}});
        CHECK(sets.valid.image_path(0) == folder / images / "test/1.jpg");
        CHECK(Sets(folder / images / "train_2", 2).train.truth_count() == 1);

        folder.write(fmt::format("{}/train/1.txt", images), "1 .5 .5 .5 .5");
        check_same_boxes(Sets(folder / "set", 2).train.truths(0), std::array{Truth{kMiddle, 1}});
    }
}

}  // namespace stoker::test
