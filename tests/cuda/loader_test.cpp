// The loader on a GPU, against the same loader on the host.

#include <deque>
#include <nlohmann/json.hpp>

#include "cuda/stand_in/stand_in.h"
#include "cuda/verbs.h"
#include "image/pictures.h"
#include "stoker/backend/devices.h"
#include "stoker/base/error.h"
#include "stoker/data/device_feed.h"
#include "stoker/image/codec.h"
#include "stoker/train/device_loader.h"
#include "support/messages.h"

namespace stoker::test {
namespace {

/// Smooth colours that differ on all sides, with a little grain.
Image photo(Size size, int seed) {
    Image image = random_image(size, 3, seed);
    for (int y = 0; y < size.height; ++y) {
        for (int x = 0; x < size.width; ++x) {
            uint8_t* pixel = image.mutable_view().at(x, y);
            const int levels[] = {230 * x / size.width, 230 * y / size.height, 37 * seed % 230};
            for (int c = 0; c < 3; ++c) pixel[c] = static_cast<uint8_t>(levels[c] + pixel[c] % 16);
        }
    }
    return image;
}

std::string jpeg_of(Size size, int seed, int exif_orientation = 1) {
    std::string exif(
        "\xFF\xE1\0\x22"
        "Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0?\0\0\0\0\0\0",
        36);
    exif[exif.find('?')] = static_cast<char>(exif_orientation);
    std::string file;
    encode_jpeg(photo(size, seed).view(), 85, file);
    return file.insert(2, exif);
}

struct Photos {
    explicit Photos(const std::vector<std::string>& files) {
        std::string list;
        for (size_t i = 0; i < files.size(); ++i) {
            list += to_text(folder.write(fmt::format("{}.jpg", i), files[i])) + '\n';
            folder.write(fmt::format("{}.txt", i),
                         fmt::format("{} 0.4 0.5 0.5 0.6\n1 0.7 0.3 0.3 0.4\n", i % 3));
        }
        Diagnostics diagnostics;
        dataset = Dataset::load(folder.write("list.txt", list), {.classes = 3}, diagnostics);
    }

    TempFolder folder;
    Dataset dataset;
};

/// Some are reduced and some are not, and one is enlarged.
std::vector<std::string> mixed_files() {
    std::vector<std::string> files;
    for (const Size size : {Size{150, 101}, {61, 47}, {64, 48}, {13, 9}, {40, 130}, {70, 33}})
        files.push_back(jpeg_of(size, static_cast<int>(files.size())));
    return files;
}

struct Setting {
    AugmentSettings augment;
    int channels = 3;
    std::optional<uint64_t> gpu_bytes, ram_bytes;
    int batches = 4;
};

struct Comparison {
    int most = 0;
    double worst_mean = 0;  ///< Of one sample.
    DeviceLoaderStats stats;
    CacheStats ram;
};

/// Keeps as many batches in flight as training does. The boxes must be the same to the bit.
Comparison compare_loaders(const Photos& photos, const Setting& setting) {
    const auto backend = make_cuda_backend({.fast_paths = FastPathUse::on});
    LoaderOptions options{.augment = setting.augment,
                          .width = 36,
                          .height = 28,
                          .channels = setting.channels,
                          .batch_images = 8,
                          .seed = 5,
                          .max_batches = 100,
                          .threads = 2,
                          .held_batches = 3};
    ImageCache host_cache, cache({.budget_bytes = setting.ram_bytes});
    Loader host(photos.dataset, host_cache, options);
    options.allocate = [&](size_t bytes) { return backend->allocate_pinned(bytes); };
    Backend* const backends[] = {backend.get()};
    DeviceLoader device(backends, photos.dataset, cache, options, 0, setting.gpu_bytes);
    REQUIRE(device.start(true, [](const auto& work) { work(0); }) == "");
    options.feed = device.feed();
    Loader loader(photos.dataset, cache, options);

    Comparison result;
    std::deque<std::pair<BatchLease, PaintedBatch>> held;
    for (int step = 0; step < setting.batches + 2; ++step) {
        if (step < setting.batches) {
            BatchLease batch = loader.next();
            const PaintedBatch painted = device.paint(0, *batch);
            held.emplace_back(std::move(batch), painted);
        }
        if (step < 2) continue;
        const Batch& found = *held.front().first;
        device.download(0, found, held.front().second);
        const BatchLease expected = host.next();
        for (int i = 0; i < found.images; ++i) {
            CHECK(
                std::ranges::equal(std::as_bytes(found.truths_of(i)), std::as_bytes(expected->truths_of(i))));
            const Difference gap = difference(found.image(i), expected->image(i));
            result.most = std::max(result.most, gap.most);
            result.worst_mean = std::max(result.worst_mean, gap.mean);
        }
        held.pop_front();
    }
    result.stats = device.stats();
    result.ram = cache.stats();
    return result;
}

/// Ours does, and OpenCV's own code does. One that is built on a vendor's library may round otherwise.
bool host_resizes_as_gpu() {
    const Image source = random_image({97, 1}, 1, 1);
    Image resized({61, 1}, 1);
    resize_linear(source.view(), resized.mutable_view());
    for (int x = 0; x < resized.width(); ++x) {
        const LinearTaps taps = LinearTaps::at(x, source.width(), resized.width());
        const int level = taps.across(source.view().pixels[taps.first], source.view().pixels[taps.second]);
        if (LinearTaps::at(0, 1, 1).down(level, level) != resized.view().pixels[x]) return false;
    }
    return true;
}

void check_same_pixels(const Comparison& found) {
    CHECK(found.worst_mean < 0.75);
    if (host_resizes_as_gpu()) CHECK(found.most == 0);
}

constexpr AugmentSettings kDarknet{.flip_vertical = true,
                                   .rotate90 = true,
                                   .hue = 0.1F,
                                   .saturation = 1.5F,
                                   .exposure = 1.5F,
                                   .gaussian_noise = 20,
                                   .mosaic = true,
                                   .resize_step = 4,
                                   .jitter = 0.3F,
                                   .resize = 1.5F,
                                   .max_boxes = 8};

std::vector<std::pair<std::string, Setting>> kinds_of_plan() {
    const auto varied = [](const std::function<void(AugmentSettings&)>& change, int channels = 3) {
        Setting setting{kDarknet, channels};
        change(setting.augment);
        return setting;
    };
    const auto view = [](AugmentSettings& a) {
        a.affine = true;
        a.mosaic = false;
        a.scale_jitter = 0.7F;
        a.translate = 0.3F;
        a.mosaic_share = 0.5F;
    };
    return {{"plain", {{.flip = false, .jitter = 0}}},
            {"mosaic", {kDarknet}},
            {"grey", {kDarknet, 1}},
            {"random sizes", varied([](auto& a) { a.random = 1.4F; })},
            {"letterbox", varied([](auto& a) { a.letter_box = true; })},
            {"mixup", varied([](auto& a) { a.mosaic = false, a.mixup = true; })},
            {"zoom", varied(view)},
            {"rotation", varied([&](auto& a) { view(a), a.rotate = 180, a.mixup = true; })},
            {"grey rotation", varied([&](auto& a) { view(a), a.rotate = 30; }, 1)},
            {"tiles", varied([&](auto& a) { view(a), a.tile = true, a.mosaic_share = 0, a.rotate = 20; })}};
}

}  // namespace

TEST_CASE("a GPU paints each kind of plan as the host does, from its own memory or from the host's" *
          ALSO_ON_A_CARD) {
    const stand_in::Installed machine;
    const Photos photos(mixed_files());
    for (auto [name, setting] : kinds_of_plan()) {
        INFO(std::string(name));
        const Comparison resident = compare_loaders(photos, setting);
        check_same_pixels(resident);
        CHECK(resident.stats.host_samples == 0);
        CHECK(resident.stats.resident.images >= photos.dataset.size());
        CHECK(resident.ram.images == 0);

        // The ring's first turn has no room to stage images in.
        setting.gpu_bytes = 0;
        setting.batches = 12;
        const Comparison staged = compare_loaders(photos, setting);
        check_same_pixels(staged);
        CHECK(staged.stats.host_samples > staged.stats.samples / 2);
        CHECK(staged.stats.host_samples < staged.stats.samples * 5 / 6);
    }
}

TEST_CASE("a set that half fits keeps to its budget, and blurred samples are left to the host" *
          ALSO_ON_A_CARD) {
    const Photos photos(mixed_files());
    for (const auto schedule :
         {stand_in::Schedule::late, stand_in::Schedule::uploads_early, stand_in::Schedule::eager}) {
        const stand_in::Installed machine({.schedule = schedule});
        const Comparison half =
            compare_loaders(photos, {.augment = kDarknet, .gpu_bytes = 20'000, .batches = 16});
        check_same_pixels(half);
        CHECK(half.stats.resident.used_bytes <= 20'000);
        CHECK(half.stats.resident.images > 0);
        CHECK(half.stats.resident.images + half.ram.images >= photos.dataset.size());

        Setting blurred{kDarknet};
        blurred.augment.blur = 1;
        const Comparison mixed = compare_loaders(photos, blurred);
        check_same_pixels(mixed);
        CHECK(mixed.stats.host_samples > 0);
        CHECK(mixed.stats.host_samples < mixed.stats.samples);
    }
}

TEST_CASE("training is the same on either loader: at random sizes, resumed, and on two GPUs") {
    const stand_in::Installed machine({.cards = {{}, {}}});
    const auto train = [](const Project& project, const char* device, const char* stop) {
        const Printed run = project.train({"-gpus", "0,1", "-sync_every", "2", "-loader_device", device,
                                           "-resume", "-show_imgs", "-stop_at", stop});
        CHECK((run.text.find("On the GPU: ") != std::string::npos) == (device == std::string("cuda")));
        return losses_of(run);
    };
    const std::vector<double> expected = train(Project(500, true), "cpu", "12");
    const Project project(500, true);
    std::vector<double> found = train(project, "cuda", "4");
    for (const double loss : train(project, "cuda", "12")) found.push_back(loss);
    REQUIRE(found.size() == 6);
    for (size_t i = 0; i < found.size(); ++i)
        CHECK(found[i] == doctest::Approx(expected.at(i)).epsilon(host_resizes_as_gpu() ? 1e-9 : 0.02));
    CHECK_CONTAINS(project.train({"-device", "cpu", "-loader_device", "cuda", "-clear"}).text,
                   "training is not on a GPU");
}

TEST_CASE("once a set is on the GPU, a batch takes one launch and no allocation") {
    const stand_in::Installed machine;
    const Photos photos(mixed_files());
    const auto counts_of = [&](int batches) {
        compare_loaders(photos, {.augment = kDarknet, .batches = batches});
        return stand_in::take_counts();
    };
    counts_of(1);  // the contest, whose outcome is kept
    const stand_in::Counts few = counts_of(8), more = counts_of(11);
    CHECK(more.allocations == few.allocations);
    CHECK(more.plain_launches == few.plain_launches + 3);
}

TEST_CASE("a loader that is refused pinned memory says so, and leaves the run to the host") {
    const stand_in::Installed machine;
    const Photos photos(mixed_files());
    const auto backend = make_cuda_backend({.fast_paths = FastPathUse::on});
    LoaderOptions options{.width = 36, .height = 28, .channels = 3, .batch_images = 8, .max_batches = 100};
    options.allocate = [](size_t) -> Buffer { throw Error("nothing more can be pinned"); };
    Backend* const backends[] = {backend.get()};
    ImageCache cache;
    DeviceLoader device(backends, photos.dataset, cache, options, 0, std::nullopt);
    CHECK(device.start(false, [](const auto& work) { work(0); }) == "nothing more can be pinned");
    CHECK(device.feed() == nullptr);
}

TEST_CASE("the watch speaks after a stretch with over 4% of waiting, but never of the first round") {
    WaitWatch watch;
    CHECK(!watch.observe(10, 10));
    CHECK(!watch.observe(0.25, 0.01));
    CHECK(!watch.observe(0.25, 0.005));
    CHECK(!watch.observe(0.25, 0.25));
    CHECK(watch.observe(0.25, 0) == 0.5);
}

TEST_CASE("auto moves to the GPU when training waits, and says so" * ALSO_ON_A_CARD) {
    const stand_in::Installed machine;
    const Project project(500);
    // Slow to decode, so one thread without a cache cannot keep up with any device.
    const std::string large = jpeg_of({1600, 1200}, 1);
    for (int i = 0; i < 8; ++i) write_file(project.path(fmt::format("{}.jpg", i)), large);
    const Printed run = project.train({"-loader_threads", "1", "-cache_mb", "0", "-decode_scale", "40",
                                       "-stop_at", "36", "-fast_paths", "on"});
    CHECK_CONTAINS(run.text, "% of the time, so the loader moves to the GPU.");
    CHECK_CONTAINS(run.text, "On the GPU: ");
}

TEST_CASE("the benchmark times both loaders") {
    const stand_in::Installed machine;
    const Printed run = Project().run(run_bench, {"-seconds", "0.01", "-json", "-loader_device", "cuda"});
    REQUIRE_MESSAGE(run.status == kDone, run.text);
    const auto report = nlohmann::json::parse(run.text.substr(run.text.find('{')));
    for (const char* key : {"warm_on_gpu", "together_on_gpu", "together_on_cpu"})
        CHECK(report.at(key).at("images_per_second") > 0);
    CHECK(report.at("together") == report.at("together_on_gpu"));
}

namespace {

/// Without a change of hue, which would make much of a small difference.
constexpr Setting kUncached{
    .augment = {.mosaic = true, .max_boxes = 8}, .gpu_bytes = 0, .ram_bytes = 0, .batches = 24};

}  // namespace

TEST_CASE("without nvJPEG the host decodes, and the reason is kept") {
    const stand_in::Installed machine({.jpeg = stand_in::Jpeg::not_installed});
    const Comparison found = compare_loaders(Photos(mixed_files()), kUncached);
    check_same_pixels(found);
    CHECK_CONTAINS(found.stats.why_no_decoder,
                   STOKER_HAS_NVJPEG ? "nvJPEG cannot be loaded" : "has no nvJPEG");
}

#if STOKER_HAS_NVJPEG
TEST_CASE("nvJPEG decodes what no cache holds, upright, on the hardware or the cores" * ALSO_ON_A_CARD) {
    std::vector<std::string> files = {jpeg_of({61, 47}, 0)};
    for (int orientation = 1; orientation <= 8; ++orientation)
        files.push_back(jpeg_of(orientation == 6 ? Size{261, 283} : Size{115, 93}, orientation, orientation));
    const Photos photos(files);
    for (const auto& [engine, channels] :
         {std::pair{stand_in::Jpeg::hardware, 3}, {stand_in::Jpeg::cores, 1}}) {
        const stand_in::Installed machine({.jpeg = engine});
        Setting setting = kUncached;
        setting.channels = channels;
        const Comparison found = compare_loaders(photos, setting);
        INFO(found.stats.text(), "; ", found.stats.why_no_decoder);
        CHECK(found.stats.decoded > 50);
        CHECK(found.stats.refused == 0);
        CHECK(found.worst_mean < 3);
        if (!stand_in::is_in_use()) continue;
        CHECK((found.stats.decoder == JpegEngine::hardware) == (engine == stand_in::Jpeg::hardware));
        CHECK((stand_in::take_counts().jpegs_scaled > 0) == (engine == stand_in::Jpeg::hardware));
    }
}

TEST_CASE("a wrong nvJPEG is not used, and neither is one for a set that the RAM cache holds") {
    const stand_in::Installed machine({.jpeg_swaps_colours = true});
    const Photos photos(mixed_files());
    Setting cached = kUncached;
    cached.ram_bytes.reset();
    CHECK(compare_loaders(photos, cached).stats.why_no_decoder == "");
    CHECK(stand_in::take_counts().jpegs_decoded == 0);

    const Comparison found = compare_loaders(photos, kUncached);
    check_same_pixels(found);
    CHECK(found.stats.decoded == 0);
    CHECK_CONTAINS(found.stats.why_no_decoder, "nvJPEG");
}

TEST_CASE("files that nvJPEG refuses, other formats and damaged files go to the host, with its warnings") {
    const stand_in::Installed machine;
    std::vector<std::string> files = mixed_files();
    encode_png(photo({50, 50}, 7).view(), files.emplace_back());
    // It has its end marker, so only decoding shows what is lost.
    const std::string whole = jpeg_of({90, 90}, 8);
    files.push_back(whole.substr(0, whole.size() * 2 / 3) + "\xFF\xD9");
    const Photos photos(files);
    compare_loaders(photos, kUncached);  // the contest, whose outcome is kept

    stand_in::settings().unsupported_jpeg_width = 61;
    const Messages messages;
    ImageCache cache;
    FetchSpace space;
    cache.fetch(photos.dataset.image_file(files.size() - 1), {}, space);
    const std::string warning = messages.text();
    const Comparison found = compare_loaders(photos, kUncached);
    CHECK(found.worst_mean < 3);
    CHECK(found.stats.decoded > 50);
    CHECK(found.stats.refused > 0);
    // Once from each of the two loaders' caches.
    CHECK(messages.text() == warning + warning + warning);
}
#endif

}  // namespace stoker::test
