#include "data/disk_cache.h"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "stoker/base/bytes.h"
#include "stoker/base/console.h"
#include "stoker/base/error.h"
#include "stoker/base/text.h"

namespace stoker {
namespace fs = std::filesystem;
namespace {

constexpr std::array<char, 8> kMagic{'S', 'T', 'O', 'K', 'E', 'R', 'I', 'M'};
constexpr uint32_t kVersion = 1;
constexpr std::string_view kExtension = ".stoker-image";
/// Checkpoints may live on the same disk, and matter more.
constexpr uint64_t kSpareDiskBytes = 1'000'000'000;

struct Header {
    std::array<char, 8> magic = kMagic;
    uint32_t version = kVersion;
    uint32_t channels = 0;
    uint64_t name = 0, source_bytes = 0;
    int64_t source_time = 0;
    Size size, original;
    Colour mean{};
    uint8_t packed = 0;
    uint32_t unused = 0;
    uint64_t checksum = 0;  ///< Of the header with this field at zero, and of the content.
};
static_assert(sizeof(Header) == 72 && std::has_unique_object_representations_v<Header>);

uint64_t checksum_of(Header header, std::string_view content) {
    header.checksum = 0;
    return hash_bytes(content, hash_bytes({reinterpret_cast<const char*>(&header), sizeof(header)}, 0));
}

/// A killed run leaves half-written files. A young one may belong to a run that is still going.
void remove_leftovers(const Path& shelf) {
    const auto long_ago = fs::file_time_type::clock::now() - std::chrono::hours(1);
    std::error_code error, ignored;
    for (fs::directory_iterator file(shelf, error), end; !error && file != end; file.increment(error)) {
        const std::string name = to_text(file->path().filename());
        const bool ours = name.ends_with(".tmp") && name.find(kExtension) != std::string::npos;
        if (ours && file->last_write_time(ignored) < long_ago) fs::remove(file->path(), ignored);
    }
}

}  // namespace

DiskCache::DiskCache(Path folder) : folder_(std::move(folder)), libraries_(describe_image_libraries()) {
    std::error_code error;
    fs::create_directories(folder_, error);
    if (error) fail("-cache_dir {}: the folder cannot be created: {}", to_text(folder_), error.message());
}

std::optional<DiskCache::Key> DiskCache::key_of(const Path& source, const ImageRequest& request,
                                                bool packed) const {
    std::error_code error;
    Key key{.channels = request.channels};
    key.source_bytes = fs::file_size(source, error);
    if (error) return std::nullopt;
    key.source_time = fs::last_write_time(source, error).time_since_epoch().count();
    if (error) return std::nullopt;
    const Path full = fs::canonical(source, error);
    if (error) return std::nullopt;
    // Other libraries give slightly different pixels, and a cache must not change a result.
    const auto& [limit, target] = request.reduction;
    key.name = hash_bytes(fmt::format("{}|{}|{}x{}|{}x{}|{}|{}", to_text(full), request.channels, limit.width,
                                      limit.height, target.width, target.height, packed, libraries_),
                          kVersion);
    return key;
}

Path DiskCache::path_of(const Key& key) const {
    return folder_ / fmt::format("{:02x}", key.name >> 56) / fmt::format("{:016x}{}", key.name, kExtension);
}

std::optional<StoredImage> DiskCache::load(const Key& key, std::string& buffer) const {
    const Path path = path_of(key);
    std::error_code ignored;
    if (!fs::exists(path, ignored)) return std::nullopt;
    try {
        read_file_into(path, buffer);
    } catch (const Error&) {
        return std::nullopt;
    }
    Header header;
    if (buffer.size() < sizeof(header)) return std::nullopt;
    std::memcpy(&header, buffer.data(), sizeof(header));
    const std::string_view content = std::string_view(buffer).substr(sizeof(header));
    const uint64_t pixel_bytes =
        static_cast<uint64_t>(header.size.width) * header.size.height * header.channels;
    const bool is_picture =
        header.channels == static_cast<uint32_t>(key.channels) &&
        std::min({header.size.width, header.size.height, header.original.width, header.original.height}) > 0;
    if (!is_picture || header.magic != kMagic || header.version != kVersion || header.name != key.name ||
        header.source_bytes != key.source_bytes || header.source_time != key.source_time ||
        (header.packed == 0 && content.size() != pixel_bytes) ||
        header.checksum != checksum_of(header, content)) {
        return std::nullopt;
    }
    return StoredImage{header.size, header.original,    static_cast<int>(header.channels),
                       header.mean, header.packed != 0, content};
}

void DiskCache::store(const Key& key, const StoredImage& image) {
    if (!writable_) return;
    try {
        write(key, image);
    } catch (const Error& error) {
        if (writable_.exchange(false)) print_warning("{}. No more images go into -cache_dir.", error.what());
    }
}

void DiskCache::write(const Key& key, const StoredImage& image) {
    const Path path = path_of(key);
    std::error_code error;
    fs::create_directories(path.parent_path(), error);
    if (!shelf_prepared_[key.name >> 56].test_and_set()) remove_leftovers(path.parent_path());
    if (const uint64_t room = fs::space(folder_, error).available; !error && room < kSpareDiskBytes) {
        fail("{}: only {} are free on this disk", to_text(folder_), format_bytes(room));
    }

    Header header{.channels = static_cast<uint32_t>(image.channels),
                  .name = key.name,
                  .source_bytes = key.source_bytes,
                  .source_time = key.source_time,
                  .size = image.size,
                  .original = image.original,
                  .mean = image.mean,
                  .packed = static_cast<uint8_t>(image.packed)};
    header.checksum = checksum_of(header, image.bytes);
    AtomicFile file(path, false);  // The checksum catches what a power cut leaves.
    file.write(&header, sizeof(header));
    file.write(image.bytes);
    file.commit();
}

}  // namespace stoker
