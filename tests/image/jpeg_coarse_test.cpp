#include "image/jpeg_coarse.h"

#include <cstdlib>

#include "image/pictures.h"
#include "stoker/image/codec.h"
#include "stoker/image/transform.h"

using namespace stoker;
using namespace stoker::test;

namespace {

struct Encoding {
    Size sampling;
    int quality = 90, restart_interval = 0;
    bool optimized = false, progressive = false;
};

std::string encode(ImageView image, const Encoding& encoding) {
    jpeg_error_mgr errors;
    jpeg_compress_struct codec{};
    codec.err = jpeg_std_error(&errors);
    jpeg_create_compress(&codec);
    unsigned char* memory = nullptr;
    unsigned long bytes = 0;
    jpeg_mem_dest(&codec, &memory, &bytes);
    codec.image_width = image.width;
    codec.image_height = image.height;
    codec.input_components = image.channels;
    codec.in_color_space = image.channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(&codec);
    jpeg_set_quality(&codec, encoding.quality, TRUE);
    codec.comp_info[0].h_samp_factor = encoding.sampling.width;
    codec.comp_info[0].v_samp_factor = encoding.sampling.height;
    codec.restart_interval = encoding.restart_interval;
    codec.optimize_coding = encoding.optimized ? TRUE : FALSE;
    if (encoding.progressive) jpeg_simple_progression(&codec);
    jpeg_start_compress(&codec, TRUE);
    for (int y = 0; y < image.height; ++y) {
        auto* row = const_cast<JSAMPROW>(image.row(y));
        jpeg_write_scanlines(&codec, &row, 1);
    }
    jpeg_finish_compress(&codec);
    std::string file(reinterpret_cast<const char*>(memory), bytes);
    jpeg_destroy_compress(&codec);
    std::free(memory);
    return file;
}

/// The header must be sound.
bool decode(std::string_view file, int divisor, MutableImageView image) {
    jpeg_error_mgr errors;
    jpeg_decompress_struct codec{};
    codec.err = jpeg_std_error(&errors);
    jpeg_create_decompress(&codec);
    jpeg_mem_src(&codec, reinterpret_cast<const unsigned char*>(file.data()), file.size());
    jpeg_read_header(&codec, TRUE);
    const bool decoded = jpeg::decode_coarse(codec, divisor, image);
    jpeg_destroy_decompress(&codec);
    return decoded;
}

/// Waves of colour under enough grain to fill blocks to their last coefficient.
Image grainy_picture(int channels) {
    Image image = random_image({200, 120}, channels, 1);
    for (int y = 0; y < 120; ++y) {
        for (int i = 0; i < 200 * channels; ++i) {
            const int x = i / channels, c = i % channels;
            uint8_t& value = image.mutable_view().row(y)[i];
            value = static_cast<uint8_t>(120 + 80 * std::sin(x / (11.0 + 3 * c) + c) * std::cos(y / 13.0) +
                                         value % 16);
        }
    }
    return image;
}

}  // namespace

TEST_CASE("a coarse decode is libjpeg's full decode, shrunk") {
    for (const int stored_channels : {3, 1}) {
        const Image picture = grainy_picture(stored_channels);
        for (const Encoding& encoding : {Encoding{{2, 2}},
                                         {{2, 1}, 100, 7},
                                         {{1, 2}, 75, 1, true},
                                         {{1, 1}, 100, 0, true},
                                         {{1, 1}, 30}}) {
            const std::string file = encode(picture.view(), encoding);
            for (const auto& form : {std::pair{4, 3}, {8, 3}, {4, 1}}) {
                const int divisor = form.first, channels = form.second;
                INFO(stored_channels, " ", encoding.quality, " ", encoding.restart_interval, " ", divisor,
                     " ", channels);
                DecodedImage full;
                Decoder().decode(file, channels, {}, full);
                Image coarse({200 / divisor, 120 / divisor}, channels), expected(coarse.size(), channels);
                resize_area(full.image.view(), expected.mutable_view());
                REQUIRE(decode(file, divisor, coarse.mutable_view()));
                const Difference gap = difference(coarse.view(), expected.view());
                CHECK(gap.mean < 1);
                CHECK(gap.most <= 6);
            }
        }
    }
}

TEST_CASE("real photos take the coarse path") {
    if (!have_shared()) return;
    const Path path = shared_path("datasets/bccd/images/BloodImage_00000.jpg");
    Image coarse({160, 120}, 3), expected({160, 120}, 3);
    resize_area(load_image(path).image.view(), expected.mutable_view());
    REQUIRE(decode(read_file(path), 4, coarse.mutable_view()));
    CHECK(difference(coarse.view(), expected.view()).mean < 1);
}

TEST_CASE("other kinds of file, and damaged ones, are left to libjpeg") {
    const Image picture = grainy_picture(3);
    Image coarse({50, 30}, 3);
    CHECK_FALSE(
        decode(encode(picture.view(), {.sampling = {2, 2}, .progressive = true}), 4, coarse.mutable_view()));
    CHECK_FALSE(decode(encode(picture.view(), {{4, 1}}), 4, coarse.mutable_view()));

    Random random(2);
    Decoder decoder;
    DecodedImage result;
    for (const int restart_interval : {0, 3}) {
        const std::string whole = encode(picture.view(), {{2, 2}, 95, restart_interval});
        const size_t scan = whole.find("\xFF\xDA") + 14;
        for (int round = 0; round < 100; ++round) {
            const std::string cut = whole.substr(0, scan + random.below(whole.size() - scan - 4));
            CHECK_FALSE(decode(cut, 4, coarse.mutable_view()));
            // One wrong byte, in the tables or in the scan, may decode or fail but must stay in bounds.
            std::string changed = whole;
            changed[whole.find("\xFF\xC4") + random.below(2 * scan)] = static_cast<char>(random.bits());
            if (error_of([&] { decoder.decode(changed, 3, {{50, 30}, {50, 30}}, result); }).empty()) {
                CHECK(result.image.size() == Size{50, 30});
            }
        }
    }
}
