#include "project/split.h"

#include <algorithm>
#include <numeric>

#include "stoker/base/random.h"

namespace stoker {
namespace {

std::vector<int> classes_of(const LabelledImage& image) {
    std::vector<int> classes;
    for (const Truth& truth : image.truths) classes.push_back(truth.class_id);
    std::ranges::sort(classes);
    classes.erase(std::unique(classes.begin(), classes.end()), classes.end());
    return classes;
}

}  // namespace

std::vector<bool> choose_validation(std::span<const LabelledImage> images, int classes, double share,
                                    uint64_t seed) {
    std::vector<size_t> training_images(classes);
    for (const LabelledImage& image : images) {
        for (const int class_id : classes_of(image)) ++training_images[class_id];
    }

    // Images line up by their rarest class, so that taking every n-th gives each class its share.
    std::vector<int> rarest(images.size(), classes);
    for (size_t i = 0; i < images.size(); ++i) {
        if (images[i].truths.empty()) continue;
        rarest[i] = std::ranges::min(classes_of(images[i]), {}, [&](int id) { return training_images[id]; });
    }
    std::vector<size_t> order(images.size());
    std::iota(order.begin(), order.end(), 0);
    Random(seed).shuffle(std::span(order));
    std::vector<size_t> lot(images.size());
    for (size_t place = 0; place < order.size(); ++place) lot[order[place]] = place;
    std::ranges::sort(order, {}, [&](size_t i) { return std::pair(rarest[i], lot[i]); });

    std::vector<bool> chosen(images.size());
    double owed = 0.5;
    for (const size_t i : order) {
        owed += share;
        const std::vector<int> held = classes_of(images[i]);
        if (owed < 1 || std::ranges::any_of(held, [&](int id) { return training_images[id] == 1; })) continue;
        chosen[i] = true;
        --owed;
        for (const int id : held) --training_images[id];
    }
    return chosen;
}

}  // namespace stoker
