#include "data/feed/plan_writer.h"

#include <algorithm>
#include <utility>

#include "data/feed/device_plan.h"
#include "stoker/base/error.h"
#include "stoker/base/stopwatch.h"
#include "stoker/image/probe.h"

namespace stoker {
namespace {

constexpr size_t kMostSpecimens = 8, kAlignment = 256;

size_t bytes_of(Size size, int channels) {
    return static_cast<size_t>(size.width) * size.height * channels;
}

bool lacks_specimens(PlannedBatch& batch) {
    const std::lock_guard lock(batch.files_mutex);
    return batch.wants_specimens && batch.files.size() < kMostSpecimens;
}

}  // namespace

PlanWriter::PlanWriter(const Dataset& dataset, const ImageCache& cache, SourceFetcher& fetcher,
                       const LoaderOptions& options)
    : dataset_(dataset),
      cache_(cache),
      fetcher_(fetcher),
      spares_ram_(options.local_shards == 1 && options.augment.blur == 0) {}

std::optional<SourceImage> PlanWriter::locate(const FeedPlace& place, size_t image, size_t tile,
                                              Detail detail) {
    const auto found = [&](const SourceImage& source, bool on_host, bool on_device) {
        whereabouts_[tile] = {detail, on_host, on_device};
        return sources_[tile] = source;
    };
    const ImageKey key{image, static_cast<int>(detail)};
    ResidentImages& resident = place.feed->resident(place.shard);
    if (const auto kept = resident.find(key)) return found(*kept, false, true);
    const bool has_room = resident.has_room();
    if (const auto coming = has_room ? std::nullopt : leave_to_decoder(place, key, fetcher_.request(detail)))
        return found(*coming, false, true);

    const std::optional<SourceImage> source = fetcher_.fetch(image, tile, detail, spares_ram_ && has_room);
    if (!source) return std::nullopt;
    if (const auto kept = resident.offer(key, *source)) return found(*kept, true, true);
    // A photo that is cut into tiles is decoded once for many samples, which only the host can do.
    const std::string_view file = detail == Detail::tiles ? "" : fetcher_.bytes_read(tile);
    if (const auto header = read_baseline_jpeg(file))
        place.feed->note_sound(key, {*header, file.size(), source->pixels.size(), source->mean});
    return found(*source, true, false);
}

std::optional<SourceImage> PlanWriter::leave_to_decoder(const FeedPlace& place, ImageKey key,
                                                        const ImageRequest& request) {
    PlannedBatch& batch = *place.batch;
    const bool decodes = batch.decoded_on_device != nullptr;
    if (!decodes && !lacks_specimens(batch)) return std::nullopt;
    const std::string_view name = dataset_.image_file(key.image);
    const std::optional<SoundJpeg> jpeg = place.feed->sound_jpeg(key);
    if (!jpeg || !cache_.would_discard(name, request)) return std::nullopt;

    uint8_t* pixels = nullptr;
    if (decodes) {
        if (!batch.file_room.claim(jpeg->file_bytes)) return std::nullopt;
        const auto offset =
            batch.decoded_room.claim(round_up(bytes_of(jpeg->stored, request.channels), kAlignment));
        if (!offset) return std::nullopt;
        pixels = batch.decoded_on_device + *offset;
    }
    std::optional<std::string> bytes = read_unchanged(name, *jpeg);
    if (!bytes) return std::nullopt;
    {
        const std::lock_guard lock(batch.files_mutex);
        batch.files.push_back({key, name, request, *jpeg, std::move(*bytes), pixels});
    }
    if (!decodes) return std::nullopt;
    return SourceImage{ImageView::dense(pixels, jpeg->stored, request.channels),
                       jpeg->header.orientation.turned(jpeg->header.size), jpeg->mean};
}

std::optional<std::string> PlanWriter::read_unchanged(std::string_view name, const SoundJpeg& jpeg) {
    const Stopwatch watch;
    std::string bytes;
    try {
        read_image_file(to_path(name), bytes);
    } catch (const Error&) {
        return std::nullopt;  // The cache will meet the same fault, and name it.
    }
    read_seconds_ += watch.seconds();
    if (bytes.size() != jpeg.file_bytes || read_baseline_jpeg(bytes) != jpeg.header) return std::nullopt;
    return bytes;
}

bool PlanWriter::write(const FeedPlace& place, const SamplePlan& plan) {
    PlannedBatch& batch = *place.batch;
    std::array<ImageView, kMostTiles> parts;
    for (size_t i = 0; i < plan.tiles.size(); ++i)
        parts[i] = sources_[i].pixels.crop(part_shown(plan.tiles[i], sources_[i].pixels.size(), plan.size));
    if (!suits_device(plan) || !stage(batch, plan, parts)) {
        batch.samples()[place.index] = {};
        return false;
    }
    const size_t first_start = place.index * batch.starts_of_sample;
    std::ranges::copy(plan.noise, batch.noise_starts() + first_start);
    batch.samples()[place.index] = device_sample(plan, sources_, parts, static_cast<int>(first_start));
    return true;
}

/// Copies the parts that only the host has to pinned memory, and points them to where the upload will put
/// them.
bool PlanWriter::stage(PlannedBatch& batch, const SamplePlan& plan, std::span<ImageView> parts) const {
    size_t bytes = 0;
    for (size_t i = 0; i < plan.tiles.size(); ++i)
        bytes += whereabouts_[i].on_device ? 0 : bytes_of(parts[i].size(), parts[i].channels);
    const std::optional<size_t> first = batch.staged_room.claim(bytes);
    if (!first) return false;
    size_t offset = *first;
    for (size_t i = 0; i < plan.tiles.size(); ++i) {
        if (whereabouts_[i].on_device) continue;
        const ImageView part = parts[i];
        copy_pixels(
            part, MutableImageView::dense(batch.staged.data<uint8_t>() + offset, part.size(), part.channels));
        parts[i] = ImageView::dense(batch.staged_on_device + offset, part.size(), part.channels);
        offset += bytes_of(part.size(), part.channels);
    }
    return true;
}

bool PlanWriter::fetch_the_rest(const SamplePlan& plan) {
    for (size_t i = 0; i < plan.tiles.size(); ++i) {
        if (!whereabouts_[i].on_host && !fetcher_.fetch(plan.tiles[i].image, i, whereabouts_[i].detail))
            return false;
        if (fetcher_.sources()[i].pixels.size() != sources_[i].pixels.size()) return false;
    }
    return true;
}

double PlanWriter::take_read_seconds() {
    return std::exchange(read_seconds_, 0);
}

}  // namespace stoker
