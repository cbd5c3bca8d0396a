#pragma once

#include <cstddef>
#include <functional>

namespace stoker {

/// Calls `work(i)` for each i below `count`, on as many threads as suit work that waits for the disk. The
/// caller's thread is one of them, and alone calls `on_progress`. An exception reaches the caller.
void for_each_in_parallel(size_t count, const std::function<void(size_t)>& work,
                          const std::function<void(size_t)>& on_progress);

}  // namespace stoker
