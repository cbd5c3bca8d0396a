#include "train/loader_contests.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "stoker/base/error.h"
#include "stoker/base/stopwatch.h"
#include "stoker/data/paint_trial.h"

namespace stoker {
namespace {

/// In levels of 255, on average over a picture. The painters are equal to the bit, unless the host's image
/// library rounds a resized value differently.
constexpr double kMostPaintGap = 0.75;
/// The same for decoders, between the means of blocks, as they reduce a photo's grain with different filters.
constexpr double kMostDecodeGap = 3;
constexpr int kBlockSide = 4;

double mean_gap(std::span<const uint8_t> a, std::span<const uint8_t> b) {
    uint64_t sum = 0;
    for (size_t i = 0; i < a.size(); ++i) sum += std::abs(a[i] - b[i]);
    return static_cast<double>(sum) / static_cast<double>(a.size());
}

double mean_gap_of_blocks(const Image& a, const Image& b) {
    const auto blocks = [](const Image& image) {
        const Size size{(image.width() + kBlockSide - 1) / kBlockSide,
                        (image.height() + kBlockSide - 1) / kBlockSide};
        std::vector<uint8_t> means(static_cast<size_t>(size.width) * size.height * image.channels());
        resize_area(image.view(), MutableImageView::dense(means.data(), size, image.channels()));
        return means;
    };
    return a.size() == b.size() ? mean_gap(blocks(a), blocks(b)) : 255;
}

template <typename T>
Buffer uploaded(Backend& backend, std::span<const T> values) {
    Buffer buffer = backend.allocate(values.size_bytes());
    backend.upload_now(buffer.data(), values.data(), values.size_bytes());
    return buffer;
}

/// A batch of the usual size, as far as the room goes: the decoders take many files at once.
std::vector<FileToDecode> repeated(std::span<const FileToDecode> specimens, const Buffer& room) {
    constexpr size_t kFiles = 64;
    std::vector<FileToDecode> files;
    for (size_t used = 0; files.size() < kFiles;) {
        FileToDecode file = specimens[files.size() % specimens.size()];
        file.place = room.data<uint8_t>() + used;
        used += static_cast<size_t>(file.jpeg.stored.width) * file.jpeg.stored.height * file.request.channels;
        if (used > room.bytes()) break;
        files.push_back(std::move(file));
    }
    return files;
}

}  // namespace

std::string paint_contest_name(const LoaderOptions& options, double threads) {
    const AugmentSettings& augment = options.augment;
    const std::pair<bool, const char*> steps[] = {{augment.mosaic || augment.mosaic_share > 0, "+mosaic"},
                                                  {augment.mixup, "+mixup"},
                                                  {augment.rotate > 0, "+rotate"},
                                                  {augment.gaussian_noise > 0, "+noise"}};
    std::string name = fmt::format("paint,{}x{}x{}x{}", options.batch_images, options.width, options.height,
                                   options.channels);
    for (const auto& [used, word] : steps) name += used ? word : "";
    return fmt::format("{},threads={:.3g}", name, threads);
}

Contest hold_paint_contest(Backend& backend, const Dataset& dataset, const LoaderOptions& options,
                           double threads) {
    const Image image = make_trial_image(options);
    const Buffer source = uploaded<uint8_t>(backend, {image.view().pixels, image.bytes()});
    const PaintTrial trial = make_paint_trial(dataset, options, image.view(), source.data<uint8_t>());
    const Buffer samples = uploaded<PaintSample>(backend, trial.samples);
    const Buffer noise = uploaded<uint8_t>(backend, trial.noise);
    const Buffer starts = uploaded<uint16_t>(backend, trial.noise_starts);
    const Buffer pixels = backend.allocate(trial.expected.size());
    const auto paint = [&] {
        backend.painter()->paint({samples.data<PaintSample>(), noise.data<uint8_t>(), starts.data<uint16_t>(),
                                  pixels.data<uint8_t>(), static_cast<int>(trial.samples.size()),
                                  options.width, options.height, options.channels},
                                 Queue::compute);
    };
    paint();
    std::vector<uint8_t> found(trial.expected.size());
    backend.download_now(found.data(), pixels.data(), found.size());

    const size_t bytes = found.size() / trial.samples.size();
    for (size_t at = 0; at < found.size(); at += bytes) {
        const double gap = mean_gap({&found[at], bytes}, {&trial.expected[at], bytes});
        if (gap > kMostPaintGap)
            return {.fault =
                        fmt::format("a sample differs from the host's by {:.1f} levels on average", gap)};
    }
    FastPaths* paths = backend.fast_paths();
    return {.plain_seconds = trial.host_seconds / threads,
            .fast_seconds = paths != nullptr ? paths->seconds({paint})[0] : 0};
}

std::string decode_contest_name(const BatchDecoder& decoder, const FileToDecode& specimen, double threads) {
    const Size size = specimen.jpeg.header.size;
    const uint64_t pixels = uint64_t{1} * size.width * size.height;
    return fmt::format("nvjpeg_{},{},pixels<2^{},channels={},threads={:.3g}",
                       decoder.engine() == JpegEngine::hardware ? "hardware" : "cores", decoder.release(),
                       std::bit_width(pixels), specimen.request.channels, threads);
}

Contest hold_decode_contest(Backend& backend, BatchDecoder& decoder, std::span<const FileToDecode> specimens,
                            const Buffer& room, double threads) {
    const std::vector<FileToDecode> files = repeated(specimens, room);
    if (files.empty()) return {.fault = "it has no room for one of these images"};
    backend.finish();
    if (!decoder.decode(files).empty()) return {.fault = "it could not decode the files"};
    const Stopwatch on_device;
    decoder.decode(files);
    Contest contest{.fast_seconds = on_device.seconds() / static_cast<double>(files.size())};

    const std::span<const FileToDecode> compared =
        std::span(files).first(std::min(files.size(), specimens.size()));
    Decoder host;
    DecodedImage expected;
    for (const FileToDecode& file : compared) {
        const Stopwatch on_host;
        host.decode(file.bytes, file.request.channels, file.request.reduction, expected);
        contest.plain_seconds += on_host.seconds() / threads / static_cast<double>(compared.size());
        Image found(file.jpeg.stored, file.request.channels);
        backend.download_now(found.mutable_view().pixels, file.place, found.bytes());
        if (const double gap = mean_gap_of_blocks(found, expected.image); gap > kMostDecodeGap)
            return {.fault = fmt::format("{} differs from the host's by {:.1f} levels on average", file.name,
                                         gap)};
    }
    return contest;
}

}  // namespace stoker
