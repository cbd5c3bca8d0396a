#include "train/batch_decoder.h"

#include "stoker/base/error.h"

namespace stoker {
namespace {

/// A decoder may write whole blocks of the file.
size_t padded_side(int length, int divisor) {
    constexpr size_t kBlock = 16;
    return round_up((length + divisor - 1) / divisor, kBlock);
}

ReduceJob reduction_of(const FileToDecode& file, const JpegJob& job) {
    const auto [size, orientation] = file.jpeg.header;
    const auto divisor = static_cast<float>(job.divisor);
    return {.source = job.pixels,
            .target = file.place,
            .stride = static_cast<ptrdiff_t>(job.stride),
            .source_width = static_cast<float>(size.width) / divisor,
            .source_height = static_cast<float>(size.height) / divisor,
            .width = file.jpeg.stored.width,
            .height = file.jpeg.stored.height,
            .channels = file.request.channels,
            .transpose = orientation.transpose,
            .flip_x = orientation.flip_x,
            .flip_y = orientation.flip_y};
}

}  // namespace

BatchDecoder::BatchDecoder(Backend& backend, JpegEngine engine, size_t scratch_bytes)
    : backend_(backend),
      engine_(engine),
      decoder_(backend.painter()->open_decoder(engine)),
      done_(backend.create_event()) {
    scratch_ = backend.allocate(scratch_bytes);
}

/// The hardware scales the colour planes too, which are often half the size already. So it stops at twice the
/// size that is wanted.
JpegJob BatchDecoder::job_for(const FileToDecode& file) const {
    const auto [size, orientation] = file.jpeg.header;
    const Size wanted = orientation.turned(file.jpeg.stored);
    int divisor = engine_ == JpegEngine::hardware ? 8 : 1;
    while (divisor > 1 &&
           (size.width / divisor < 2 * wanted.width || size.height / divisor < 2 * wanted.height))
        divisor /= 2;
    return {file.bytes, divisor, nullptr, padded_side(size.width, divisor) * file.request.channels};
}

std::vector<const FileToDecode*> BatchDecoder::decode(std::span<const FileToDecode> files) {
    std::vector<const FileToDecode*> refused;
    size_t used = 0;
    for (const FileToDecode& file : files) {
        JpegJob job = job_for(file);
        const size_t bytes = job.stride * padded_side(file.jpeg.header.size.height, job.divisor);
        if (bytes > scratch_.bytes() || !decoder_->takes(file.bytes)) {
            refused.push_back(&file);
            continue;
        }
        if (bytes > scratch_.bytes() - used) {
            run_jobs(refused);
            used = 0;
        }
        job.pixels = scratch_.data<uint8_t>() + used;
        used += bytes;
        jobs_.push_back(job);
        files_.push_back(&file);
    }
    if (!jobs_.empty()) run_jobs(refused);
    return refused;
}

void BatchDecoder::run_jobs(std::vector<const FileToDecode*>& refused) {
    try {
        decoder_->decode(jobs_, files_[0]->request.channels);
        for (size_t i = 0; i < jobs_.size(); ++i)
            backend_.painter()->reduce(reduction_of(*files_[i], jobs_[i]), Queue::transfer);
    } catch (const Error&) {
        refused.insert(refused.end(), files_.begin(), files_.end());
    }
    done_->record(Queue::transfer);
    done_->wait();  // throws if the device itself has failed
    jobs_.clear();
    files_.clear();
}

}  // namespace stoker
