#include "train/batch_painter.h"

#include <algorithm>
#include <utility>

#include "stoker/base/error.h"
#include "stoker/base/stopwatch.h"
#include "stoker/image/draw.h"
#include "train/loader_contests.h"

namespace stoker {
namespace {

// In batches of pixels. A cached image has about 2.25 times a sample's, and a sample shows about one image in
// all. But a mosaic has to decode all of its four. What finds no room is left to the host.
constexpr size_t kStagedBatches = 3, kDecodedBatches = 10, kScratchBatches = 16;
constexpr size_t kMostScratchBytes = size_t{512} << 20;

size_t scratch_bytes(size_t batch_bytes) {
    return std::min(kScratchBatches * batch_bytes, kMostScratchBytes);
}

/// For the files of one batch. Several batches are read ahead, and the RAM cache leaves 30% of the memory.
size_t file_bytes_for(const LoaderOptions& options) {
    constexpr uint64_t kMost = uint64_t{1} << 30, kShares = 32;
    return std::min(kMost, available_memory() / kShares / options.local_shards);
}

/// Each batch of the ring pins this much, also out of what the RAM cache leaves.
size_t staged_bytes_for(const LoaderOptions& options) {
    constexpr uint64_t kShares = 64;
    return std::min<uint64_t>(kStagedBatches * batch_pixel_bytes(options),
                              available_memory() / kShares / options.local_shards);
}

}  // namespace

BatchPainter::BatchPainter(Backend& backend, DeviceFeed& feed, int shard, ImageCache& cache,
                           const LoaderOptions& options, double threads, size_t kept_bytes)
    : backend_(backend),
      feed_(feed),
      resident_(feed.resident(shard)),
      cache_(cache),
      batch_bytes_(batch_pixel_bytes(options)),
      file_bytes_(file_bytes_for(options)),
      staged_bytes_(staged_bytes_for(options)),
      overflow_bytes_(std::min<uint64_t>(bytes_for_overflow(options), resident_.stats().budget_bytes)),
      kept_bytes_(kept_bytes),
      threads_(threads),
      steps_(backend.info().steps_ahead + 1),
      plans_(backend.allocate(feed.batch(0).plans.bytes())),
      noise_(backend.allocate(feed.noise().size())),
      uploaded_(backend.create_event()) {
    for (Step& step : steps_) step.pixels = backend.allocate(batch_bytes_);
    backend.upload_now(noise_.data(), feed.noise().data(), noise_.bytes());
    grow_resident();
}

size_t BatchPainter::bytes_needed(const Backend& backend, const LoaderOptions& options) {
    return (backend.info().steps_ahead + 1) * batch_pixel_bytes(options);
}

size_t BatchPainter::bytes_for_overflow(const LoaderOptions& options) {
    const size_t batch = batch_pixel_bytes(options);
    // nvJPEG's own buffers take about twice the pixels that it decodes at once.
    return (kStagedBatches + kDecodedBatches) * batch + 3 * scratch_bytes(batch);
}

PaintedBatch BatchPainter::paint(const Batch& batch) {
    PlannedBatch& planned = *batch.planned;
    const Stopwatch watch;
    if (planned.decoded_on_device != nullptr) {
        decode(planned.files);
    } else if (!planned.files.empty() && !std::exchange(chose_decoder_, true)) {
        choose_decoder(planned.files);
    }
    planned.files.clear();
    const double decode_seconds = watch.seconds();

    Step& step = steps_[painted_++ % steps_.size()];
    step.arrivals = resident_.take_arrivals();
    for (const auto& [image, place] : step.arrivals)
        backend_.upload(place, image.view().pixels, image.bytes(), Queue::transfer);
    backend_.upload(staged_.data(), planned.staged.data(), planned.staged_room.claimed(), Queue::transfer);
    backend_.upload(plans_.data(), planned.plans.data(), plans_.bytes(), Queue::transfer);
    upload_host_samples(batch, step.pixels.data<uint8_t>());
    const auto* starts = reinterpret_cast<const uint16_t*>(plans_.data() + planned.starts_offset());
    backend_.painter()->paint(
        {plans_.data<PaintSample>(), noise_.data<uint8_t>(), starts, step.pixels.data<uint8_t>(),
         batch.images, batch.width, batch.height, batch.channels},
        Queue::transfer);

    grow_resident();
    if (resident_.is_full()) make_room_for_overflow(planned);
    stats_.samples += batch.images;
    return {step.pixels.data<uint8_t>(), decode_seconds};
}

void BatchPainter::download(const Batch& batch, const PaintedBatch& painted) {
    uploaded_->record(Queue::transfer);
    uploaded_->hold_back(Queue::compute);
    // The ring's memory belongs to whoever holds the batch.
    backend_.download_now(const_cast<uint8_t*>(batch.pixels), painted.pixels,
                          batch.images * batch.image_bytes());
}

Buffer BatchPainter::allocate_if_free(size_t bytes, size_t more) {
    if (bytes + more + kept_bytes_ > backend_.free_memory()) return {};
    try {
        return backend_.allocate(bytes);
    } catch (const Error&) {
        return {};  // Another program was quicker. A fault of the device stays, and the step reports it.
    }
}

void BatchPainter::grow_resident() {
    const size_t bytes = resident_.wanted_bytes();
    if (bytes == 0) return;
    Buffer slab = allocate_if_free(bytes, overflow_bytes_);
    if (slab.bytes() == 0) return resident_.stop_growing();
    resident_.add_slab({slab.data<uint8_t>(), bytes});
    slabs_.push_back(std::move(slab));
}

void BatchPainter::upload_host_samples(const Batch& batch, uint8_t* pixels) {
    for (int i = 0; i < batch.images; ++i) {
        if (batch.planned->samples()[i].tile_count > 0) continue;
        backend_.upload(pixels + i * batch.image_bytes(), batch.image(i).pixels, batch.image_bytes(),
                        Queue::transfer);
        ++stats_.host_samples;
    }
}

/// Windows and WSL limit pinned memory. Without it the host paints, which must not end the run.
void BatchPainter::pin_staging(PlannedBatch& planned) {
    try {
        planned.staged = backend_.allocate_pinned(staged_.bytes());
    } catch (const Error&) {
        may_pin_ = false;
        return;
    }
    planned.staged_room.bytes = staged_.bytes();
    planned.staged_on_device = staged_.data<uint8_t>();
}

/// It serves the batches that take this one's place in the ring.
void BatchPainter::make_room_for_overflow(PlannedBatch& planned) {
    if (staged_.bytes() == 0) staged_ = allocate_if_free(staged_bytes_);
    if (may_pin_ && planned.staged.bytes() < staged_.bytes()) pin_staging(planned);
    if (chose_decoder_) planned.wants_specimens = false;
    if (!decoder_) return;
    planned.decoded_on_device = decoded_.data<uint8_t>();
    planned.decoded_room.bytes = decoded_.bytes();
    planned.file_room.bytes = file_bytes_;
}

void BatchPainter::choose_decoder(std::span<const FileToDecode> specimens) {
    const size_t scratch = scratch_bytes(batch_bytes_);
    stats_.why_no_decoder = "the GPU has too little memory left for it";
    Buffer room = allocate_if_free(kDecodedBatches * batch_bytes_, 3 * scratch);
    if (room.bytes() == 0) return;
    for (const JpegEngine engine : {JpegEngine::hardware, JpegEngine::cores}) {
        std::unique_ptr<BatchDecoder> decoder;
        try {
            decoder = std::make_unique<BatchDecoder>(backend_, engine, scratch);
        } catch (const Error& error) {
            stats_.why_no_decoder = error.what();
            continue;
        }
        stats_.why_no_decoder = "nvJPEG did not beat the host's decoder (-verbose gives the reason)";
        const auto contest = [&] {
            return hold_decode_contest(backend_, *decoder, specimens, room, threads_);
        };
        if (!backend_.fast_paths()->takes(decode_contest_name(*decoder, specimens[0], threads_), contest))
            continue;
        stats_.why_no_decoder.clear();
        stats_.decoder = engine;
        decoder_ = std::move(decoder);
        decoded_ = std::move(room);
        return;
    }
}

void BatchPainter::decode(std::span<const FileToDecode> files) {
    const std::vector<const FileToDecode*> refused = decoder_->decode(files);
    stats_.decoded += files.size() - refused.size();
    stats_.refused += refused.size();
    for (const FileToDecode* file : refused) decode_on_host(*file);
}

/// The batch is planned, so a file that has just gone bad can only be named, and shown as its mean colour.
void BatchPainter::decode_on_host(const FileToDecode& file) {
    FetchSpace space;
    const std::optional<SourceImage> source = cache_.fetch(file.name, file.request, space);
    Image image(file.jpeg.stored, file.request.channels);
    if (source && source->pixels.size() == image.size()) {
        copy_pixels(source->pixels, image.mutable_view());
    } else {
        fill_rectangle(image.mutable_view(), image.view().bounds(), file.jpeg.mean);
    }
    backend_.upload(file.place, image.view().pixels, image.bytes(), Queue::transfer);
    uploaded_->record(Queue::transfer);
    uploaded_->wait();
    feed_.leave_to_host(file.key);
}

}  // namespace stoker
