#include "libdarknet/boxes.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "stoker/base/error.h"
#include "stoker/eval/detection_report.h"
#include "stoker/eval/nms.h"

namespace stoker::libdarknet {
namespace {

std::span<detection> checked(detection* dets, int total, int classes) {
    if (total < 0 || classes < 0) fail("there cannot be {} detections of {} classes", total, classes);
    if (total > 0) check_given("the array of detections", dets);
    const std::span all(dets, total);
    for (const detection& one : all) {
        if (one.classes > 0 && classes > one.classes)
            fail("{} classes were given, but the network has {}", classes, one.classes);
    }
    return all;
}

/// The claims for which score(detection, class) is above 0. A box that cannot be compared makes none.
template <typename Score>
Detections claims_of(std::span<const detection> dets, int classes, Score score) {
    Detections found;
    found.by_class.resize(classes);
    for (const detection& one : dets) {
        const Box given{one.bbox.x, one.bbox.y, one.bbox.w, one.bbox.h};
        const bool is_finite = std::isfinite(given.x + given.y + given.area());
        for (int k = 0; is_finite && k < classes; ++k) {
            if (const float value = score(one, k); value > 0)
                found.by_class[k].push_back({static_cast<int>(found.boxes.size()), value});
        }
        found.boxes.push_back(is_finite ? given : Box{});
    }
    return found;
}

NmsRule rule_for(float thresh, NmsKind kind = NmsKind::plain, float beta = 0) {
    constexpr float kAnyOverlap = 1e-6F;
    return {kind, beta, thresh > kAnyOverlap ? thresh : kAnyOverlap};
}

void suppress_by_class(std::span<detection> dets, int classes, const NmsRule& rule) {
    Detections found = claims_of(dets, classes, [](const detection& one, int k) { return one.prob[k]; });
    suppress_overlaps(found, rule);
    for (const detection& one : dets) std::fill_n(one.prob, classes, 0.F);
    for (int k = 0; k < classes; ++k) {
        for (const Detection& kept : found.by_class[k]) dets[kept.box].prob[k] = kept.score;
    }
}

}  // namespace

// It delegates, so that the destructor runs if an allocation fails.
Boxes::Boxes(size_t count, int classes) : Boxes(count) {
    for (detection& one : all()) {
        one.prob = allocate<float>(classes).release();
        one.classes = classes;
        one.best_class_idx = -1;
    }
}

Boxes::~Boxes() {
    free_detections(release(), count());
}

}  // namespace stoker::libdarknet

using namespace stoker::libdarknet;

void free_detections(detection* dets, int count) {
    for (int i = 0; dets != nullptr && i < count; ++i) {
        for (float* array : {dets[i].prob, dets[i].mask, dets[i].uc, dets[i].embeddings}) std::free(array);
    }
    std::free(dets);
}

void free_batch_detections(det_num_pair* pairs, int count) {
    for (int i = 0; pairs != nullptr && i < count; ++i) free_detections(pairs[i].dets, pairs[i].num);
    std::free(pairs);
}

void do_nms_sort(detection* dets, int total, int classes, float thresh) {
    guarded(__func__, [&] { suppress_by_class(checked(dets, total, classes), classes, rule_for(thresh)); });
}

void diounms_sort(detection* dets, int total, int classes, float thresh, NMS_KIND kind, float beta) {
    using enum stoker::NmsKind;
    const stoker::NmsRule rule = rule_for(thresh,
                                          kind == GREEDY_NMS ? greedy
                                          : kind == DIOU_NMS ? diou
                                                             : plain,
                                          beta);
    guarded(__func__, [&] { suppress_by_class(checked(dets, total, classes), classes, rule); });
}

void do_nms_obj(detection* dets, int total, int classes, float thresh) {
    guarded(__func__, [&] {
        const std::span<detection> all = checked(dets, total, classes);
        std::ranges::stable_sort(all, std::greater(), &detection::objectness);
        stoker::Detections found =
            claims_of(all, 1, [](const detection& one, int) { return one.objectness; });
        suppress_overlaps(found, rule_for(thresh));
        for (detection& one : all) one.objectness = 0;
        for (const stoker::Detection& kept : found.by_class[0]) all[kept.box].objectness = kept.score;
        for (const detection& one : all) {
            if (one.objectness == 0) std::fill_n(one.prob, classes, 0.F);
        }
    });
}

char* detection_to_json(detection* dets, int total, int classes, char** names, long long frame_id,
                        const char* filename) {
    return guarded(__func__, [&] {
        const stoker::Detections found = claims_of(checked(dets, total, classes), classes,
                                                   [](const detection& one, int k) { return one.prob[k]; });
        check_given("the array of names", names);
        const std::vector<std::string> texts(names, names + classes);
        // The report counts frames in an int, and callers pass times too.
        std::string json =
            stoker::DetectionReport(found, texts).json_frame(0, filename != nullptr ? filename : "");
        json.replace(json.find('0'), 1, std::to_string(frame_id));
        return allocate_text(json).release();
    });
}
