#pragma once

#include <functional>

#include "stoker/data/loader_bench.h"
#include "stoker/train/device_loader.h"

namespace stoker {

/// Calls `iterate` until the devices hold all the images that they will, or for ten times a measurement's
/// `seconds`.
void fill_devices(const DeviceLoader& loader, const std::function<void()>& iterate, double seconds);

/// The warm loader with one device as its painter, and no training. `cache_bytes` is as in GroupOptions.
/// Throws an Error if the device cannot paint.
LoaderMeasurement measure_device_loader(Backend& backend, LoaderBench& bench, LoaderOptions options,
                                        std::optional<uint64_t> cache_bytes, double seconds);

}  // namespace stoker
