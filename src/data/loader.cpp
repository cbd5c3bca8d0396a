#include "stoker/data/loader.h"

#include <condition_variable>
#include <mutex>
#include <thread>

#include "data/batch_ring.h"
#include "data/sample_maker.h"
#include "data/thread_count.h"
#include "stoker/base/stopwatch.h"

namespace stoker {
namespace {

const LoaderOptions& checked(const LoaderOptions& options) {
    if (options.channels != 1 && options.channels != 3) {
        fail("images load with 1 or 3 channels, but the cfg has channels={}", options.channels);
    }
    if (options.width < 1 || options.height < 1 || options.batch_images < 1 || options.held_batches < 1 ||
        options.augment.max_boxes < 1 || options.augment.resize_step < 1 || options.first_iteration < 0 ||
        options.shard_index < 0 || options.shard_index >= options.shard_count) {
        throw std::invalid_argument(
            "a loader's sizes must be positive, and its shard one of those there are");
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
          ring_(options),
          slots_(BatchRing::slots_for(options)),
          thread_count_(options),
          filling_(options.first_iteration),
          taking_(options.first_iteration) {
        if (dataset.empty()) fail("there are no images to train on");
        for (size_t i = 0; i < slots_.size(); ++i) {
            const int64_t iteration = filling_ + static_cast<int64_t>(i);
            slot(iteration) = {iteration, options.batch_images};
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

    Batch take() {
        const Stopwatch watch;
        std::unique_lock lock(mutex_);
        if (held_ >= options_.held_batches) throw std::logic_error("more batches are held than were planned");
        grow_cache_if_needed();
        batch_ready_.wait(lock, [&] { return error_ || is_ready(taking_); });
        if (!is_ready(taking_)) std::rethrow_exception(error_);
        ++held_;
        Batch batch = ring_.batch(taking_++);
        batch.waited_seconds = watch.seconds();
        totals_.waited_seconds += batch.waited_seconds;
        ++totals_.batches;
        return batch;
    }

    void hand_back(int64_t iteration) {
        {
            const std::lock_guard lock(mutex_);
            slot(iteration) = {iteration + static_cast<int64_t>(slots_.size()), options_.batch_images};
            --held_;
        }
        work_ready_.notify_all();
    }

    LoaderStats stats() const {
        const std::lock_guard lock(mutex_);
        LoaderStats stats = totals_;
        stats.automatic_threads = options_.threads <= 0;
        stats.ring_bytes = ring_.bytes();
        stats.dataset_images = dataset_.size();
        stats.cache = cache_.stats();
        return stats;
    }

private:
    struct Slot {
        int64_t iteration = 0;  ///< The one that it holds, or is free for.
        int missing = 0;
    };

    Slot& slot(int64_t iteration) { return slots_[ring_.slot_of(iteration)]; }
    bool is_ready(int64_t iteration) {
        return slot(iteration).iteration == iteration && slot(iteration).missing == 0;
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
        const int before = std::exchange(totals_.threads, thread_count_.wanted());
        while (!stopping_ && std::ssize(threads_) < totals_.threads) {
            threads_.emplace_back([this, number = static_cast<int>(threads_.size())] { run_thread(number); });
        }
        if (totals_.threads > before) work_ready_.notify_all();
    }

    void run_thread(int number) {
        try {
            SampleMaker maker(dataset_, cache_, options_);
            while (make_one_sample(number, maker)) {
            }
        } catch (...) {
            stop(std::current_exception());
        }
    }

    bool make_one_sample(int number, SampleMaker& maker) {
        std::unique_lock lock(mutex_);
        work_ready_.wait(lock, [&] {
            return stopping_ || (number < totals_.threads && slot(filling_).iteration == filling_);
        });
        if (stopping_) return false;
        const int64_t iteration = filling_;
        const int index = filling_index_;
        filling_index_ = (index + 1) % options_.batch_images;
        if (filling_index_ == 0) ++filling_;
        lock.unlock();

        const uint64_t batch = static_cast<uint64_t>(iteration) * options_.shard_count + options_.shard_index;
        const BatchRing::Sample sample = ring_.sample(iteration, index);
        sample.truth_count = maker.make(batch * options_.batch_images + index, sample.pixels, sample.truths);

        lock.lock();
        const StageSeconds seconds = maker.take_seconds();
        totals_.seconds += seconds;
        ++totals_.samples;
        thread_count_.observe(seconds);
        if (--slot(iteration).missing == 0) batch_ready_.notify_all();
        adjust_threads();
        return true;
    }

    /// Compares the cost of a batch's misses with the time that all cores have in an iteration.
    void grow_cache_if_needed() {
        constexpr double kNoticeable = 0.08;
        if (totals_.batches == 0) return;
        if (totals_.batches == 1) {
            since_first_batch_ = {};
            cores_ = usable_cores();
            return;
        }
        const double misses =
            (totals_.seconds.read + totals_.seconds.decode) / static_cast<double>(totals_.samples);
        const double iteration = since_first_batch_.seconds() / static_cast<double>(totals_.batches - 1);
        if (misses * options_.batch_images > kNoticeable * iteration * cores_) cache_.allow_growth();
    }

    const Dataset& dataset_;
    ImageCache& cache_;
    const LoaderOptions options_;
    const BatchRing ring_;

    mutable std::mutex mutex_;
    std::condition_variable work_ready_, batch_ready_;
    std::vector<Slot> slots_;
    ThreadCount thread_count_;
    int64_t filling_, taking_;
    int filling_index_ = 0, held_ = 0, cores_ = 1;
    bool stopping_ = false;
    std::exception_ptr error_;
    LoaderStats totals_;
    Stopwatch since_first_batch_;
    std::vector<std::thread> threads_;
};

Loader::Loader(const Dataset& dataset, ImageCache& cache, const LoaderOptions& options)
    : state_(std::make_unique<State>(dataset, cache, options)) {
    state_->start();
}

Loader::~Loader() = default;

BatchLease Loader::next() {
    return {this, state_->take()};
}

LoaderStats Loader::stats() const {
    return state_->stats();
}

size_t Loader::ring_bytes(const LoaderOptions& options) {
    return BatchRing::bytes_for(checked(options));
}

void BatchLease::HandBack::operator()(Loader* loader) const {
    loader->state_->hand_back(iteration);
}

}  // namespace stoker
