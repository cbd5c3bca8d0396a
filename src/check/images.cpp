#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "check/parts.h"
#include "image/large_file.h"
#include "stoker/base/bytes.h"
#include "stoker/base/file_system.h"
#include "stoker/base/parallel.h"
#include "stoker/base/progress_bar.h"
#include "stoker/image/codec.h"
#include "stoker/image/probe.h"

namespace stoker {
namespace {

/// A resized copy keeps its boxes, but a turned or cropped one does not.
bool has_other_shape(Size declared, Size real) {
    const double ratio = static_cast<double>(declared.width) * real.height / declared.height / real.width;
    return ratio < 0.97 || ratio > 1.03;
}

void decode_image(const Path& path, ImageProbe& probe, std::string& damage, uint64_t& content) {
    constexpr Reduction kThumbnail{{64, 64}, {32, 32}};
    try {
        vet_large_image_file(path);
        const std::string bytes = read_file(path);
        content = hash_bytes(bytes);
        DecodedImage image;
        Decoder().decode(bytes, 3, kThumbnail, image);
        damage = image.damage;
    } catch (const Error& error) {
        probe.fault = error.what();
    }
}

ImageFacts check_image(const Dataset& set, size_t index, bool decode, FaultLog& faults) {
    const Path path = set.image_path(index);
    const std::string_view file = set.image_file(index);
    ImageProbe probe = probe_image(path);
    ImageFacts facts;
    std::string damage;
    if (decode && probe.fault.empty()) decode_image(path, probe, damage, facts.content);
    if (!probe.fault.empty()) {
        faults.add(Fault::false_image, file, probe.fault);
        return facts;
    }
    if (probe.cut_short || !damage.empty())
        faults.add(Fault::cut_image, file, damage.empty() ? "the file ends before its picture does" : damage);
    facts.usable = true;
    facts.size = probe.size;
    const Size declared = set.declared_size(index);
    if (declared.width > 0 && probe.size.width > 0 && has_other_shape(declared, probe.size)) {
        faults.add(Fault::wrong_size, file,
                   fmt::format("it is {}x{}, but its labels say {}x{}", probe.size.width, probe.size.height,
                               declared.width, declared.height));
    }
    return facts;
}

/// An image that may be in both sets, and a hash of what is known of it so far.
struct Suspect {
    size_t index;
    uint64_t key;
};

/// Those of one set. Each round learns more of them, and keeps fewer.
struct Suspects {
    const Dataset& set;
    std::span<const ImageFacts> facts;
    std::vector<Suspect> left;

    Suspects(const Dataset& images, std::span<const ImageFacts> image_facts)
        : set(images), facts(image_facts) {
        for (size_t i = 0; i < set.size(); ++i) {
            const std::string_view file = set.image_file(i);
            const uint64_t name = hash_bytes(file.substr(file.find_last_of("/\\") + 1));
            if (facts[i].usable) left.push_back({i, facts[i].content != 0 ? facts[i].content : name});
        }
    }

    void keep_those_in(const Suspects& other) {
        std::unordered_set<uint64_t> keys;
        for (const Suspect& suspect : other.left) keys.insert(suspect.key);
        std::erase_if(left, [&](const Suspect& suspect) { return !keys.contains(suspect.key); });
    }

    void refine(uint64_t (*more)(const Path&)) {
        ProgressBar progress("Comparing train and valid", left.size());
        const auto add = [&](size_t i) {
            if (facts[left[i].index].content == 0)
                left[i].key = mix_bits(left[i].key + more(set.image_path(left[i].index)));
        };
        for_each_in_parallel(left.size(), add, [&](size_t done) { progress.show(done); });
    }
};

uint64_t length_of(const Path& file) {
    return file_info(file).bytes;
}

uint64_t content_of(const Path& file) {
    try {
        vet_large_image_file(file);
        return hash_bytes(read_file(file));
    } catch (const Error&) {
        return hash_bytes(to_text(file));
    }
}

}  // namespace

std::vector<ImageFacts> check_images(const Dataset& set, bool decode, FaultLog& faults) {
    const size_t stretch = decode ? 16 : 256;
    std::vector<ImageFacts> facts(set.size());
    std::vector<std::unique_ptr<FaultLog>> parts((set.size() + stretch - 1) / stretch);
    ProgressBar progress(decode ? "Decoding images" : "Checking images", set.size());
    for_each_in_parallel(
        parts.size(),
        [&](size_t part) {
            parts[part] = std::make_unique<FaultLog>();
            for (size_t i = part * stretch; i < std::min(set.size(), (part + 1) * stretch); ++i)
                facts[i] = check_image(set, i, decode, *parts[part]);
        },
        [&](size_t done) { progress.show(done * stretch); });
    for (const auto& part : parts) faults.append(*part);
    return facts;
}

// Unless every file was read anyway, only those of one name, and then of one length, are compared.
void find_shared_images(const Dataset& train, std::span<const ImageFacts> train_facts, const Dataset& valid,
                        std::span<const ImageFacts> valid_facts, FaultLog& faults) {
    Suspects ours(train, train_facts), theirs(valid, valid_facts);
    for (const auto more : {length_of, content_of}) {
        ours.keep_those_in(theirs);
        theirs.keep_those_in(ours);
        ours.refine(more);
        theirs.refine(more);
    }
    std::unordered_map<uint64_t, size_t> trained;
    for (const Suspect& suspect : ours.left) trained.try_emplace(suspect.key, suspect.index);
    for (const Suspect& suspect : theirs.left) {
        const auto twin = trained.find(suspect.key);
        if (twin == trained.end()) continue;
        const std::string_view file = valid.image_file(suspect.index), other = train.image_file(twin->second);
        faults.add(Fault::in_both_sets, file,
                   file == other ? "train has it too" : fmt::format("a copy of {}", other));
    }
}

}  // namespace stoker
