// Compiled into each shared library and the Python module. Nothing calls it,
// so it cannot be part of a static library.

#include "stoker/image/guest.h"

namespace {

[[maybe_unused]] const bool kWasGuest = stoker::is_guest.exchange(true);

}  // namespace
