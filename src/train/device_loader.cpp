#include "stoker/train/device_loader.h"

#include <algorithm>
#include <utility>

#include "stoker/base/error.h"
#include "stoker/base/text.h"
#include "train/batch_painter.h"
#include "train/loader_contests.h"

namespace stoker {
namespace {

size_t less(size_t bytes, size_t taken) {
    return bytes - std::min(bytes, taken);
}

double threads_for_each(const LoaderOptions& options) {
    const int cores = options.cores > 0 ? options.cores : usable_cores();
    return static_cast<double>(options.threads > 0 ? std::min(options.threads, cores) : cores) /
           options.local_shards;
}

}  // namespace

std::string DeviceLoaderStats::text() const {
    std::string text = resident.text();
    if (decoder) {
        text += fmt::format(", {} files decoded by nvJPEG{}", decoded,
                            decoder == JpegEngine::hardware ? " in hardware" : "");
    }
    if (refused > 0) text += fmt::format(" and {} refused", refused);
    if (host_samples > 0)
        text += fmt::format(", {} of {} samples painted by the host", host_samples, samples);
    return text;
}

std::optional<double> WaitWatch::observe(double seconds, double waited_seconds) {
    if (!std::exchange(started_, true)) return std::nullopt;  // The first round always waits.
    seconds_ += seconds;
    waited_seconds_ += waited_seconds;
    if (seconds_ < kStretchSeconds) return std::nullopt;
    const double share = std::exchange(waited_seconds_, 0) / std::exchange(seconds_, 0);
    return share > kTolerableShare ? std::optional(share) : std::nullopt;
}

DeviceLoader::DeviceLoader(std::span<Backend* const> backends, const Dataset& dataset, ImageCache& cache,
                           LoaderOptions options, size_t reserved_bytes, std::optional<uint64_t> cache_bytes)
    : backends_(backends),
      dataset_(dataset),
      cache_(cache),
      options_(std::move(options)),
      cache_bytes_(cache_bytes),
      threads_(threads_for_each(options_)),
      painters_(backends.size()) {
    for (const Backend* backend : backends)
        spare_bytes_.push_back(less(backend->free_memory(), reserved_bytes));
}

DeviceLoader::~DeviceLoader() = default;

std::string DeviceLoader::why_not(std::span<Backend* const> backends, LoaderDevice wish) {
    if (wish == LoaderDevice::cpu) return "-loader_device is cpu";
    if (backends[0]->painter() == nullptr) return "training is not on a GPU";
    return wish == LoaderDevice::automatic && backends[0]->fast_paths() == nullptr ? "-fast_paths is off"
                                                                                   : "";
}

// The rest is for graphs, the libraries, and what the network's figure has missed.
uint64_t DeviceLoader::automatic_budget(const Backend& backend, const LoaderOptions& options,
                                        size_t spare_bytes) {
    const size_t images = less(spare_bytes, BatchPainter::bytes_needed(backend, options)) / 10 * 9;
    return images - std::min(images / 2, BatchPainter::bytes_for_overflow(options));
}

std::string DeviceLoader::prove(int shard, bool forced) {
    Backend& backend = *backends_[shard];
    size_t& spare = spare_bytes_[shard];
    spare = std::min(spare, backend.free_memory());
    if (const size_t needed = BatchPainter::bytes_needed(backend, options_); needed > spare) {
        return fmt::format("it needs {} of the GPU's memory, and the network leaves {}. Raise subdivisions",
                           format_bytes(needed), format_bytes(spare));
    }
    const std::string name = paint_contest_name(options_, threads_);
    const auto contest = [&] { return hold_paint_contest(backend, dataset_, options_, threads_); };
    FastPaths* paths = backend.fast_paths();
    if (!forced)
        return paths->takes(name, contest)
                   ? ""
                   : "its painter did not beat the host's (-verbose gives the reason)";
    const Contest outcome = contest();
    if (paths != nullptr) paths->takes(name, [&] { return Contest(outcome); });  // for -verbose
    return outcome.fault;
}

std::string DeviceLoader::start(bool forced, const Each& each) {
    std::vector<std::string> faults(backends_.size());
    // An Error that left a device's thread would end the run, which can go on with the host's loader.
    const auto first_fault = [&](const std::function<void(int)>& work) {
        each([&](int shard) {
            try {
                work(shard);
            } catch (const Error& error) {
                faults[shard] = error.what();
            }
        });
        const auto found = std::ranges::find_if_not(faults, [](const auto& fault) { return fault.empty(); });
        return found == faults.end() ? std::string() : *found;
    };
    std::string fault = first_fault([&](int shard) { faults[shard] = prove(shard, forced); });
    if (!fault.empty()) return fault;

    std::vector<uint64_t> budgets(backends_.size());
    for (size_t shard = 0; shard < backends_.size(); ++shard) {
        budgets[shard] = std::min(cache_bytes_.value_or(UINT64_MAX),
                                  automatic_budget(*backends_[shard], options_, spare_bytes_[shard]));
    }
    fault = first_fault([&](int shard) {
        if (shard == 0)
            feed_ = std::make_unique<DeviceFeed>(options_, budgets, backends_[0]->fast_paths() != nullptr);
    });
    if (!fault.empty()) return fault;

    // Validation and averaging may yet take some of the spare memory. Half of the budget's margin stays free
    // all the same, for the sizes that training has not met.
    constexpr size_t kKeptShare = 20;
    fault = first_fault([&](int shard) {
        painters_[shard] = std::make_unique<BatchPainter>(*backends_[shard], *feed_, shard, cache_, options_,
                                                          threads_, spare_bytes_[shard] / kKeptShare);
    });
    if (!fault.empty()) {
        for (auto& painter : painters_) painter.reset();
        feed_.reset();
    }
    return fault;
}

PaintedBatch DeviceLoader::paint(int shard, const Batch& batch) {
    return batch.planned != nullptr ? painters_[shard]->paint(batch) : PaintedBatch{};
}

void DeviceLoader::download(int shard, const Batch& batch, const PaintedBatch& painted) {
    if (painted.pixels != nullptr) painters_[shard]->download(batch, painted);
}

DeviceLoaderStats DeviceLoader::stats() const {
    DeviceLoaderStats all;
    for (size_t shard = 0; feed_ && shard < painters_.size(); ++shard) {
        const CacheStats resident = feed_->resident(static_cast<int>(shard)).stats();
        for (const auto count : {&CacheStats::budget_bytes, &CacheStats::used_bytes, &CacheStats::images,
                                 &CacheStats::hits, &CacheStats::misses, &CacheStats::refused})
            all.resident.*count += resident.*count;
        const DeviceLoaderStats& one = painters_[shard]->stats();
        for (const auto count : {&DeviceLoaderStats::samples, &DeviceLoaderStats::host_samples,
                                 &DeviceLoaderStats::decoded, &DeviceLoaderStats::refused})
            all.*count += one.*count;
        if (one.decoder) all.decoder = one.decoder;
        if (!one.why_no_decoder.empty()) all.why_no_decoder = one.why_no_decoder;
    }
    return all;
}

}  // namespace stoker
