#include <algorithm>

#include "data/samples.h"
#include "image/pictures.h"
#include "stoker/data/eval_loader.h"
#include "stoker/image/transform.h"

using namespace stoker;
using namespace stoker::test;
using doctest::Approx;

TEST_CASE("the resize aligns corners, so a ramp stays a ramp from end to end") {
    Image ramp({41, 23}, 3);
    for (int y = 0; y < 23; ++y) {
        for (int x = 0; x < 41; ++x)
            std::ranges::copy(std::array{6 * x, 11 * y, 3 * x + 5 * y}, ramp.mutable_view().at(x, y));
    }
    for (int side = 2; side < 60; ++side) {
        const InputFormat format{side, 61 - side};
        std::vector<float> input(format.values());
        write_network_input(ramp.view(), ramp.size(), format, input.data());
        double worst = 0;
        for (size_t i = 0; i < input.size() / 3; ++i) {
            const size_t row = i / side;
            const double x = 40.0 * (i % side) / (side - 1), y = 22.0 * row / (format.height - 1);
            const std::array expected{6 * x, 11 * y, 3 * x + 5 * y};
            for (size_t c = 0; c < 3; ++c)
                worst = std::max(worst, std::abs(input[3 * i + c] - expected[c] / 255));
        }
        CHECK(worst < 1e-6);
    }
}

TEST_CASE("pixels in any order, with or without alpha, give the input of the same picture in RGB") {
    Image rgb({13, 7}, 3), grey({13, 7}, 1);
    for (size_t i = 0; i < rgb.bytes(); ++i) rgb.mutable_view().pixels[i] = static_cast<uint8_t>(37 * i);
    to_grey(rgb.view(), grey.mutable_view());
    const auto input_of = [](Pixels pixels, int channels) {
        const InputFormat format{9, 10, channels};
        std::vector<float> input(format.values());
        write_network_input(pixels, pixels.view.size(), format, input.data());
        return input;
    };
    for (const int channels : {3, 4}) {
        for (const ChannelOrder order : {ChannelOrder::rgb, ChannelOrder::bgr}) {
            Image other(rgb.size(), channels);
            for (int i = 0; i < 13 * 7; ++i) {
                uint8_t* pixel = other.mutable_view().at(i % 13, i / 13);
                pixel[channels - 1] = 200;
                std::copy_n(rgb.view().at(i % 13, i / 13), 3, pixel);
                if (order == ChannelOrder::bgr) std::swap(pixel[0], pixel[2]);
            }
            CHECK((input_of({other.view(), order}, 3) == input_of(rgb.view(), 3)));
            CHECK((input_of({other.view(), order}, 1) == input_of(grey.view(), 1)));
        }
    }
}

TEST_CASE("letter_box centres the picture on grey, by the original's shape, and maps boxes back") {
    Image white({5, 5}, 1);
    std::fill_n(white.mutable_view().pixels, 25, 255);
    const InputFormat format{10, 10, 1, true};
    std::vector<float> input(100);
    const Placement placement = write_network_input(white.view(), {200, 110}, format, input.data());
    CHECK(placement.fitted == Size{10, 5});
    for (size_t row = 0; row < 10; ++row) CHECK(input[10 * row + 3] == Approx(row >= 2 && row < 7 ? 1 : 0.5));
    const Box box = placement.to_image({0.3F, 0.25F, 0.2F, 0.1F});
    CHECK((box.x == Approx(0.3) && box.y == Approx(0) && box.w == Approx(0.2) && box.h == Approx(0.2)));
    CHECK(write_network_input(white.view(), {1, 4000}, format, input.data()).fitted == Size{1, 10});
}

TEST_CASE("batches come in order and equal single loads, whatever the threads and the cache") {
    const BlockSet set(11, {200, 90}, "jpg");
    set.folder.write("block4.jpg", "broken");
    const InputFormat format{32, 24, 3, true};
    ImageCache cache({.compress = true});
    for (const int threads : {1, 2, 9}) {
        EvalLoader loader(set.dataset, cache, format, 3, threads);
        size_t seen = 0;
        while (const auto batch = loader.next()) {
            CHECK(batch->first == seen);
            for (int i = 0; i < 3; ++i) {
                std::vector<float> expected(format.values(), 0.5F);
                const size_t index = batch->first + i;
                if (index < 11 && index != 4)
                    load_network_input(set.dataset.image_path(index), format, expected.data());
                CHECK(std::equal(expected.begin(), expected.end(), batch->input + i * format.values()));
                if (index < 11)
                    CHECK(batch->placements[i].value_or(Placement{}).original ==
                          (index == 4 ? Size{} : Size{200, 90}));
            }
            seen += batch->images;
        }
        CHECK(seen == 11);
    }
    CHECK(cache.stats().hits == 20);
    EvalLoader left_early(set.dataset, cache, format, 2);
    CHECK(left_early.next());
}
