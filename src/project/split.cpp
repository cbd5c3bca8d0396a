#include "project/split.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "stoker/base/console.h"
#include "stoker/base/paths.h"
#include "stoker/base/random.h"
#include "stoker/check/copies.h"

namespace stoker {
namespace {

constexpr double kValidShare = 0.2;
/// More would only slow the mAP checks down.
constexpr double kMostValidationImages = 5000;

using Images = std::vector<LabelledImage>;

/// One picture, with all its copies.
struct Group {
    std::vector<size_t> images;
    std::vector<int> classes;
};

std::vector<Group> gather(std::span<const LabelledImage> images, std::span<const size_t> firsts) {
    std::vector<Group> groups(images.size());
    for (size_t i = 0; i < images.size(); ++i) {
        Group& group = groups[firsts[i]];
        group.images.push_back(i);
        for (const Truth& truth : images[i].truths) group.classes.push_back(truth.class_id);
    }
    std::erase_if(groups, [](const Group& group) { return group.images.empty(); });
    for (auto& [members, classes] : groups) {
        std::ranges::sort(classes);
        classes.erase(std::unique(classes.begin(), classes.end()), classes.end());
    }
    return groups;
}

std::vector<ImageFile> files_of(const Images& images) {
    std::vector<ImageFile> files;
    files.reserve(images.size());
    for (const LabelledImage& image : images) files.push_back({image.file});
    return files;
}

/// The validation images that the training set does not list too.
Images unlisted_in_training(const Source& source) {
    // Two links to one file are two images, as each has labels of its own.
    const auto identity = [](const LabelledImage& image) {
        const Path path = absolute_path(to_path(image.file));
        return real_path(path.parent_path()) / path.filename();
    };
    Images others = source.validation;
    if (others.empty()) return others;
    std::set<Path> trained;
    for (const LabelledImage& image : source.training) trained.insert(identity(image));
    if (const size_t repeats = std::erase_if(
            others, [&](const LabelledImage& image) { return trained.contains(identity(image)); }))
        print_warning("{} validation images are training images too, and count only as those.", repeats);
    return others;
}

void warn_of_leaks(const Split& split, const Path& source) {
    FaultLog leaks;
    find_shared_images(files_of(split.training), files_of(split.validation), Compare::all, leaks);
    Diagnostics diagnostics;
    leaks.report({to_text(source)}, diagnostics);
    diagnostics.report();
}

}  // namespace

Split split_images(Source& source, const ProjectOptions& options) {
    const Images others = unlisted_in_training(source);
    if (!others.empty() && !options.valid_share) {
        Split split{source.training, others, true};
        warn_of_leaks(split, options.source);
        source.warned_of.insert("in_both_sets");
        return split;
    }

    Images all = source.training;
    all.insert(all.end(), others.begin(), others.end());
    const std::vector<size_t> groups = group_copies(files_of(all));
    if (const size_t pictures = std::set(groups.begin(), groups.end()).size(); pictures < all.size()) {
        print_note(
            "The {} images are copies and variants of {} picture{}. Those of one picture stay on one side of "
            "the split.",
            all.size(), pictures, pictures == 1 ? "" : "s");
    }
    const double share =
        options.valid_share.value_or(std::min(kValidShare, kMostValidationImages / all.size()));
    const std::vector<bool> chosen =
        choose_validation(all, groups, static_cast<int>(source.class_names.size()), share, options.seed);
    Split split;
    for (size_t i = 0; i < all.size(); ++i)
        (chosen[i] ? split.validation : split.training).push_back(std::move(all[i]));
    return split;
}

std::vector<bool> choose_validation(std::span<const LabelledImage> images, std::span<const size_t> groups,
                                    int classes, double share, uint64_t seed) {
    const std::vector<Group> pictures = gather(images, groups);
    std::vector<size_t> in_training(classes);
    for (const Group& picture : pictures) {
        for (const int class_id : picture.classes) ++in_training[class_id];
    }

    // Pictures line up by their rarest class, so that taking every n-th gives each class its share.
    std::vector<int> rarest(pictures.size(), classes);
    for (size_t i = 0; i < pictures.size(); ++i) {
        if (pictures[i].classes.empty()) continue;
        rarest[i] = std::ranges::min(pictures[i].classes, {}, [&](int id) { return in_training[id]; });
    }
    std::vector<size_t> order(pictures.size());
    std::iota(order.begin(), order.end(), 0);
    Random(seed).shuffle(std::span(order));
    std::vector<size_t> lot(pictures.size());
    for (size_t place = 0; place < order.size(); ++place) lot[order[place]] = place;
    std::ranges::sort(order, {}, [&](size_t i) { return std::pair(rarest[i], lot[i]); });

    // One picture with very many copies must not make up the validation set.
    const double most_copies = std::ssize(images) * std::max(share, 2.0 / std::ssize(pictures));
    std::vector<bool> chosen(images.size());
    double owed = 0.5;
    for (const size_t i : order) {
        owed += share;
        const auto& [copies, held] = pictures[i];
        if (owed < 1 || std::ssize(copies) > most_copies ||
            std::ranges::any_of(held, [&](int id) { return in_training[id] == 1; }))
            continue;
        for (const size_t image : copies) chosen[image] = true;
        --owed;
        for (const int id : held) --in_training[id];
    }
    return chosen;
}

}  // namespace stoker
