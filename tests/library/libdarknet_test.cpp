#include <algorithm>
#include <array>
#include <cmath>

#include "darknet.h"
#include "library/colours.h"
#include "yolo_v2_class.hpp"

namespace stoker::test {
namespace {

/// The class, the score, and the box's centre and size.
using Claims = std::vector<std::array<float, 6>>;

Claims claims_of(const detection* dets, int count) {
    Claims claims;
    for (const detection* one = dets; one != dets + count; ++one) {
        for (int k = 0; k < one->classes; ++k) {
            const auto [x, y, w, h] = one->bbox;
            if (one->prob[k] > 0) claims.push_back({static_cast<float>(k), one->prob[k], x, y, w, h});
        }
    }
    return claims;
}

/// With the cfg's kind of NMS, as `detector test` does it.
void suppress(const network* net, detection* dets, int count) {
    const layer& last = net->layers[net->n - 1];
    diounms_sort(dets, count, last.classes, 0.45F, last.nms_kind, last.beta_nms);
}

Claims boxes_of(network* net, const image& picture, float threshold, int relative, int letterboxed = 0) {
    int count = -1;
    detection* dets =
        get_network_boxes(net, picture.w, picture.h, threshold, 0.5F, nullptr, relative, &count, letterboxed);
    suppress(net, dets, count);
    Claims claims = claims_of(dets, count);
    free_detections(dets, count);
    return claims;
}

void check_same(const Claims& found, const Claims& expected, float tolerance) {
    CHECK(found.size() == expected.size());
    for (const auto& wanted : expected) {
        const auto is_near = [&](const auto& claim) {
            return std::ranges::equal(claim, wanted,
                                      [&](float a, float b) { return std::abs(a - b) < tolerance; });
        };
        CHECK_MESSAGE(std::ranges::any_of(found, is_near), "class " << wanted[0] << " at " << wanted[1]);
    }
}

struct Colours {
    Colours() {
        cuda_set_device(-1);
        net = load_network(colours("cfg").c_str(), colours("weights").c_str(), 0);
        REQUIRE(net != nullptr);
        copy_image_from_bytes(picture, reinterpret_cast<const char*>(quarters(64, 48, "rgb").data()));
    }
    ~Colours() {
        free_image(picture);
        free_network(*net);
        std::free(net);
    }

    network* net;
    image picture = make_image(64, 48, 3);
    const Claims both = {{0, 1, 16, 12, 32, 24}, {1, 1, 48, 36, 32, 24}};
};

}  // namespace

TEST_CASE("the detections are Darknet's, one picture at a time and in a batch") {
    if (!have_shared()) return;
    constexpr float kThreshold = 0.28F, kOtherDecoder = 0.025F;
    cuda_set_device(-1);
    network* net = load_network_custom(to_text(shared_path("models/yolo-fastest-1.1.cfg")).c_str(),
                                       to_text(shared_path("models/yolo-fastest-1.1.weights")).c_str(), 0, 2);
    REQUIRE(net != nullptr);
    const Path set = shared_path("datasets/coco-val-sample");
    const auto files = read_table(set / "valid.txt");
    std::array<Claims, 2> golden;
    for (const auto& row : read_table(shared_path("golden/coco-val-sample/detections-0.005.txt"))) {
        if ((row[0] != "0" && row[0] != "2") || std::stof(row[2]) <= kThreshold) continue;
        auto& claim = golden[row[0] == "0" ? 0 : 1].emplace_back();
        for (size_t i = 0; i < claim.size(); ++i) claim[i] = std::stof(row[i + 1]);
    }

    std::vector<float> batch;
    for (size_t i = 0; i < 2; ++i) {
        REQUIRE_FALSE(golden[i].empty());
        const image picture = load_image_color(to_text(set / files[2 * i][0]).c_str(), 0, 0);
        network_predict_image(net, picture);
        check_same(boxes_of(net, picture, kThreshold, 1), golden[i], kOtherDecoder);
        const image sized = resize_image(picture, network_width(net), network_height(net));
        batch.insert(batch.end(), sized.data,
                     sized.data + static_cast<ptrdiff_t>(sized.w) * sized.h * sized.c);
        free_image(sized);
        free_image(picture);
    }
    det_num_pair* pairs =
        network_predict_batch(net, {640, 480, 3, batch.data()}, 2, 640, 480, kThreshold, 0.5F, nullptr, 1, 0);
    for (size_t i = 0; i < 2; ++i) {
        suppress(net, pairs[i].dets, pairs[i].num);
        check_same(claims_of(pairs[i].dets, pairs[i].num), golden[i], kOtherDecoder);
    }
    free_batch_detections(pairs, 2);
    free_network_ptr(net);
    std::free(net);
}

TEST_CASE_FIXTURE(Colours, "the output has Darknet's layout, and boxes come back through a letterbox") {
    const float* output = network_predict_image(net, picture);
    check_same(boxes_of(net, picture, 0.5F, 0), both, 0.01F);
    // Planes of four cells: x, y, w, h, objectness and the classes.
    const std::array<float, 28> expected = {.5, .5, .5, .5, .5, .5, .5, .5, 0, 0, 0, 0, 0, 0,
                                            0,  0,  1,  0,  0,  1,  1,  0,  0, 0, 0, 0, 0, 1};
    for (size_t i = 0; i < expected.size(); ++i) CHECK(std::abs(output[i] - expected[i]) < 0.01F);

    // A quarter of the input reaches over the grey bar, 8 pixels beyond the picture.
    network_predict_image_letterbox(net, picture);
    check_same(boxes_of(net, picture, 0.5F, 0, 1), {{0, 1, 16, 8, 32, 32}, {1, 1, 48, 40, 32, 32}}, 0.05F);

    rgbgr_image(picture);
    const image corner = crop_image(picture, -5, -5, 32, 24);
    network_predict_image(net, corner);
    const Claims all_blue = boxes_of(net, corner, 0.5F, 0);
    CHECK(std::ranges::count(all_blue, 1.F, [](const auto& claim) { return claim[0]; }) == 4);
    free_image(corner);
}

TEST_CASE_FIXTURE(Colours, "a grey network takes a colour image") {
    const TempFolder folder;
    std::string cfg = read_file(to_path(colours("cfg"))), weights = read_file(to_path(colours("weights")));
    cfg.replace(cfg.find("channels=3"), 10, "channels=1");
    // The biases, then the kernel. The objectness is 40 grey - 8, and the class always 0.
    const std::array<float, 14> values = {0, 0, 0, 0, -8, 20, -20, 0, 0, 0, 0, 40, 0, 0};
    weights.resize(weights.size() - 28 * sizeof(float));
    weights.append(reinterpret_cast<const char*>(values.data()), sizeof(values));
    network* grey = load_network(to_text(folder.write("grey.cfg", cfg)).c_str(),
                                 to_text(folder.write("grey.weights", weights)).c_str(), 0);
    REQUIRE(grey != nullptr);
    network_predict_image(grey, picture);
    const float score = 1 / (1 + std::exp(8 - 40 * 0.299F));
    check_same(boxes_of(grey, picture, 0.5F, 0), {{0, score, 16, 12, 32, 24}}, 0.001F);
    free_network_ptr(grey);
    std::free(grey);
}

TEST_CASE("NMS by class keeps another class's box, and NMS by objectness does not") {
    std::array<std::array<float, 2>, 3> scores{{{0.6F, 0}, {0.9F, 0}, {0, 0.7F}}};
    std::array<detection, 3> dets{};
    for (int i = 0; i < 3; ++i) {
        dets[i].bbox = {10.F + i, 10, 20, 20};
        dets[i].classes = 2;
        dets[i].prob = scores[i].data();
        dets[i].objectness = scores[i][0] + scores[i][1];
    }
    do_nms_sort(dets.data(), 3, 2, 0.45F);
    check_same(claims_of(dets.data(), 3), {{0, 0.9F, 11, 10, 20, 20}, {1, 0.7F, 12, 10, 20, 20}}, 1e-6F);
    do_nms_obj(dets.data(), 3, 2, 0.45F);
    check_same(claims_of(dets.data(), 3), {{0, 0.9F, 11, 10, 20, 20}}, 1e-6F);

    const TempFolder folder;
    folder.write("a.names", "cat\r\ndog\r\nspare\r\n");
    const metadata meta = get_metadata(to_text(folder.write("a.data", "classes=2\nnames=a.names\n")).c_str());
    REQUIRE(meta.classes == 2);
    char* json = detection_to_json(dets.data(), 3, 2, meta.names, 5'000'000'000, nullptr);
    CHECK_CONTAINS(json, R"("frame_id":5000000000,)");
    CHECK_CONTAINS(json, R"({"class_id":0, "name":"cat", "relative_coordinates":{"center_x":11.000000)");
    std::free(json);
    free_ptrs(reinterpret_cast<void**>(meta.names), meta.classes);
}

TEST_CASE_FIXTURE(Colours, "a fault gives nothing, not even the boxes from before, and the next call works") {
    CHECK(load_network("missing.cfg", colours("weights").c_str(), 0) == nullptr);
    CHECK_CONTAINS(darknet_last_error(), "missing.cfg");
    CHECK(network_width(nullptr) == 0);
    CHECK(get_metadata("missing.data").names == nullptr);
    CHECK(make_image(100000, 100000, 3).data == nullptr);

    network_predict_image(net, picture);
    const image missing = load_image_color("missing.jpg", 0, 0);
    CHECK_CONTAINS(darknet_last_error(), "missing.jpg");
    CHECK(network_predict_image(net, missing) == nullptr);
    CHECK(boxes_of(net, picture, 0.5F, 0).empty());
    CHECK(network_predict_image(net, {64, 48, 1, picture.data}) == nullptr);
    CHECK_CONTAINS(darknet_last_error(), "has 1 channels, but the network takes 3");

    network_predict_image(net, picture);
    check_same(boxes_of(net, picture, 0.5F, 0), both, 0.01F);
}

TEST_CASE("the class Detector detects and tracks, and the C# functions use one") {
    const TempFolder folder;
    const std::string bytes = quarters_file(64, 48), file = to_text(folder.write("a.ppm", bytes));
    ::Detector detector(colours("cfg"), colours("weights"), -1);
    CHECK_THROWS_AS(detector.detect("missing.jpg"), std::runtime_error);
    std::vector<bbox_t> boxes = detector.detect(file);
    std::ranges::sort(boxes, {}, &bbox_t::obj_id);
    REQUIRE(boxes.size() == 2);
    CHECK((std::array{boxes[1].obj_id, boxes[1].x, boxes[1].y, boxes[1].w, boxes[1].h} ==
           std::array{1U, 32U, 24U, 32U, 24U}));

    const auto at = [&](unsigned int x) {
        bbox_t moved = boxes[0];
        moved.x = x;
        return moved;
    };
    detector.tracking_id({at(0), at(100)});
    detector.tracking_id({});
    const std::vector<bbox_t> tracked = detector.tracking_id({at(300), at(110), at(20)});
    CHECK((std::array{tracked[0].track_id, tracked[1].track_id, tracked[2].track_id} ==
           std::array{3U, 2U, 1U}));

    const auto container = std::make_unique<bbox_t_container>();
    CHECK(detect_image(file.c_str(), *container) == -1);
    CHECK(init(colours("cfg").c_str(), colours("weights").c_str(), -1, 1) == 1);
    CHECK(detect_image(file.c_str(), *container) == 2);
    CHECK(detect_mat(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size(), *container) == 2);
    CHECK(container->candidates[1].w == 32);
    CHECK(dispose() == 1);
}

#if defined(OPENCV)
TEST_CASE("the class Detector takes a cv::Mat") {
    ::Detector detector(colours("cfg"), colours("weights"), -1);
    for (const std::string_view channels : {"bgr", "bgra"}) {
        std::vector<uint8_t> bytes = quarters(64, 48, channels);
        std::vector<bbox_t> boxes =
            detector.detect(cv::Mat(48, 64, CV_8UC(static_cast<int>(channels.size())), bytes.data()));
        std::ranges::sort(boxes, {}, &bbox_t::obj_id);
        REQUIRE(boxes.size() == 2);
        CHECK((std::array{boxes[1].obj_id, boxes[1].x, boxes[1].y, boxes[1].w, boxes[1].h} ==
               std::array{1U, 32U, 24U, 32U, 24U}));
    }
    CHECK(detector.detect(cv::Mat(48, 64, CV_8UC1, cv::Scalar(0))).empty());
    CHECK_THROWS_AS(detector.detect(cv::Mat()), std::runtime_error);
    CHECK_THROWS_AS(detector.detect(cv::Mat(48, 64, CV_32FC3, cv::Scalar(0))), std::runtime_error);
}
#endif

#if defined(STOKER_COUNTS_HEAP)
TEST_CASE_FIXTURE(Colours, "memory is flat") {
    check_memory_is_flat([&] {
        network_predict_image(net, picture);
        boxes_of(net, picture, 0.5F, 0);
    });
}
#endif

}  // namespace stoker::test
