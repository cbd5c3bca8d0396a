#include "stoker/check/copies.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <string>
#include <unordered_map>

#include "stoker/base/bytes.h"
#include "stoker/base/disjoint_sets.h"
#include "stoker/base/file_system.h"
#include "stoker/base/parallel.h"
#include "stoker/base/progress_bar.h"
#include "stoker/base/random.h"
#include "stoker/image/probe.h"

namespace stoker {
namespace {

constexpr std::string_view kVariantMark = ".rf.";

std::string_view name_of(std::string_view path) {
    return path.substr(path.find_last_of("/\\") + 1);
}

bool is_variant(std::string_view path) {
    return name_of(path).find(kVariantMark) != std::string_view::npos;
}

/// Roboflow calls the variants of cat.jpg cat_jpg.rf.HASH.jpg. All of these give cat_jpg.
std::string origin_of(std::string_view path) {
    const std::string_view name = name_of(path);
    std::string origin(name.substr(0, name.find(kVariantMark)));
    std::ranges::replace(origin, '.', '_');
    return origin;
}

uint64_t length_of(const Path& file) {
    return file_info(file).bytes;
}

uint64_t content_of(const Path& file) {
    try {
        std::string bytes;
        read_image_file(file, bytes);
        return hash_bytes(bytes);
    } catch (const Error&) {
        return hash_bytes(to_text(file));
    }
}

/// A file that may have a twin, and a hash of what is known of it so far.
struct Suspect {
    size_t index;
    uint64_t key;
};

/// Keeps those that share their key with another, which must lie beyond the `border` if there is one.
void keep_alike(std::vector<Suspect>& suspects, std::optional<size_t> border) {
    std::unordered_map<uint64_t, std::pair<size_t, size_t>> ends;
    for (const auto [index, key] : suspects) ends.try_emplace(key, index, index).first->second.second = index;
    std::erase_if(suspects, [&](const Suspect& suspect) {
        const auto [first, last] = ends.at(suspect.key);
        return border ? first >= *border || last < *border : first == last;
    });
}

/// Each round learns more of the files, and keeps fewer, so that most are never read.
void join_identical(std::span<const ImageFile> files, std::optional<size_t> border, Compare compare,
                    DisjointSets& groups) {
    std::vector<Suspect> suspects;
    suspects.reserve(files.size());
    for (const auto& [path, content] : files) {
        const bool by_name = content == 0 && compare == Compare::namesakes;
        suspects.push_back({suspects.size(), by_name ? hash_bytes(name_of(path)) : content});
    }
    for (const auto more : {length_of, content_of}) {
        keep_alike(suspects, border);
        ProgressBar progress("Looking for copies", suspects.size());
        const auto learn = [&](size_t i) {
            const ImageFile& file = files[suspects[i].index];
            if (file.content == 0) suspects[i].key = mix_bits(suspects[i].key + more(to_path(file.path)));
        };
        for_each_in_parallel(suspects.size(), learn, [&](size_t done) { progress.show(done); });
    }
    std::unordered_map<uint64_t, size_t> firsts;
    for (const auto [index, key] : suspects) groups.join(firsts.try_emplace(key, index).first->second, index);
}

void join_variants(std::span<const ImageFile> files, DisjointSets& groups) {
    std::unordered_map<std::string, size_t> variants;
    for (size_t i = 0; i < files.size(); ++i) {
        if (is_variant(files[i].path)) variants.try_emplace(origin_of(files[i].path), i);
    }
    if (variants.empty()) return;
    for (size_t i = 0; i < files.size(); ++i) {
        if (const auto variant = variants.find(origin_of(files[i].path)); variant != variants.end())
            groups.join(variant->second, i);
    }
}

std::vector<size_t> find_groups(std::span<const ImageFile> files, std::optional<size_t> border,
                                Compare compare) {
    DisjointSets groups(files.size());
    join_identical(files, border, compare, groups);
    join_variants(files, groups);
    return std::move(groups).firsts();
}

}  // namespace

std::vector<ImageFile> files_of(const Dataset& set) {
    std::vector<ImageFile> files;
    files.reserve(set.size());
    for (size_t i = 0; i < set.size(); ++i) files.push_back({set.image_file(i)});
    return files;
}

std::vector<size_t> group_copies(std::span<const ImageFile> files) {
    return find_groups(files, std::nullopt, Compare::all);
}

void find_shared_images(std::span<const ImageFile> train, std::span<const ImageFile> valid, Compare compare,
                        FaultLog& faults) {
    std::vector<ImageFile> files(train.begin(), train.end());
    files.insert(files.end(), valid.begin(), valid.end());
    const std::vector<size_t> firsts = find_groups(files, train.size(), compare);
    for (size_t i = train.size(); i < files.size(); ++i) {
        if (firsts[i] >= train.size()) continue;
        const std::string_view file = files[i].path, other = files[firsts[i]].path;
        const bool by_name = name_of(file) != name_of(other) && origin_of(file) == origin_of(other);
        faults.add(Fault::in_both_sets, file,
                   file == other ? "train has it too"
                                 : fmt::format("a {} of {}", by_name ? "variant" : "copy", other));
    }
}

}  // namespace stoker
