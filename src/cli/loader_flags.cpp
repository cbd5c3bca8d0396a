#include "cli/loader_flags.h"

#include "stoker/base/text.h"

namespace stoker {
namespace {

/// Nothing if the text is `word`.
std::optional<double> number_or_word(const char* flag, const std::string& text, const char* word,
                                     Range<double> range) {
    if (lower_case(text) == word) return std::nullopt;
    const std::optional<double> value = parse_number(text);
    if (value && *value >= range.low && *value <= range.high) return value;
    throw UsageError(fmt::format("-{} takes {} or a number from {} to {}, not '{}'", flag, word, range.low,
                                 range.high, text));
}

/// Nothing for auto.
std::optional<uint64_t> bytes_in(const char* flag, const std::string& text) {
    const std::optional<double> megabytes = number_or_word(flag, text, "auto", {0, 1e9});
    return megabytes ? std::optional(static_cast<uint64_t>(*megabytes * 1e6)) : std::nullopt;
}

}  // namespace

LoaderFlags::LoaderFlags(Command& command) : decode_scale_(fmt::format("{}", CacheOptions().decode_scale)) {
    command.option("loader_threads", threads_, "N|auto", "Threads that read, decode and augment images");
    command.option("cache_mb", cache_mb_, "N|auto", "Megabytes of memory for decoded images; 0 is off");
    command.flag("cache_compress", cache_.compress,
                 "Cache images as high-quality JPEG: many more fit, slightly changed");
    command.option("cache_dir", cache_.folder,
                   "Also keep reduced images in this folder, so that later runs start warm");
    command.option("decode_scale", decode_scale_, "X|full",
                   "Keep this many times the network's size of each large photo");
}

int LoaderFlags::threads() const {
    return static_cast<int>(number_or_word("loader_threads", threads_, "auto", {1, 1024}).value_or(0));
}

CacheOptions LoaderFlags::cache() const {
    CacheOptions options = cache_;
    options.budget_bytes = bytes_in("cache_mb", cache_mb_);
    options.decode_scale =
        static_cast<float>(number_or_word("decode_scale", decode_scale_, "full", {0.25, 64}).value_or(0));
    return options;
}

LoaderDeviceFlags::LoaderDeviceFlags(Command& command) {
    command.choice("loader_device", device_, {"auto", "cpu", "cuda"},
                   "Where samples are augmented; auto moves to the GPU if training waits for data");
    command.option("gpu_cache_mb", cache_mb_, "N|auto",
                   "The most megabytes of each GPU's memory for decoded images");
}

LoaderDevice LoaderDeviceFlags::device() const {
    return device_ == "cpu"    ? LoaderDevice::cpu
           : device_ == "cuda" ? LoaderDevice::cuda
                               : LoaderDevice::automatic;
}

std::optional<uint64_t> LoaderDeviceFlags::cache_bytes() const {
    return bytes_in("gpu_cache_mb", cache_mb_);
}

void add_skip_unlabelled(Command& command, bool& value) {
    command.flag("skip_unlabelled", value,
                 "Leave out the images that have no labels; else they are background");
}

}  // namespace stoker
