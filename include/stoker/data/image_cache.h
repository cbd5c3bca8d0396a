#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "stoker/base/files.h"
#include "stoker/image/codec.h"

namespace stoker {

struct CacheOptions {
    /// -cache_mb, in bytes; 0 is off. Without it, the budget is a share of the free memory.
    std::optional<uint64_t> budget_bytes;
    /// What the process is yet to allocate for other things. An automatic budget leaves it free.
    uint64_t reserved_bytes = 0;
    /// For training on the CPU, where decoding small images costs next to nothing: an automatic cache
    /// stays small until a loader finds that decoding takes a noticeable share of the time.
    bool grow_on_demand = false;
    bool compress = false;  ///< -cache_compress
    Path folder;            ///< -cache_dir; empty for none.
    /// -decode_scale: training keeps this many times the largest input on each side. 0 keeps every pixel,
    /// in evaluation too.
    float decode_scale = 1.5F;
};

struct CacheStats {
    uint64_t budget_bytes = 0, used_bytes = 0, images = 0;
    uint64_t hits = 0, misses = 0;
    uint64_t disk_hits = 0;  ///< The misses that the cache folder served.
    uint64_t refused = 0;    ///< The misses that found no room.
    bool compressed = false, has_folder = false;
    bool held_back = false;  ///< See CacheOptions::grow_on_demand.

    double hit_rate() const;
    /// "292 images, 269 MB of 12 GB, 98% hits"
    std::string text() const;
};

/// The time that threads spent on each stage, summed over the threads.
struct StageSeconds {
    double read = 0;    ///< Waiting for files, the cache folder's included.
    double decode = 0;  ///< Decoding and reducing source images.
    double unpack = 0;  ///< Decoding the entries of a compressed cache.
    double augment = 0;

    double total() const { return read + decode + unpack + augment; }
    StageSeconds& operator+=(const StageSeconds& other);
    StageSeconds operator-(const StageSeconds& other) const;
};

/// The form in which an image is wanted.
struct ImageRequest {
    int channels = 3;
    Reduction reduction;
    bool exact = false;  ///< Never compressed.
    float scale = 1;     ///< Below 1, and in place of `reduction`: both sides shrink by this factor.

    bool operator==(const ImageRequest&) const = default;
};

struct SourceImage {
    ImageView pixels;
    Size original;  ///< Before any reduction, and upright.
    Colour mean{};
};

/// One thread's working space for ImageCache::fetch.
struct FetchSpace {
    std::string file_bytes, packed;
    Decoder decoder;
    DecodedImage decoded;
    StageSeconds seconds;
    bool kept_elsewhere = false;  ///< What is fetched now takes no room in memory.
};

/// Decoded, reduced images in memory and on disk. Make one for the process; any thread may use it.
/// It fills up and then keeps what it has, which on shuffled passes is the best that any policy can do.
class ImageCache {
public:
    explicit ImageCache(const CacheOptions& options = {});
    ~ImageCache();

    ImageRequest training_request(Size largest_input, int channels) const;
    ImageRequest evaluation_request(Size input, int channels) const;

    /// The pixels are valid until `space` is used again. A file that cannot be read or decoded gives
    /// nothing, and is named in a warning the first time.
    std::optional<SourceImage> fetch(std::string_view file, const ImageRequest& request, FetchSpace& space);
    /// The same for a big photo that several samples in a row are cut from, and valid while it is held.
    /// One that finds no lasting room stays for a while, so that it is decoded once for all of them.
    std::shared_ptr<const SourceImage> share(std::string_view file, const ImageRequest& request,
                                             FetchSpace& space);

    /// Whether fetch() would decode the image's file, and find no place in memory or on disk to keep it.
    bool would_discard(std::string_view file, const ImageRequest& request) const;

    /// Lets a cache that grows on demand use its whole budget.
    void allow_growth();

    CacheStats stats() const;

private:
    class State;
    std::unique_ptr<State> state_;
};

}  // namespace stoker
