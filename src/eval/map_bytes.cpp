#include "stoker/base/bytes.h"
#include "stoker/eval/map.h"

namespace stoker {
namespace {

constexpr uint32_t kVersion = 1;

}  // namespace

std::string MapAccumulator::to_bytes() const {
    ByteWriter write;
    write(kVersion, options_, uint64_t{tallies_.size()}, images_, losses_);
    for (const Tally& tally : tallies_) write(tally.counts, tally.true_scores, tally.false_scores);
    return std::move(write.bytes);
}

MapAccumulator MapAccumulator::from_bytes(std::string_view bytes) {
    try {
        ByteReader read(bytes);
        uint32_t version = 0;
        MapOptions options;
        uint64_t classes = 0;
        read(version, options, classes);
        if (version != kVersion) fail("another version of this program made it");
        if (classes > bytes.size() / sizeof(MatchCounts)) fail("it is cut short");

        MapAccumulator part(static_cast<int>(classes), options);
        read(part.images_, part.losses_);
        for (Tally& tally : part.tallies_) read(tally.counts, tally.true_scores, tally.false_scores);
        if (!read.rest().empty()) fail("it is too long");
        return part;
    } catch (const Error& error) {
        fail("a part of the validation cannot be read: {}", error.what());
    }
}

}  // namespace stoker
