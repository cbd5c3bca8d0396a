// Counts what the whole test program asks of operator new.

#include <algorithm>
#include <cstdlib>
#include <new>

#include "data/sample_maker.h"
#include "data/samples.h"

namespace {

thread_local size_t allocations = 0;
thread_local size_t largest_allocation = 0;

}  // namespace

void* operator new(size_t bytes) {
    ++allocations;
    largest_allocation = std::max(largest_allocation, bytes);
    if (void* memory = std::malloc(std::max<size_t>(bytes, 1))) return memory;
    throw std::bad_alloc();
}

void* operator new(size_t bytes, const std::nothrow_t&) noexcept {
    return std::malloc(std::max<size_t>(bytes, 1));
}

void* operator new[](size_t bytes) {
    return operator new(bytes);
}

void operator delete(void* memory) noexcept {
    std::free(memory);
}

void operator delete(void* memory, size_t) noexcept {
    std::free(memory);
}

void operator delete[](void* memory) noexcept {
    std::free(memory);
}

void operator delete[](void* memory, size_t) noexcept {
    std::free(memory);
}

using namespace stoker;
using namespace stoker::test;

TEST_CASE("a warm sample allocates nothing but OpenCV's tables for a few rows") {
    const BlockSet set(4, {300, 300});
    LoaderOptions options = varied_options();
    options.width = options.height = 256;
    options.augment.blur = 0;
    SUBCASE("in Darknet's way") {}
    SUBCASE("zoomed") {
        options.augment = {.affine = true, .scale_jitter = 0.5F, .mosaic_share = 0.5F};
    }
    SUBCASE("turned") {
        options.augment = {.affine = true, .mosaic_share = 0.5F, .rotate = 180};
    }
    ImageCache cache;
    const SampleOrder order(set.dataset, options);
    SampleMaker maker(set.dataset, order, cache, options);
    Image sample({256, 256}, 3);
    std::vector<Truth> truths(options.augment.max_boxes);
    const auto make_samples = [&] {
        allocations = largest_allocation = 0;
        for (uint64_t place = 0; place < 20; ++place) maker.make(place, sample.mutable_view(), truths);
    };
    make_samples();
    CHECK(largest_allocation > sample.bytes());
    make_samples();
    const size_t count = allocations, largest = largest_allocation;
    CHECK(largest < sample.bytes() / 8);
    if (describe_image_libraries().starts_with("stb_image")) CHECK(count == 0);
}
