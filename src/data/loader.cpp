#include "stoker/data/loader.h"

#include <condition_variable>
#include <limits>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

#include "data/batch_ring.h"
#include "data/sample_maker.h"
#include "data/thread_count.h"
#include "stoker/base/stopwatch.h"

namespace stoker {
namespace {

LoaderOptions checked(const LoaderOptions& options) {
    if (options.channels != 1 && options.channels != 3) {
        fail("images load with 1 or 3 channels, but the cfg has channels={}", options.channels);
    }
    if (options.width < 1 || options.height < 1 || options.batch_images < 1 || options.held_batches < 1 ||
        options.augment.max_boxes < 1 || options.augment.resize_step < 1 || options.first_iteration < 0 ||
        options.shard_index < 0 || options.local_shards < 1 ||
        options.shard_index + options.local_shards > options.shard_count) {
        throw std::invalid_argument(
            "a loader's sizes must be positive, and its shards among those there are");
    }
    return options;
}

}  // namespace

class Loader::State {
public:
    State(const Dataset& dataset, ImageCache& cache, const LoaderOptions& options)
        : dataset_(dataset),
          cache_(cache),
          options_(checked(options)),
          order_(dataset, options),
          ring_(options),
          depth_(static_cast<int64_t>(BatchRing::slots_for(options))),
          slots_(options.local_shards * depth_),
          shards_(options.local_shards),
          thread_count_(options),
          feed_(options.feed) {
        if (dataset.empty()) fail("there are no images to train on");
        for (int shard = 0; shard < options.local_shards; ++shard) {
            for (int64_t step = 0; step < depth_; ++step) slot(shard, step) = {step, options.batch_images};
        }
    }

    ~State() {
        stop(nullptr);
        for (std::thread& thread : threads_) thread.join();
    }

    void start() {
        const std::lock_guard lock(mutex_);
        adjust_threads();
    }

    /// Returns the batch and its step.
    std::pair<Batch, int64_t> take(int index) {
        const Stopwatch watch;
        std::unique_lock lock(mutex_);
        Shard& shard = shards_.at(index);
        if (shard.held >= options_.held_batches)
            throw std::logic_error("more batches are held than were planned");
        if (index == 0) grow_cache_if_needed();
        batch_ready_.wait(lock, [&] { return error_ || is_ready(index, shard.taking); });
        if (!is_ready(index, shard.taking)) std::rethrow_exception(error_);
        ++shard.held;
        Batch batch = ring_.batch(index, shard.taking);
        batch.planned = slot(index, shard.taking).planned;
        batch.waited_seconds = watch.seconds();
        totals_.waited_seconds += batch.waited_seconds / options_.local_shards;
        ++totals_.batches;
        return {batch, shard.taking++};
    }

    void hand_back(int shard, int64_t step) {
        {
            const std::lock_guard lock(mutex_);
            slot(shard, step) = {step + depth_, options_.batch_images};
            --shards_[shard].held;
        }
        work_ready_.notify_all();
    }

    void set_feed(DeviceFeed* feed) {
        const std::lock_guard lock(mutex_);
        feed_ = feed;
    }

    LoaderStats stats() const {
        const std::lock_guard lock(mutex_);
        LoaderStats stats = totals_;
        stats.automatic_threads = options_.threads <= 0;
        stats.feeds_device = feed_ != nullptr;
        stats.ring_bytes = ring_.bytes();
        stats.dataset_images = dataset_.size();
        stats.cache = cache_.stats();
        return stats;
    }

private:
    struct Slot {
        int64_t step = 0;  ///< The one that it holds, or is free for.
        int missing = 0;
        PlannedBatch* planned = nullptr;
    };

    struct Shard {
        int64_t filling = 0, taking = 0;
        int filling_index = 0, held = 0;
    };

    Slot& slot(int shard, int64_t step) { return slots_[ring_.slot_of(shard, step)]; }
    bool is_ready(int shard, int64_t step) {
        return slot(shard, step).step == step && slot(shard, step).missing == 0;
    }

    /// Of the shards that have room, the one that is furthest behind; -1 if none has.
    int neediest_shard() {
        int neediest = -1;
        for (int i = 0; i < options_.local_shards; ++i) {
            const int64_t step = shards_[i].filling;
            if (slot(i, step).step == step && (neediest < 0 || step < shards_[neediest].filling))
                neediest = i;
        }
        return neediest;
    }

    void stop(const std::exception_ptr& error) {
        {
            const std::lock_guard lock(mutex_);
            stopping_ = true;
            if (!error_) error_ = error;
        }
        work_ready_.notify_all();
        batch_ready_.notify_all();
    }

    /// Threads beyond the count sleep until they are wanted again.
    void adjust_threads() {
        const int before = std::exchange(totals_.threads, std::min(thread_count_.wanted(), most_threads_));
        try {
            while (!stopping_ && std::ssize(threads_) < totals_.threads)
                threads_.emplace_back(
                    [this, number = static_cast<int>(threads_.size())] { run_thread(number); });
        } catch (const std::system_error&) {
            if (threads_.empty()) throw;
            totals_.threads = most_threads_ = static_cast<int>(threads_.size());
        }
        if (totals_.threads > before) work_ready_.notify_all();
    }

    void run_thread(int number) {
        try {
            SampleMaker maker(dataset_, order_, cache_, options_);
            while (make_one_sample(number, maker)) {
            }
        } catch (...) {
            stop(std::current_exception());
        }
    }

    bool make_one_sample(int number, SampleMaker& maker) {
        std::unique_lock lock(mutex_);
        work_ready_.wait(lock,
                         [&] { return stopping_ || (number < totals_.threads && neediest_shard() >= 0); });
        if (stopping_) return false;
        const int shard = neediest_shard();
        const int64_t step = shards_[shard].filling;
        const int index = shards_[shard].filling_index;
        shards_[shard].filling_index = (index + 1) % options_.batch_images;
        if (index + 1 == options_.batch_images) ++shards_[shard].filling;
        if (index == 0 && feed_ != nullptr) {
            slot(shard, step).planned = &feed_->batch(ring_.slot_of(shard, step));
            slot(shard, step).planned->clear();
        }
        const FeedPlace place{feed_, slot(shard, step).planned, shard, index};
        lock.unlock();

        const uint64_t batch = ring_.iteration_of(step) + options_.shard_index + shard;
        const BatchRing::Sample sample = ring_.sample(shard, step, index);
        sample.truth_count =
            maker.make(batch * options_.batch_images + index, sample.pixels, sample.truths, place);

        lock.lock();
        totals_.seconds += maker.seconds();
        ++totals_.samples;
        thread_count_.observe(maker.seconds());
        if (--slot(shard, step).missing == 0) batch_ready_.notify_all();
        adjust_threads();
        return true;
    }

    /// Compares the cost of a batch's misses with the time that all cores have in an iteration.
    void grow_cache_if_needed() {
        constexpr double kNoticeable = 0.08;
        const int64_t steps = shards_[0].taking;
        if (steps == 0) return;
        if (steps == 1) {
            since_first_batch_ = {};
            cores_ = usable_cores();
            return;
        }
        const double misses =
            (totals_.seconds.read + totals_.seconds.decode) / static_cast<double>(totals_.samples);
        const double iteration =
            since_first_batch_.seconds() / static_cast<double>((steps - 1) * options_.local_shards);
        if (misses * options_.batch_images > kNoticeable * iteration * cores_) cache_.allow_growth();
    }

    const Dataset& dataset_;
    ImageCache& cache_;
    const LoaderOptions options_;
    const SampleOrder order_;
    const BatchRing ring_;
    const int64_t depth_;

    mutable std::mutex mutex_;
    std::condition_variable work_ready_, batch_ready_;
    std::vector<Slot> slots_;
    std::vector<Shard> shards_;
    ThreadCount thread_count_;
    DeviceFeed* feed_;
    int cores_ = 1;
    bool stopping_ = false;
    std::exception_ptr error_;
    LoaderStats totals_;
    Stopwatch since_first_batch_;
    int most_threads_ = std::numeric_limits<int>::max();  ///< Until the system refuses one.
    std::vector<std::thread> threads_;
};

Loader::Loader(const Dataset& dataset, ImageCache& cache, const LoaderOptions& options)
    : state_(std::make_unique<State>(dataset, cache, options)) {
    state_->start();
}

Loader::~Loader() = default;

BatchLease Loader::next(int shard) {
    const auto [batch, step] = state_->take(shard);
    return {this, {shard, step}, batch};
}

void Loader::set_feed(DeviceFeed* feed) {
    state_->set_feed(feed);
}

LoaderStats Loader::stats() const {
    return state_->stats();
}

size_t Loader::ring_bytes(const LoaderOptions& options) {
    return BatchRing::bytes_for(checked(options));
}

void BatchLease::HandBack::operator()(Loader* loader) const {
    loader->state_->hand_back(shard, step);
}

}  // namespace stoker
