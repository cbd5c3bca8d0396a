#include "data/cache/memory_cache.h"

#include <algorithm>

#include "stoker/base/buffer.h"

namespace stoker {
namespace {

/// What an entry really takes: the table's node, and whole pages for a large block.
uint64_t cost_of(size_t bytes) {
    constexpr size_t kBookkeeping = 160, kPage = 4096, kLargeBlock = 131072;
    return bytes < kLargeBlock ? bytes + kBookkeeping : round_up(bytes + kBookkeeping, kPage) + kBookkeeping;
}

}  // namespace

MemoryCache::MemoryCache(uint64_t budget, uint64_t first_allowance)
    : allowance_(std::min(budget, first_allowance)), stats_{.budget_bytes = budget} {}

MemoryCache::Entries& MemoryCache::entries_for(const ImageRequest& request) {
    for (auto& [form, entries] : forms_) {
        if (form == request) return entries;
    }
    return forms_.emplace_back(request, Entries()).second;
}

std::optional<StoredImage> MemoryCache::find(std::string_view file, const ImageRequest& request) {
    const std::lock_guard lock(mutex_);
    const Entries& entries = entries_for(request);
    const auto found = entries.find(file);
    if (found == entries.end()) {
        ++stats_.misses;
        return std::nullopt;
    }
    ++stats_.hits;
    return found->second.image;
}

/// An image that is too small to be reduced is the same in several forms, which then have it once.
bool MemoryCache::share_unreduced(std::string_view file, const ImageRequest& request,
                                  const StoredImage& image) {
    if (image.size != image.original || stats_.used_bytes + aside_ + cost_of(0) > allowance_) return false;
    for (const auto& [form, entries] : forms_) {
        const auto found = entries.find(file);
        if (form.channels != request.channels || form.exact != request.exact || found == entries.end() ||
            found->second.image.size != image.size)
            continue;
        entries_for(request).try_emplace(found->first, Entry{nullptr, found->second.image});
        stats_.used_bytes += cost_of(0);
        return true;
    }
    return false;
}

void MemoryCache::offer(std::string_view file, const ImageRequest& request, const StoredImage& image) {
    const size_t bytes = image.bytes.size();
    const uint64_t cost = cost_of(bytes + file.size());
    std::unique_lock lock(mutex_);
    Entries& entries = entries_for(request);
    if (entries.contains(file) || share_unreduced(file, request, image)) return;
    if (stats_.used_bytes + aside_ + cost > allowance_) {
        if (allowance_ == stats_.budget_bytes) ++stats_.refused;
        return;
    }
    stats_.used_bytes += cost;
    lock.unlock();

    Entry entry{std::make_unique_for_overwrite<char[]>(bytes + file.size()), image};
    char* memory = entry.memory.get();
    image.bytes.copy(memory, bytes);
    file.copy(memory + bytes, file.size());
    entry.image.bytes = {memory, bytes};

    lock.lock();
    if (entries.try_emplace({memory + bytes, file.size()}, std::move(entry)).second) {
        ++stats_.images;
    } else {
        stats_.used_bytes -= cost;  // Another thread was quicker.
    }
}

bool MemoryCache::would_refuse(std::string_view file, const ImageRequest& request) {
    const std::lock_guard lock(mutex_);
    return stats_.refused > 0 && !entries_for(request).contains(file);
}

void MemoryCache::set_aside(uint64_t bytes) {
    const std::lock_guard lock(mutex_);
    aside_ = std::max(aside_, bytes);
}

void MemoryCache::allow_growth() {
    const std::lock_guard lock(mutex_);
    allowance_ = stats_.budget_bytes;
}

CacheStats MemoryCache::stats() const {
    const std::lock_guard lock(mutex_);
    CacheStats stats = stats_;
    stats.held_back = allowance_ < stats_.budget_bytes;
    return stats;
}

}  // namespace stoker
