#pragma once

#include <nanobind/nanobind.h>

#include <exception>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "stoker/base/stop_token.h"
#include "stoker/detect/detector.h"

// How Python calls the core. No thread of the core ever takes the GIL: what they have to say waits in a queue
// for the thread that called.

namespace stoker::python {

namespace nb = nanobind;

/// Bytes that are not UTF-8, as in a file's name, are shown escaped.
nb::str to_str(std::string_view text);

/// From now on the core's messages are kept for the logger "stoker".
void keep_messages();
void keep_message(bool is_warning, std::string_view text);

/// Runs the job without the GIL, and logs its messages.
void call(const std::function<void()>& job);

/// The same for a long job, which gets a thread of its own. Meanwhile this one calls `on_tick` and the
/// handlers of signals. If one of them raises, as Ctrl-C's does, it asks the job to stop, waits for it, and
/// passes that on. After a second Ctrl-C it does not wait, so the job must own all that it uses.
void call_long(std::function<void(StopToken)> job, const std::function<void()>& on_tick = {});

/// What a job that has nothing to save throws, once it is asked to stop.
struct Stopped : std::exception {};

/// The keywords device, precision and threads.
struct Hardware {
    Hardware(const std::string& device_name, const std::string& precision_name, int threads);

    DetectorOptions detector_options(int batch) const;

    DeviceOptions device;
    std::optional<DataType> precision;  ///< Empty for "auto" and "int8".
    bool int8;
};

}  // namespace stoker::python
