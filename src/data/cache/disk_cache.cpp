#include "data/cache/disk_cache.h"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "stoker/base/bytes.h"
#include "stoker/base/console.h"
#include "stoker/base/error.h"
#include "stoker/base/file_system.h"
#include "stoker/base/path_finder.h"
#include "stoker/base/paths.h"
#include "stoker/base/text.h"
#include "stoker/image/probe.h"

namespace stoker {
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
    uint32_t libraries = 0;  ///< A hash of those that made the pixels; 0 under a former name.
    uint64_t checksum = 0;   ///< Of the header with this field at zero, and of the content.
};
static_assert(sizeof(Header) == 72 && std::has_unique_object_representations_v<Header>);

uint64_t checksum_of(Header header, std::string_view content) {
    header.checksum = 0;
    return hash_bytes(content, hash_bytes({reinterpret_cast<const char*>(&header), sizeof(header)}, 0));
}

/// The format counts from the start of 2174, as the file clock of GCC's library does.
int64_t stored_time(const FileInfo& source) {
    constexpr uint64_t kFrom1970 = 6'437'664'000'000'000'000;
    return static_cast<int64_t>(static_cast<uint64_t>(source.modified.time_since_epoch().count()) -
                                kFrom1970);
}

/// Windows sees a file's time only to 100 ns.
bool is_same_time(int64_t a, int64_t b) {
    return static_cast<uint64_t>(std::max(a, b)) - static_cast<uint64_t>(std::min(a, b)) < 100;
}

uint32_t short_hash(std::string_view text) {
    return static_cast<uint32_t>(hash_bytes(text)) | 1;
}

/// The way from a folder to a file, which is the same wherever the two are mounted or moved together.
std::string way_from(std::string_view folder, std::string_view file) {
    const std::vector<std::string_view> from = split(folder, '/'), to = split(file, '/');
    const auto [up, down] = std::ranges::mismatch(from, to);
    std::string way = std::to_string(from.end() - up);
    for (auto part = down; part != to.end(); ++part) way.append("/").append(*part);
    return way;
}

/// A killed run leaves half-written files. A young one may belong to a run that is still going.
void remove_leftovers(const Path& shelf) {
    const auto long_ago = std::chrono::system_clock::now() - std::chrono::hours(1);
    for (const Path& file : list_folder(shelf)) {
        const std::string name = to_text(file.filename());
        const bool ours = name.ends_with(".tmp") && name.find(kExtension) != std::string::npos;
        if (ours && file_info(file).modified < long_ago) remove_file(file);
    }
}

}  // namespace

DiskCache::DiskCache(Path folder) : folder_(std::move(folder)), libraries_(describe_image_libraries()) {
    if (const std::error_code error = make_folders(folder_))
        fail("-cache_dir {}: the folder cannot be created: {}", to_text(folder_), error.message());
    real_folder_ = to_text(real_path(folder_));
}

std::optional<DiskCache::Key> DiskCache::key_of(const Path& source, const ImageRequest& request,
                                                bool packed) const {
    const FileInfo info = file_info(source);
    if (info.kind != FileKind::file) return std::nullopt;
    std::string scaling = scaling_rule(source);  // Empty for a picture of 8 bits.
    if (request.scale < 1) scaling += fmt::format("|times {}", request.scale);
    const auto name_for = [&](std::string_view place, std::string_view libraries) {
        const auto& [limit, target] = request.reduction;
        return hash_bytes(fmt::format("{}|{}|{}x{}|{}x{}|{}|{}{}", place, request.channels, limit.width,
                                      limit.height, target.width, target.height, packed, libraries, scaling),
                          kVersion);
    };
    // Other libraries give slightly different pixels. That is nothing beside augmentation, but a cache must
    // not change a measurement.
    const std::string full = to_text(real_path(source));
    return Key{.name = name_for(way_from(real_folder_, full), request.exact ? libraries_ : ""),
               .former_name = name_for(full, libraries_),
               .source_bytes = info.bytes,
               .source_time = stored_time(info),
               .channels = request.channels};
}

Path DiskCache::path_of(uint64_t name) const {
    return folder_ / fmt::format("{:02x}", name >> 56) / fmt::format("{:016x}{}", name, kExtension);
}

void DiskCache::note_libraries(uint32_t of_entry) const {
    if (of_entry == 0 || of_entry == short_hash(libraries_) || noted_libraries_.test_and_set()) return;
    print_note(
        "{} has images that other libraries decoded, so the weights may differ slightly from those of a run "
        "without it.",
        to_text(folder_));
}

std::optional<StoredImage> DiskCache::load(const Key& key, std::string& buffer) const {
    const uint64_t name = path_exists(path_of(key.name)) ? key.name : key.former_name;
    if (name != key.name && !path_exists(path_of(name))) return std::nullopt;
    try {
        read_file(path_of(name), buffer);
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
    if (!is_picture || header.magic != kMagic || header.version != kVersion || header.name != name ||
        header.source_bytes != key.source_bytes || !is_same_time(header.source_time, key.source_time) ||
        (header.packed == 0 && content.size() != pixel_bytes) ||
        header.checksum != checksum_of(header, content)) {
        return std::nullopt;
    }
    note_libraries(header.libraries);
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
    const Path path = path_of(key.name);
    std::ignore = make_folders(path.parent_path());
    if (!shelf_prepared_[key.name >> 56].test_and_set()) remove_leftovers(path.parent_path());
    if (const uint64_t room = free_space(folder_).value_or(UINT64_MAX); room < kSpareDiskBytes) {
        fail("{}: only {} are free on this disk", to_text(folder_), format_bytes(room));
    }

    Header header{.channels = static_cast<uint32_t>(image.channels),
                  .name = key.name,
                  .source_bytes = key.source_bytes,
                  .source_time = key.source_time,
                  .size = image.size,
                  .original = image.original,
                  .mean = image.mean,
                  .packed = static_cast<uint8_t>(image.packed),
                  .libraries = short_hash(libraries_)};
    header.checksum = checksum_of(header, image.bytes);
    AtomicFile file(path, false);  // The checksum catches what a power cut leaves.
    file.write(&header, sizeof(header));
    file.write(image.bytes);
    file.commit();
}

}  // namespace stoker
