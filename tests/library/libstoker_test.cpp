#include <algorithm>
#include <array>
#include <cfenv>
#include <cmath>
#include <cstdio>
#include <future>
#include <limits>
#include <memory>
#include <thread>

#include "image/image_files.h"
#include "library/colours.h"
#include "stoker.h"

#if defined(_OPENMP)
#include <omp.h>
#endif
#if defined(__linux__)
#include <sys/wait.h>
#include <unistd.h>
#endif

namespace stoker::test {
namespace {

using Handle = std::unique_ptr<stoker_detector, decltype(&stoker_close)>;
/// The class, then left, top, right and bottom.
using Objects = std::vector<std::array<long, 5>>;

stoker_options on_cpu(int threads = 1) {
    stoker_options options = stoker_default_options();
    options.device = STOKER_DEVICE_CPU;
    options.threads = threads;
    return options;
}

Handle open(const stoker_options& options = on_cpu(), const std::string& weights = colours("weights")) {
    stoker_detector* detector = nullptr;
    stoker_open(colours("cfg").c_str(), weights.c_str(), &options, &detector);
    return {detector, stoker_close};
}

Objects objects_of(const stoker_results* results, size_t picture) {
    size_t count = 0;
    const stoker_object* first = stoker_objects(results, picture, &count);
    Objects objects;
    for (const stoker_object* one = first; one != first + count; ++one) {
        objects.push_back({one->class_id, std::lround(one->left), std::lround(one->top),
                           std::lround(one->right), std::lround(one->bottom)});
    }
    std::ranges::sort(objects);
    return objects;
}

Objects detect(const Handle& detector, const stoker_image& image, const stoker_rule* rule = nullptr) {
    stoker_results* results = nullptr;
    stoker_detect(detector.get(), &image, 1, rule, &results);
    Objects objects = objects_of(results, 0);
    stoker_free_results(results);
    return objects;
}

Objects both_quarters(int width, int height) {
    return {{0, 0, 0, width / 2, height / 2}, {1, width / 2, height / 2, width, height}};
}

bool works(const Handle& detector, int width = 64, int height = 48) {
    const std::vector<uint8_t> bytes = quarters(width, height, "rgb");
    return detect(detector, {bytes.data(), width, height, 0, STOKER_RGB}) == both_quarters(width, height);
}

}  // namespace

TEST_CASE("INT8 takes the calibration beside the weights, and without one says what to run") {
    stoker_options options = on_cpu();
    options.precision = STOKER_INT8;
    CHECK(works(open(options)));
    const TempFolder folder;
    CHECK(!open(options, to_text(folder.write("bare.weights", read_file(to_path(colours("weights")))))));
    CHECK_CONTAINS(stoker_last_error(), "darknet detector calibrate");
}

TEST_CASE("pixels are taken in every order and with any stride") {
    const Handle detector = open();
    REQUIRE_MESSAGE(detector, stoker_last_error());
    const std::pair<int, std::string> formats[] = {
        {STOKER_RGB, "rgb"}, {STOKER_BGR, "bgr"}, {STOKER_RGBA, "rgba"}, {STOKER_BGRA, "bgra"}};
    for (const auto& [format, channels] : formats) {
        const std::vector<uint8_t> bytes = quarters(100, 60, channels, 7);
        const ptrdiff_t stride = 100 * std::ssize(channels) + 7;
        CHECK((detect(detector, {bytes.data(), 100, 60, stride, format}) == both_quarters(100, 60)));
        const Objects upside_down = {{0, 0, 30, 50, 60}, {1, 50, 0, 100, 30}};
        CHECK((detect(detector, {&bytes[59 * stride], 100, 60, -stride, format}) == upside_down));
    }
    // A white quarter has all the objectness and no colour, so each class scores 1 / (1 + e^8).
    const std::vector<uint8_t> grey = quarters(32, 32, "r");
    const stoker_rule low{0.0003F, 0.45F, 0};
    const Objects white = {{0, 0, 0, 16, 16}, {1, 0, 0, 16, 16}};
    CHECK((detect(detector, {grey.data(), 32, 32, 0, STOKER_GREY}, &low) == white));
}

TEST_CASE("a batch has pictures of any size, or files") {
    const TempFolder folder;
    const std::string names = colours("names");
    stoker_options options = on_cpu();
    options.batch = 2;
    options.names = names.c_str();
    const Handle detector = open(options);
    CHECK(stoker_class_count(detector.get()) == 2);
    CHECK(std::string(stoker_class_name(detector.get(), 1)) == "blue");
    CHECK(stoker_class_name(detector.get(), 2) == nullptr);

    std::array<std::vector<uint8_t>, 3> bytes;
    std::array<std::string, 3> paths;
    std::array<stoker_image, 3> images{};
    std::array<const char*, 3> files{};
    for (int i = 0; i < 3; ++i) {
        bytes[i] = quarters(40 + 20 * i, 50, "rgb");
        images[i] = {bytes[i].data(), 40 + 20 * i, 50, 0, STOKER_RGB};
        paths[i] = to_text(folder.write(std::to_string(i) + "é.ppm", quarters_file(40 + 20 * i, 50)));
        files[i] = paths[i].c_str();
    }
    stoker_results* results = nullptr;
    SUBCASE("pixels") {
        CHECK(stoker_detect(detector.get(), images.data(), 3, nullptr, &results) == STOKER_OK);
    }
    SUBCASE("files") {
        CHECK(stoker_detect_files(detector.get(), files.data(), 3, nullptr, &results) == STOKER_OK);
    }
    for (int i = 0; i < 3; ++i) CHECK((objects_of(results, i) == both_quarters(40 + 20 * i, 50)));
    CHECK(objects_of(results, 3).empty());
    stoker_free_results(results);
}

TEST_CASE("a fault has a code and a message, and the next call works") {
    const Handle detector = open();
    const std::vector<uint8_t> bytes = quarters(8, 8, "rgb");
    const std::pair<stoker_image, const char*> bad_images[] = {
        {{nullptr, 8, 8, 0, STOKER_RGB}, "picture 0: pixels is null"},
        {{bytes.data(), 8, -8, 0, STOKER_RGB}, "height must be from 1"},
        {{bytes.data(), 8, 8, 8, STOKER_RGB}, "stride is 8 bytes, but a row takes 24"},
        {{bytes.data(), 8, 8, 0, 9}, "format must be from 0 to 4"}};
    stoker_results* results = nullptr;
    for (const auto& [image, message] : bad_images) {
        CHECK(stoker_detect(detector.get(), &image, 1, nullptr, &results) == STOKER_BAD_ARGUMENT);
        CHECK_CONTAINS(stoker_last_error(), message);
    }
    const stoker_image good{bytes.data(), 8, 8, 0, STOKER_RGB};
    const stoker_rule no_number{std::numeric_limits<float>::quiet_NaN(), 0.45F, 0};
    CHECK(stoker_detect(detector.get(), &good, 1, &no_number, &results) == STOKER_BAD_ARGUMENT);
    CHECK(stoker_detect(nullptr, &good, 1, nullptr, &results) == STOKER_BAD_ARGUMENT);
    CHECK(stoker_detect(detector.get(), &good, 1, nullptr, nullptr) == STOKER_BAD_ARGUMENT);

    const std::string no_picture = colours("names");
    const char* const file = no_picture.c_str();
    CHECK(stoker_detect_files(detector.get(), &file, 1, nullptr, &results) == STOKER_FAILED);
    CHECK_CONTAINS(stoker_last_error(), "colours.names");
    CHECK(results == nullptr);
    CHECK(works(detector));

    CHECK_FALSE(open(on_cpu(), "missing.weights"));
    CHECK_CONTAINS(stoker_last_error(), "missing.weights");
    stoker_options newer = on_cpu();
    newer.version = STOKER_API_VERSION + 1;
    stoker_detector* none = nullptr;
    CHECK(stoker_open("a.cfg", "a.weights", &newer, &none) == STOKER_WRONG_VERSION);
}

#if defined(__linux__)
TEST_CASE("an odd or damaged PNG prints nothing") {
    const TempFolder folder;
    const std::vector<uint8_t> bytes = quarters(32, 32, "rgb");
    std::string rows;
    for (auto row = bytes.begin(); row != bytes.end(); row += 96) (rows += '\0').append(row, row + 96);
    std::string png = png_file({32, 32}, 8, 3, rows, png_chunk("iCCP", "no profile"));
    const std::string odd = to_text(folder.write("odd.png", png));
    png[png.find("IDAT") + 11] = 9;  // the first row's filter
    const std::string damaged = to_text(folder.write("damaged.png", png));
    const char* const files[] = {odd.c_str(), damaged.c_str()};
    const Handle detector = open();

    std::FILE* const printed = std::tmpfile();
    REQUIRE(printed != nullptr);
    const int console = dup(STDERR_FILENO);
    dup2(fileno(printed), STDERR_FILENO);
    stoker_results *found = nullptr, *none = nullptr;
    stoker_detect_files(detector.get(), files, 1, nullptr, &found);
    const stoker_status status = stoker_detect_files(detector.get(), files + 1, 1, nullptr, &none);
    dup2(console, STDERR_FILENO);
    close(console);

    CHECK(lseek(fileno(printed), 0, SEEK_END) == 0);
    CHECK((objects_of(found, 0) == both_quarters(32, 32)));
    CHECK(status == STOKER_FAILED);
    stoker_free_results(found);
    std::fclose(printed);
}
#endif

TEST_CASE("detectors on several threads keep their results, logs and errors apart") {
    const TempFolder folder;
    const Handle common = open();
    const auto use = [&](int number) {
        const std::string name = "weights-" + std::to_string(number);
        // The extra bytes earn a warning that names the file.
        const std::string weights =
            to_text(folder.write(name, read_file(to_path(colours("weights"))) + "1234"));
        struct Log {
            std::thread::id thread = std::this_thread::get_id();
            std::vector<std::string> warnings;
        } log;
        stoker_options options = on_cpu();
        options.log_context = &log;
        options.log = [](void* context, int32_t level, const char* message) {
            Log& own = *static_cast<Log*>(context);
            if (level == STOKER_LOG_WARNING && own.thread == std::this_thread::get_id())
                own.warnings.emplace_back(message);
        };
        const Handle own = open(options, weights);
        bool right = !open(on_cpu(), "no-" + name);
        for (int i = 0; i < 20; ++i) right &= works(own, 40 + 2 * number) && works(common, 60 + 2 * number);
        return right && std::string_view(stoker_last_error()).find("no-" + name) != std::string_view::npos &&
               log.warnings.size() == 1 && log.warnings[0].find(name) != std::string::npos;
    };
    std::array<std::future<bool>, 4> threads;
    for (int i = 0; i < 4; ++i) threads[i] = std::async(std::launch::async, use, i);
    for (std::future<bool>& thread : threads) CHECK(thread.get());
}

// ThreadSanitizer understands neither GCC's OpenMP nor threads after a fork.
#if !defined(__SANITIZE_THREAD__)

TEST_CASE("the caller's floating-point mode and OpenMP threads stay as they were") {
    const auto computes_subnormals = [] {
        const volatile float least_normal = std::numeric_limits<float>::min();
        const volatile float half = least_normal / 2;
        return half > 0;
    };
#if defined(_OPENMP)
    omp_set_num_threads(3);
#endif
    std::fesetround(FE_DOWNWARD);
    CHECK(works(open(on_cpu(2))));
    CHECK(std::fegetround() == FE_DOWNWARD);
    std::fesetround(FE_TONEAREST);
    CHECK(computes_subnormals());
#if defined(_OPENMP)
    int untouched = 0;
#pragma omp parallel reduction(+ : untouched)
    untouched += computes_subnormals() ? 1 : 0;
    CHECK(untouched == 3);
#endif
}

#if defined(__linux__)
TEST_CASE("the child of a fork can use its parent's detector, and a new one") {
    Handle detector = open(on_cpu(2));
    REQUIRE(works(detector));
    const pid_t child = fork();
    if (child == 0) {
        alarm(60);
        const bool right = works(detector) && works(open(on_cpu(2)));
        detector.reset();
        _exit(right ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    CHECK(status == 0);
    CHECK(works(detector));
}
#endif
#endif

#if defined(STOKER_COUNTS_HEAP)
TEST_CASE("memory is flat") {
    const Handle detector = open();
    REQUIRE(works(detector));
    const std::vector<uint8_t> bytes = quarters(40, 30, "bgr");
    check_memory_is_flat([&] {
        detect(detector, {bytes.data(), 40, 30, 0, STOKER_BGR});
        detect(detector, {bytes.data(), 40, 30, 1, STOKER_BGR});
    });
}
#endif

}  // namespace stoker::test
