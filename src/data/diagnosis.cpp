#include "stoker/data/diagnosis.h"

#include <algorithm>

#include "stoker/base/text.h"

namespace stoker {
namespace {

constexpr double kTolerableWait = 0.1;

/// What the whole set would take, going by the images that are in the cache; 0 if there are none.
uint64_t bytes_needed(const LoaderStats& stats) {
    return stats.cache.images > 0 ? stats.cache.used_bytes / stats.cache.images * stats.dataset_images : 0;
}

bool cache_is_too_small(const LoaderStats& before, const LoaderStats& after) {
    return after.cache.refused > before.cache.refused || bytes_needed(after) > after.cache.budget_bytes;
}

std::string more_threads(const LoaderStats& stats) {
    const int cores = usable_cores();
    if (!stats.automatic_threads && stats.threads < cores) {
        return fmt::format("The loader has {} of {} cores: use -loader_threads auto.", stats.threads, cores);
    }
    return "More cores would help; `darknet detector bench` says how many.";
}

std::string more_cache(const LoaderStats& stats) {
    const CacheStats& cache = stats.cache;
    if (cache.budget_bytes == 0) return "The cache is off: use -cache_mb auto, or give -cache_mb a size.";
    const uint64_t needed = bytes_needed(stats);
    return fmt::format("The cache has {}{}: raise -cache_mb{}{}.", format_bytes(cache.budget_bytes),
                       needed > 0 ? ", and the set needs about " + format_bytes(needed) : "",
                       cache.compressed ? "" : ", or add -cache_compress to fit several times as many images",
                       cache.has_folder ? "" : ", or add -cache_dir on a fast disk");
}

std::string faster_reads(const LoaderStats& before, const LoaderStats& after) {
    std::string advice = after.cache.has_folder ? "Move -cache_dir or the images to a faster disk."
                                                : "Add -cache_dir on a fast local disk.";
    if (!after.automatic_threads) advice += " With -loader_threads auto, more reads overlap.";
    if (cache_is_too_small(before, after)) advice += fmt::format(" {}", more_cache(after));
    return advice;
}

std::string first_pass(const LoaderStats& stats) {
    return fmt::format("This ends after the first pass, when all images are in the cache. {}",
                       stats.cache.has_folder ? "Later runs start warm from -cache_dir."
                                              : "With -cache_dir, later runs start warm.");
}

}  // namespace

const char* name_of(Bottleneck bottleneck) {
    switch (bottleneck) {
        case Bottleneck::disk: return "disk";
        case Bottleneck::decoding: return "decoding";
        case Bottleneck::small_cache: return "cache";
        default: return "augmentation";
    }
}

Verdict judge_loader(const LoaderStats& before, const LoaderStats& after) {
    const StageSeconds spent = after.seconds - before.seconds;
    const double most = std::max({spent.read, spent.decode, spent.unpack, spent.augment});
    const auto verdict = [&](Bottleneck cause, const char* what, const std::string& cure) {
        const double share = spent.total() > 0 ? 100 * most / spent.total() : 0;
        return Verdict{cause, fmt::format("{} ({:.0f}% of the loader's time). {}", what, share, cure)};
    };
    if (most == spent.augment) {
        return verdict(Bottleneck::augmentation, "The cause is augmentation", more_threads(after));
    }
    if (most == spent.read) {
        return verdict(Bottleneck::disk, "The cause is the disk", faster_reads(before, after));
    }
    if (most == spent.unpack) {
        return verdict(Bottleneck::decoding, "The cause is decoding the compressed cache",
                       "Drop -cache_compress if the set fits without it. " + more_threads(after));
    }
    if (cache_is_too_small(before, after)) {
        return verdict(Bottleneck::small_cache,
                       "The cause is a small cache, which makes it decode images again", more_cache(after));
    }
    return verdict(Bottleneck::decoding, "The cause is decoding", first_pass(after));
}

std::optional<Verdict> Diagnosis::observe(const LoaderStats& stats, double iteration_seconds) {
    if (spoken_) return std::nullopt;
    // The first iteration always waits, and a loader that has moved to a device is judged afresh.
    if (!start_ || start_->feeds_device != stats.feeds_device) {
        start_ = stats;
        seconds_ = 0;
        return std::nullopt;
    }
    seconds_ += iteration_seconds;
    if (seconds_ < stretch_seconds_) return std::nullopt;

    const LoaderStats before = std::exchange(*start_, stats);
    const double share = (stats.waited_seconds - before.waited_seconds) / std::exchange(seconds_, 0);
    if (!(share > kTolerableWait)) return std::nullopt;
    spoken_ = true;
    Verdict verdict = judge_loader(before, stats);
    verdict.advice =
        fmt::format("Training waits for data {:.0f}% of the time. {}", 100 * share, verdict.advice);
    return verdict;
}

}  // namespace stoker
