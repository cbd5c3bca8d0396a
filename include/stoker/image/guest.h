#pragma once

#include <atomic>

namespace stoker {

/// The shared libraries set it as they load. Their host may use the same OpenCV, so its thread pool is then
/// left as it is, and libpng is given nothing that it would complain of on the host's standard error.
inline std::atomic<bool> is_guest = false;

}  // namespace stoker
