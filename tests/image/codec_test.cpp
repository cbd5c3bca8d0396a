#include "stoker/image/codec.h"

#include "image/pictures.h"
#include "stoker/base/error.h"
#include "stoker/image/draw.h"
#include "stoker/image/transform.h"

using namespace stoker;
using namespace stoker::test;

namespace {

bool build_has(std::string_view library) {
    return describe_image_libraries().find(library) != std::string::npos;
}

Image shared_image(const std::string& name, int channels = 3) {
    return load_image(shared_path("images/" + name), channels).image;
}

}  // namespace

TEST_CASE("every format gives the reference picture") {
    if (!have_shared()) return;
    struct Row {
        const char* name;
        double mean_error;
        bool grey, needs_opencv;
    };
    for (const Row& row : {Row{"baseline-420.jpg", 2.5},
                           {"baseline-444.jpg", 2},
                           {"progressive.jpg", 2.5},
                           {"cmyk.jpg", 3},
                           {"rgb24.bmp", 0},
                           {"palette8.bmp", 3},
                           {"grey.jpg", 4, true},
                           {"rgb-lzw.tif", 0, false, true},
                           {"grey16-deflate.tif", 4, true, true},
                           {"lossless.webp", 0, false, true},
                           {"lossy.webp", 3, false, true}}) {
        const std::string name = std::string("formats/") + row.name;
        CAPTURE(name);
        if (row.needs_opencv && build_has("stb_image")) {
            CHECK_CONTAINS(error_of([&] { shared_image(name); }), "OPENCV=1");
            continue;
        }
        const int channels = row.grey ? 1 : 3;
        const Image reference = shared_image("formats/reference.png", channels);
        CHECK(difference(shared_image(name, channels).view(), reference.view()).mean <= row.mean_error);
        CHECK(shared_image(name, 4 - channels).size() == Size{320, 240});
    }
}

TEST_CASE("every PNG of the suite loads, and interlacing changes nothing") {
    if (!have_shared()) return;
    int loaded = 0, pairs = 0;
    for (const auto& file : std::filesystem::directory_iterator(shared_path("images/pngsuite"))) {
        std::string name = to_text(file.path().filename());
        if (!name.ends_with(".png")) continue;
        CAPTURE(name);
        const Image image = shared_image("pngsuite/" + name);
        CHECK(shared_image("pngsuite/" + name, 1).size() == image.size());
        ++loaded;
        if (name[3] != 'i' || !(name.starts_with("bas") || name.starts_with('s'))) continue;
        name[3] = 'n';
        CHECK(difference(image.view(), shared_image("pngsuite/" + name).view()).most == 0);
        ++pairs;
    }
    CHECK(loaded > 150);
    CHECK(pairs > 30);
}

TEST_CASE("all eight EXIF orientations come out upright, also when reduced") {
    if (!have_shared()) return;
    const Reduction reduction{{200, 100}, {150, 75}};
    const DecodedImage upright =
        load_image(shared_path("images/exif-orientation/Landscape_1.jpg"), 3, reduction);
    REQUIRE(upright.image.size() == Size{150, 75});
    for (int tag = 2; tag <= 8; ++tag) {
        CAPTURE(tag);
        const DecodedImage turned = load_image(
            shared_path(fmt::format("images/exif-orientation/Landscape_{}.jpg", tag)), 3, reduction);
        CHECK(turned.original == upright.original);
        CHECK(difference(turned.image.view(), upright.image.view()).mean < 3);  // Each shows its own digit.
    }
}

TEST_CASE("a reduced image has sides between the target and the limit, and nothing moves") {
    const TempFolder folder;
    const Reduction reduction{{64, 64}, {48, 48}};
    for (const Size size : {Size{64, 64}, {65, 30}, {128, 100}, {403, 301}, {199, 1001}, {1, 300}}) {
        for (const char* name : {"a.jpg", "a.png"}) {
            CAPTURE(fmt::format("{} {}x{}", name, size.width, size.height));
            Image image(size, 3);
            fill_rectangle(image.mutable_view(), image.view().bounds(), {20, 20, 20});
            fill_rectangle(image.mutable_view(), pixel_rect(0.7F, 0.7F, 0.4F, 0.4F, size), {220, 220, 220});
            save_image(image.view(), folder / name);

            const DecodedImage decoded = load_image(folder / name, 3, reduction);
            const Size kept = decoded.image.size();
            CHECK(decoded.original == size);
            CHECK((kept.width <= 64 && kept.width >= std::min(48, size.width)));
            CHECK((kept.height <= 64 && kept.height >= std::min(48, size.height)));
            if (!reduction.applies_to(size)) CHECK(kept == size);
            Image expected(kept, 3);
            resize_area(image.view(), expected.mutable_view());
            CHECK(difference(decoded.image.view(), expected.view()).mean < 2);
        }
    }
}

TEST_CASE("the content picks the decoder, whatever the name says") {
    const TempFolder folder;
    const Image image = random_image({13, 7}, 3, 1);
    save_image(image.view(), folder / "a.PNG");
    std::filesystem::rename(folder / "a.PNG", folder / "a.jpg");
    CHECK(difference(load_image(folder / "a.jpg").image.view(), image.view()).most == 0);
}

TEST_CASE("a file that is no image is named with the cause") {
    const TempFolder folder;
    CHECK_CONTAINS(error_of([&] { load_image(folder.write("a.jpg", "")); }),
                   "a.jpg: the image cannot be decoded: the file is empty");
    CHECK_CONTAINS(error_of([&] { load_image(folder.write("b.jpg", "<html>")); }), "none of the formats");
    CHECK_CONTAINS(error_of([&] { load_image(folder.write("c.jpg", "\xFF\xD8\xFF\xE1\xFF")); }), "c.jpg");
    CHECK_CONTAINS(error_of([&] { load_image(folder / "d.jpg"); }), "cannot be opened");
}

TEST_CASE("a damaged JPEG gives an error or a picture, and one decoder goes on working") {
    std::string whole;
    encode_jpeg(random_image({40, 24}, 3, 2).view(), 90, whole);
    whole.insert(2, std::string("\xFF\xE1\0\x22"
                                "Exif\0\0II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0",
                                36));
    Decoder decoder;
    DecodedImage result;
    Random random(3);
    for (int round = 0; round < 200; ++round) {
        std::string bytes = whole.substr(0, round % 2 == 0 ? whole.size() : random.below(whole.size()));
        if (round % 2 == 0) bytes[random.below(40)] = static_cast<char>(random.bits());
        if (error_of([&] { decoder.decode(bytes, 3, {}, result); }).empty())
            CHECK(result.image.bytes() == 40UL * 24 * 3);
    }
    decoder.decode(whole, 3, {}, result);
    CHECK(result.image.size() == Size{24, 40});
    CHECK(result.damage.empty());
    if (!build_has("libjpeg")) return;
    decoder.decode(whole.substr(0, whole.size() - 100), 3, {}, result);
    CHECK_CONTAINS(result.damage, "Premature end");
}
