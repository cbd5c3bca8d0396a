#include <chrono>
#include <future>

#include "data/samples.h"
#include "stoker/base/bytes.h"
#include "stoker/base/paths.h"
#include "stoker/image/codec.h"

using namespace stoker;
using namespace stoker::test;
namespace fs = std::filesystem;

namespace {

struct Run {
    std::vector<std::string> pixels;
    uint64_t disk_hits = 0;
};

/// One pass with a new cache, as a new process would make it.
Run run(const BlockSet& set, CacheOptions options = {}) {
    options.folder = set.folder / "cache";
    ImageCache cache(options);
    FetchSpace space;
    Run result;
    for (size_t i = 0; i < set.dataset.size(); ++i) {
        const auto image = cache.fetch(set.dataset.image_file(i), cache.training_request({24, 24}, 3), space);
        if (!image) continue;
        const ImageView view = image->pixels;
        result.pixels.push_back(
            fmt::format("{} {} {} ", image->original.width, image->original.height, image->mean[1])
                .append(reinterpret_cast<const char*>(view.pixels), view.row_bytes() * view.height));
    }
    result.disk_hits = cache.stats().disk_hits;
    return result;
}

std::vector<Path> files_of(const BlockSet& set) {
    std::vector<Path> files;
    for (const auto& entry : fs::recursive_directory_iterator(set.folder / "cache")) {
        if (entry.is_regular_file()) files.push_back(entry.path());
    }
    return files;
}

}  // namespace

TEST_CASE("a later run starts warm, and other settings keep entries of their own") {
    const BlockSet set(6);
    for (const CacheOptions& options : {CacheOptions{}, {.compress = true}, {.decode_scale = 2}}) {
        const Run cold = run(set, options), warm = run(set, options);
        CHECK((cold.disk_hits == 0 && warm.disk_hits == 6));
        CHECK(warm.pixels == cold.pixels);
    }
    CHECK(files_of(set).size() == 18);
}

TEST_CASE("a changed source is noticed by its size or by its time") {
    const BlockSet set(3, {96, 72}, "jpg");
    const Run before = run(set);
    const Path first = set.dataset.image_path(0), second = set.dataset.image_path(1);
    const auto time = fs::last_write_time(first);
    write_file(first, read_file(set.dataset.image_path(2)) + std::string(2000, '\0'));
    fs::last_write_time(first, time);
    fs::last_write_time(second, time - std::chrono::hours(1));

    const Run after = run(set);
    CHECK(after.disk_hits == 1);
    CHECK(after.pixels[0] == before.pixels[2]);
    CHECK(run(set).disk_hits == 3);
    CHECK(files_of(set).size() == 3);
}

TEST_CASE("a cache moves with its images") {
    const BlockSet set(2);
    const Run before = run(set);
    const TempFolder elsewhere;
    const Path moved = elsewhere / "移动 了";
    fs::rename(set.folder.path(), moved);
    ImageCache cache({.folder = moved / "cache"});
    FetchSpace space;
    for (const char* name : {"block0.png", "block1.png"})
        CHECK(cache.fetch(to_text(moved / name), cache.training_request({24, 24}, 3), space));
    CHECK(cache.stats().disk_hits == 2);
}

TEST_CASE("an entry that is named by its source's full path, as earlier versions named them, is still used") {
    const BlockSet set(1);
    const Run clean = run(set);
    const Path entry = files_of(set).at(0);
    std::string bytes = read_file(entry);
    fs::remove(entry);
    const auto [limit, target] = ImageCache().training_request({24, 24}, 3).reduction;
    const uint64_t name = hash_bytes(
        fmt::format("{}|3|{}x{}|{}x{}|false|{}", to_text(real_path(set.dataset.image_path(0))), limit.width,
                    limit.height, target.width, target.height, describe_image_libraries()),
        1);
    bytes.replace(16, 8, ByteWriter()(name).bytes).replace(60, 12, 12, '\0');
    bytes.replace(64, 8, ByteWriter()(hash_bytes(bytes.substr(72), hash_bytes(bytes.substr(0, 72)))).bytes);
    set.folder.write(fmt::format("cache/{:02x}/{:016x}.stoker-image", name >> 56, name), bytes);
    const Run later = run(set);
    CHECK((later.disk_hits == 1 && later.pixels == clean.pixels));
}

TEST_CASE("damage to any part of an entry is found and repaired") {
    const BlockSet set(1);
    const Run clean = run(set);
    const Path entry = files_of(set).at(0);
    const std::string whole = read_file(entry);
    std::vector<std::string> damaged{"", whole.substr(0, 40), whole.substr(0, whole.size() - 1), whole + "x",
                                     std::string(whole.size(), '\0')};
    for (size_t at = 0; at < whole.size(); at += at < 80 ? 1 : 97) damaged.emplace_back(whole)[at] ^= 4;
    damaged.emplace_back(whole).back() ^= 1;
    for (const std::string& bytes : damaged) {
        write_file(entry, bytes);
        const Run repaired = run(set);
        REQUIRE((repaired.disk_hits == 0 && repaired.pixels == clean.pixels));
        REQUIRE(read_file(entry) == whole);
    }
}

TEST_CASE("what a killed run left is cleared away once it is old, and nothing else is") {
    const BlockSet set(1);
    run(set);
    const std::string entry = to_text(files_of(set).at(0));
    const Path old = to_path(entry + ".1-1.tmp"), young = to_path(entry + ".2-1.tmp");
    const Path foreign = old.parent_path() / "notes.tmp";
    fs::rename(to_path(entry), old);
    for (const Path& path : {young, foreign}) write_file(path, "");
    for (const Path& path : {old, foreign})
        fs::last_write_time(path, fs::last_write_time(path) - std::chrono::hours(2));
    CHECK(run(set).disk_hits == 0);
    CHECK((!fs::exists(old) && fs::exists(young) && fs::exists(foreign)));
}

TEST_CASE("runs at once fill one folder without harm") {
    const BlockSet set(30);
    std::array<std::future<Run>, 3> runs;
    for (auto& result : runs) result = std::async(std::launch::async, [&] { return run(set); });
    for (auto& result : runs) result.wait();
    const Run later = run(set);
    CHECK(later.disk_hits == 30);
    for (auto& result : runs) CHECK(result.get().pixels == later.pixels);
    CHECK(files_of(set).size() == 30);
}

TEST_CASE("a folder that cannot be made is an error, but one that fails later only stops taking images") {
    const BlockSet set(2);
    const Path file = set.folder.write("file", "");
    CHECK_CONTAINS(error_of([&] { ImageCache({.folder = file / "cache"}); }), "-cache_dir");

    ImageCache cache({.folder = set.folder / "gone"});
    fs::remove(set.folder / "gone");
    set.folder.write("gone", "");
    FetchSpace space;
    for (size_t i = 0; i < 2; ++i) CHECK(cache.fetch(set.dataset.image_file(i), {}, space));
}
