#include "backend/paint_rows.h"

#include <fmt/core.h>

#include "backend/case_run.h"
#include "stoker/backend/device_painter.h"

namespace stoker {
namespace {

/// Neither side is a whole number of a GPU's blocks.
constexpr int kWidth = 45, kHeight = 37, kNoiseStarts = 256;
constexpr PixelRect kWhole{0, 0, kWidth, kHeight};

uint8_t* random_pixels(CaseRun& r, Extent extent) {
    return static_cast<uint8_t*>(r.byte_tensor(extent).data);
}

/// The bits of `variant` choose the orientation.
PaintTile make_tile(CaseRun& r, int channels, int variant, PixelRect area) {
    const int width = r.random().between(1, 70), height = r.random().between(1, 70);
    return {.area = area,
            .target = {area.x + 2, area.y + 1, area.width - 3, area.height - 4},
            .source = random_pixels(r, {1, height, width + 1, channels}),
            .stride = ptrdiff_t{width + 1} * channels,
            .width = width,
            .height = height,
            .colour =
                HsvShift::of(r.random().uniform(-0.2F, 0.2F), r.random().scale(1.5F), r.random().scale(1.5F)),
            .fill = {variant, 100, 200},
            .transpose = (variant & 4) != 0,
            .flip_x = (variant & 1) != 0,
            .flip_y = (variant & 2) != 0,
            .shifts_colour = variant != 3};
}

PaintSample mosaic(CaseRun& r, int channels, int first_variant) {
    const PixelRect areas[] = {{0, 0, 19, 22}, {19, 0, 26, 22}, {0, 22, 19, 15}, {19, 22, 26, 15}};
    PaintSample sample{.tile_count = 4, .has_noise = true};
    for (int i = 0; i < 4; ++i) sample.tiles[i] = make_tile(r, channels, first_variant + i, areas[i]);
    sample.tiles[1].noisy = areas[1];
    sample.tiles[1].first_noise_start = 3;
    return sample;
}

PaintSample turned_mixup(CaseRun& r, int channels) {
    constexpr int64_t kTenth = TurnedAxis::kOne / 10;
    PaintSample sample{.tile_count = 2, .mixup = true, .has_noise = true};
    for (int i = 0; i < 2; ++i) sample.tiles[i] = make_tile(r, channels, i, kWhole);
    PaintTile& turned = sample.tiles[1];
    turned.turned = true;
    turned.source_x = {-50 * kTenth, 12 * kTenth, 5 * kTenth};
    turned.source_y = {70 * kTenth, -5 * kTenth, 12 * kTenth};
    turned.noisy = kWhole;
    return sample;
}

void run_paint(CaseRun& r, int channels) {
    const std::vector<PaintSample> samples = {mosaic(r, channels, 0), mosaic(r, channels, 4), PaintSample{},
                                              turned_mixup(r, channels)};
    std::vector<uint16_t> starts(kHeight);
    for (uint16_t& start : starts) start = static_cast<uint16_t>(r.random().below(kNoiseStarts));
    const auto images = static_cast<int>(samples.size());
    r.backend().painter()->paint(
        {r.settings(samples), random_pixels(r, {1, 1, kNoiseStarts + kWidth, channels}), r.settings(starts),
         random_pixels(r, {images, kHeight, kWidth, channels}), images, kWidth, kHeight, channels},
        Queue::compute);
}

void run_reduce(CaseRun& r, int channels) {
    const uint8_t* source = random_pixels(r, {1, 50, 93, channels});
    for (int variant = 0; variant < 8; ++variant) {
        r.backend().painter()->reduce(
            {source, random_pixels(r, {1, kHeight, kWidth, channels}), ptrdiff_t{93} * channels, 92.25F,
             49.5F, kWidth, kHeight, channels, (variant & 4) != 0, (variant & 1) != 0, (variant & 2) != 0},
            Queue::compute);
    }
}

}  // namespace

void add_paint_rows(std::vector<OperationCase>& table) {
    for (const int channels : {3, 1}) {
        const auto row = [&](const char* name, void (*run)(CaseRun&, int)) {
            table.push_back({.name = fmt::format("{}, {}", name, channels == 1 ? "grey" : "colour"),
                             .run =
                                 [run, channels](CaseRun& r) {
                                     if (r.backend().painter() != nullptr) run(r, channels);
                                 },
                             .fp32_only = true});
        };
        row("paint samples", run_paint);
        row("reduce a photo", run_reduce);
    }
}

}  // namespace stoker
