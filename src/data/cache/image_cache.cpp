#include "stoker/data/image_cache.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <set>

#include "data/cache/disk_cache.h"
#include "data/cache/memory_cache.h"
#include "data/cache/recent_photos.h"
#include "stoker/base/console.h"
#include "stoker/base/error.h"
#include "stoker/base/stopwatch.h"
#include "stoker/base/system.h"
#include "stoker/base/text.h"
#include "stoker/config/tile_scale.h"
#include "stoker/image/probe.h"
#include "stoker/image/transform.h"

namespace stoker {
namespace {

constexpr int kPackedQuality = 92;
constexpr uint64_t kAllowanceBeforeDemand = 32'000'000;

/// The rest is left to the system, to other programs, and to what the caller's figure missed.
uint64_t automatic_budget(uint64_t reserved) {
    constexpr uint64_t kMargin = 256'000'000;
    const uint64_t available = available_memory();
    return available > reserved + kMargin ? (available - reserved - kMargin) / 10 * 7 : 0;
}

Size scaled(Size size, double factor) {
    return {scaled_side(size.width, factor), scaled_side(size.height, factor)};
}

Reduction reduction_for(const Path& file, const ImageRequest& request) {
    if (request.scale >= 1) return request.reduction;
    const Size size = scaled(probe_image(file).size, request.scale);
    return {size, size};
}

}  // namespace

class ImageCache::State {
public:
    const CacheOptions options;
    MemoryCache memory;
    std::optional<DiskCache> disk;
    RecentPhotos recent;
    std::atomic<uint64_t> disk_hits = 0, recent_hits = 0;
    std::atomic<size_t> recent_room = RecentPhotos::kInUse;

    explicit State(const CacheOptions& given)
        : options(given),
          memory(given.budget_bytes ? *given.budget_bytes : automatic_budget(given.reserved_bytes),
                 given.grow_on_demand && !given.budget_bytes ? kAllowanceBeforeDemand : UINT64_MAX) {
        if (!options.folder.empty()) disk.emplace(options.folder);
    }

    /// From the cache folder, or else from the source. The result points into `space`.
    StoredImage produce(std::string_view file, const ImageRequest& request, FetchSpace& space) {
        Stopwatch watch;
        const Path path = to_path(file);
        const bool pack = options.compress && !request.exact;
        const auto key = disk ? disk->key_of(path, request, pack) : std::nullopt;
        if (const auto kept = key && disk ? disk->load(*key, space.file_bytes) : std::nullopt) {
            ++disk_hits;
            space.seconds.read += watch.lap();
            return *kept;
        }
        read_image_file(path, space.file_bytes);
        space.seconds.read += watch.lap();

        const StoredImage image = decode(file, request, pack, space);
        space.seconds.decode += watch.lap();
        if (key && disk && space.decoded.damage.empty()) disk->store(*key, image);
        space.seconds.read += watch.lap();
        return image;
    }

    /// The recent photos come first in the budget, so they take their part before any is kept for good.
    void make_room_for_recent(const Path& file, const ImageRequest& request) {
        const ImageProbe probe = probe_image(file);
        if (!probe.fault.empty() || probe.cut_short) return;
        const Size size = scaled(probe.size, request.scale);
        const uint64_t bytes = uint64_t{1} * size.width * size.height * request.channels;
        memory.set_aside(RecentPhotos::kMost * bytes);
        recent_room = std::clamp<uint64_t>(memory.stats().budget_bytes / bytes, RecentPhotos::kInUse,
                                           RecentPhotos::kMost);
    }

    void warn_once(std::string_view file, std::string_view message) {
        const std::lock_guard lock(named_mutex_);
        if (named_.emplace(file).second) print_warning("{}", message);
    }

private:
    StoredImage decode(std::string_view file, const ImageRequest& request, bool pack, FetchSpace& space) {
        DecodedImage& decoded = space.decoded;
        const Reduction reduction = reduction_for(to_path(file), request);
        try {
            space.decoder.decode(space.file_bytes, request.channels, reduction, decoded);
            if (!decoded.damage.empty()) {
                // Some cameras leave out only the end marker. With it, a JPEG that has all its pixels is
                // sound.
                space.file_bytes += "\xff\xd9";
                space.decoder.decode(space.file_bytes, request.channels, reduction, decoded);
            }
        } catch (const Error& error) {
            fail("{}: the image cannot be decoded: {}", file, error.what());
        }
        if (!decoded.damage.empty()) {
            const std::string message = fmt::format(
                "{}: part of the image is lost ({}). Training takes another image; mAP uses what is "
                "left. Replace the file.",
                file, decoded.damage);
            warn_once(file, message);
            // Its boxes would be learnt on grey.
            if (!request.exact) throw Error(message);
        }
        const ImageView pixels = decoded.image.view();
        StoredImage image{pixels.size(),
                          decoded.original,
                          request.channels,
                          mean_colour(pixels),
                          pack,
                          {reinterpret_cast<const char*>(pixels.pixels), decoded.image.bytes()}};
        if (pack && image.size == image.original && is_jpeg(space.file_bytes)) {
            image.bytes = space.file_bytes;  // Packing it again would only lose more.
        } else if (pack) {
            encode_jpeg(pixels, kPackedQuality, space.packed);
            image.bytes = space.packed;
        }
        return image;
    }

    std::mutex named_mutex_;
    std::set<std::string, std::less<>> named_;
};

ImageCache::ImageCache(const CacheOptions& options) : state_(std::make_unique<State>(options)) {}

ImageCache::~ImageCache() = default;

ImageRequest ImageCache::training_request(Size largest_input, int channels) const {
    const double scale = state_->options.decode_scale;
    if (scale <= 0) return {channels};
    return {channels, {scaled(largest_input, scale * 4 / 3), scaled(largest_input, scale)}};
}

ImageRequest ImageCache::evaluation_request(Size input, int channels) const {
    const double scale = state_->options.decode_scale;
    if (scale <= 0) return {channels, {}, true};
    return {
        channels, {scaled(input, std::max(4.0, scale * 4 / 3)), scaled(input, std::max(2.0, scale))}, true};
}

std::optional<SourceImage> ImageCache::fetch(std::string_view file, const ImageRequest& request,
                                             FetchSpace& space) {
    try {
        std::optional<StoredImage> image = state_->memory.find(file, request);
        if (!image) {
            image = state_->produce(file, request, space);
            const Stopwatch watch;
            if (!space.kept_elsewhere) state_->memory.offer(file, request, *image);
            space.seconds.decode += watch.seconds();
        }
        if (!image->packed) {
            const auto* pixels = reinterpret_cast<const uint8_t*>(image->bytes.data());
            return SourceImage{ImageView::dense(pixels, image->size, image->channels), image->original,
                               image->mean};
        }
        // A miss is unpacked too, so that a sample does not depend on what the cache holds.
        const Stopwatch watch;
        space.decoder.decode(image->bytes, request.channels, {}, space.decoded);
        space.seconds.unpack += watch.seconds();
        return SourceImage{space.decoded.image.view(), image->original, image->mean};
    } catch (const Error& error) {
        state_->warn_once(
            file,
            fmt::format("{}. Training takes another image; mAP counts its objects as missed.", error.what()));
        return std::nullopt;
    }
}

std::shared_ptr<const SourceImage> ImageCache::share(std::string_view file, const ImageRequest& request,
                                                     FetchSpace& space) {
    const std::shared_ptr<RecentPhotos::Photo> photo =
        state_->recent.find_or_add(file, request, state_->recent_room);
    const Stopwatch watch;
    const std::lock_guard lock(photo->loading);
    space.seconds.decode += watch.seconds();  // another thread's
    if (photo->loaded) {
        ++state_->recent_hits;
    } else {
        state_->make_room_for_recent(to_path(file), request);
        FetchSpace& own = photo->space;
        own.kept_elsewhere = space.kept_elsewhere;
        photo->image = fetch(file, request, own);
        photo->loaded = true;
        space.seconds += own.seconds;
        // All but the pixels is working space, which may be as large as they are.
        own.decoder = {};
        if (own.decoded.image.bytes() > 0) std::string().swap(own.file_bytes);
        std::string().swap(own.packed);
    }
    const std::optional<SourceImage>& image = photo->image;
    return image ? std::shared_ptr<const SourceImage>(photo, &*image) : nullptr;
}

bool ImageCache::would_discard(std::string_view file, const ImageRequest& request) const {
    return !state_->disk && state_->memory.would_refuse(file, request);
}

void ImageCache::allow_growth() {
    state_->memory.allow_growth();
}

CacheStats ImageCache::stats() const {
    CacheStats stats = state_->memory.stats();
    stats.hits += state_->recent_hits;
    stats.disk_hits = state_->disk_hits;
    stats.compressed = state_->options.compress;
    stats.has_folder = state_->disk.has_value();
    return stats;
}

double CacheStats::hit_rate() const {
    return hits > 0 ? static_cast<double>(hits) / static_cast<double>(hits + misses) : 0;
}

std::string CacheStats::text() const {
    const std::string folder = has_folder ? fmt::format(", {} from -cache_dir", disk_hits) : "";
    if (budget_bytes == 0) return "off" + folder;
    return fmt::format("{} images, {} of {}, {:.0f}% hits{}{}", images, format_bytes(used_bytes),
                       format_bytes(budget_bytes), 100 * hit_rate(), folder,
                       held_back ? " (grows if decoding slows the run)" : "");
}

StageSeconds& StageSeconds::operator+=(const StageSeconds& other) {
    return *this = {read + other.read, decode + other.decode, unpack + other.unpack, augment + other.augment};
}

StageSeconds StageSeconds::operator-(const StageSeconds& other) const {
    return {read - other.read, decode - other.decode, unpack - other.unpack, augment - other.augment};
}

}  // namespace stoker
