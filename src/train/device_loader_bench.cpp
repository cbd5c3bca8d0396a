#include "stoker/train/device_loader_bench.h"

#include <deque>
#include <utility>

#include "stoker/base/error.h"
#include "stoker/base/stopwatch.h"

namespace stoker {

void fill_devices(const DeviceLoader& loader, const std::function<void()>& iterate, double seconds) {
    constexpr double kFillingShare = 10;
    // Room for the images that do not fit comes one batch of the ring at a time, and so does a decoder.
    constexpr int kCalmCalls = 24;
    const Stopwatch watch;
    uint64_t images = 0;
    for (int calm = 0; calm < kCalmCalls && watch.seconds() < kFillingShare * seconds;) {
        iterate();
        const uint64_t now = loader.stats().resident.images;
        calm = std::exchange(images, now) == now ? calm + 1 : 0;
    }
}

LoaderMeasurement measure_device_loader(Backend& backend, LoaderBench& bench, LoaderOptions options,
                                        std::optional<uint64_t> cache_bytes, double seconds) {
    options.first_iteration = static_cast<int64_t>(bench.dataset().size());
    Backend* const backends[] = {&backend};
    DeviceLoader device(backends, bench.dataset(), bench.cache(), options, 0, cache_bytes);
    if (const std::string fault = device.start(true, [](const auto& work) { work(0); }); !fault.empty())
        fail("the loader cannot run on the GPU: {}", fault);
    options.feed = device.feed();
    Loader loader(bench.dataset(), bench.cache(), options);

    std::vector<std::unique_ptr<Event>> painted(options.held_batches);
    for (auto& event : painted) event = backend.create_event();
    std::deque<BatchLease> held;
    size_t count = 0;
    const auto iterate = [&] {
        device.paint(0, *held.emplace_back(loader.next()));
        painted[count++ % painted.size()]->record(Queue::transfer);
        if (held.size() < painted.size()) return;
        painted[count % painted.size()]->wait();
        held.pop_front();
    };
    fill_devices(device, iterate, seconds);
    const LoaderMeasurement result = measure_consumer(loader, options.batch_images, iterate, 1, seconds);
    backend.finish();
    return result;
}

}  // namespace stoker
