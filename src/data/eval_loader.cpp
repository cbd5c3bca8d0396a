#include "stoker/data/eval_loader.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "stoker/base/buffer.h"
#include "stoker/base/console.h"
#include "stoker/math/pixel_bytes.h"

namespace stoker {
namespace {

InputFormat checked(const InputFormat& format) {
    if (format.channels != 1 && format.channels != 3) {
        fail("images load with 1 or 3 channels, but the cfg has channels={}", format.channels);
    }
    return format;
}

}  // namespace

class EvalLoader::State {
public:
    State(const Dataset& dataset, ImageCache& cache, const InputFormat& format, size_t batch_images,
          size_t threads, size_t begin, size_t end, const EvalDelivery& delivery)
        : dataset_(dataset),
          cache_(cache),
          format_(checked(format)),
          request_(cache.evaluation_request({format.width, format.height}, format.channels)),
          batch_images_(batch_images),
          end_(end),
          thread_count_(std::min(threads, end - std::min(begin, end))),
          held_batches_(delivery.held_batches),
          as_bytes_(delivery.as_bytes),
          finished_(held_batches_ + (threads + batch_images - 1) / batch_images),
          placements_(finished_.size() * batch_images),
          inputs_(delivery.allocate(placements_.size() * format.values() * (as_bytes_ ? 1 : sizeof(float)))),
          claimed_(begin),
          taken_(begin / batch_images),
          free_until_(begin + placements_.size()) {
        if (begin % batch_images != 0) throw std::logic_error("a pass that starts inside a batch");
    }

    ~State() {
        stop(nullptr);
        for (std::thread& thread : threads_) thread.join();
    }

    void start() {
        while (threads_.size() < thread_count_) threads_.emplace_back([this] { run_thread(); });
    }

    std::optional<EvalBatch> take() {
        std::unique_lock lock(mutex_);
        const size_t first = taken_ * batch_images_;
        if (first >= end_) return std::nullopt;
        free_until_ = std::max(free_until_, first + placements_.size() - (held_batches_ - 1) * batch_images_);
        changed_.notify_all();

        const size_t images = std::min(batch_images_, end_ - first);
        size_t& finished = finished_[taken_ % finished_.size()];
        changed_.wait(lock, [&] { return error_ || finished == images; });
        if (error_) std::rethrow_exception(error_);
        finished = 0;
        ++taken_;
        for (size_t unused = images; unused < batch_images_; ++unused) blank(first + unused);
        return EvalBatch{first,
                         static_cast<int>(images),
                         as_bytes_ ? nullptr : input_of<float>(first),
                         {&placements_[first % placements_.size()], images},
                         as_bytes_ ? input_of<uint8_t>(first) : nullptr};
    }

private:
    template <typename T>
    T* input_of(size_t index) const {
        return inputs_.data<T>() + index % placements_.size() * format_.values();
    }

    void blank(size_t index) {
        if (as_bytes_) {
            std::fill_n(input_of<uint8_t>(index), format_.values(), uint8_t{128});
        } else {
            std::fill_n(input_of<float>(index), format_.values(), 0.5F);
        }
    }

    void stop(const std::exception_ptr& error) {
        const std::lock_guard lock(mutex_);
        stopping_ = true;
        if (!error_) error_ = error;
        changed_.notify_all();
    }

    void run_thread() {
        try {
            FetchSpace space;
            std::vector<float> unrounded(as_bytes_ ? format_.values() : 0);
            while (const std::optional<size_t> index = claim()) prepare(*index, space, unrounded);
        } catch (...) {
            stop(std::current_exception());
        }
    }

    std::optional<size_t> claim() {
        std::unique_lock lock(mutex_);
        changed_.wait(lock, [&] { return stopping_ || claimed_ < free_until_; });
        if (stopping_ || claimed_ == end_) return std::nullopt;
        return claimed_++;
    }

    void prepare(size_t index, FetchSpace& space, std::span<float> unrounded) {
        std::optional<Placement>& placement = placements_[index % placements_.size()];
        if (const auto source = cache_.fetch(dataset_.image_file(index), request_, space)) {
            placement = write_network_input(source->pixels, source->original, format_,
                                            as_bytes_ ? unrounded.data() : input_of<float>(index));
            if (as_bytes_) round_to_bytes(unrounded, input_of<uint8_t>(index));
        } else {
            placement.reset();
            blank(index);
        }
        const std::lock_guard lock(mutex_);
        ++finished_[index / batch_images_ % finished_.size()];
        changed_.notify_all();
    }

    const Dataset& dataset_;
    ImageCache& cache_;
    const InputFormat format_;
    const ImageRequest request_;
    const size_t batch_images_, end_, thread_count_, held_batches_;
    const bool as_bytes_;
    std::vector<size_t> finished_;  ///< The images that are ready, for each batch of the ring.
    std::vector<std::optional<Placement>> placements_;
    Buffer inputs_;

    std::mutex mutex_;
    std::condition_variable changed_;
    size_t claimed_, taken_, free_until_;
    bool stopping_ = false;
    std::exception_ptr error_;
    std::vector<std::thread> threads_;
};

EvalLoader::EvalLoader(const Dataset& dataset, ImageCache& cache, const InputFormat& format, int batch_images,
                       int threads, size_t begin, size_t end, const EvalDelivery& delivery)
    : state_(std::make_unique<State>(dataset, cache, format, std::max(1, batch_images),
                                     threads > 0 ? threads : usable_cores(), begin,
                                     std::min(end, dataset.size()), delivery)) {
    state_->start();
}

EvalLoader::~EvalLoader() = default;

std::optional<EvalBatch> EvalLoader::next() {
    return state_->take();
}

DecodedImage load_for_network(const Path& file, const InputFormat& format) {
    const ImageRequest request =
        ImageCache({.budget_bytes = 0})
            .evaluation_request({format.width, format.height}, checked(format).channels);
    DecodedImage decoded =
        load_image(file, format.channels, format.tile_scale > 0 ? Reduction{} : request.reduction);
    if (!decoded.damage.empty())
        print_warning("{}: part of the image is lost ({}).", to_text(file), decoded.damage);
    return decoded;
}

Placement load_network_input(const Path& file, const InputFormat& format, float* input) {
    const DecodedImage decoded = load_for_network(file, format);
    return write_network_input(decoded.image.view(), decoded.original, format, input);
}

}  // namespace stoker
