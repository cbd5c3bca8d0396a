#include "calls.h"

#include <atomic>
#include <cfenv>
#include <charconv>
#include <chrono>
#include <exception>
#include <future>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "stoker/base/error.h"
#include "stoker/base/message_sink.h"
#include "stoker/embed/hosted_detector.h"

namespace stoker::python {
namespace {

using namespace std::chrono_literals;

std::mutex messages_mutex;
std::vector<std::pair<bool, std::string>> messages;

class Keeper final : public MessageSink {
    void write(Stream /*stream*/, std::string_view text) override { tell(keep_message, text); }
    void write_for_scripts(std::string_view /*text*/) override {}
};

void log_messages() {
    std::unique_lock lock(messages_mutex);
    const auto waiting = std::exchange(messages, {});
    lock.unlock();
    for (const auto& [is_warning, text] : waiting) {
        const nb::object logger = nb::module_::import_("logging").attr("getLogger")("stoker");
        logger.attr(is_warning ? "warning" : "info")("%s", to_str(text));
    }
}

/// Before version 3.14, Python ends a daemon thread that wants the GIL back while the interpreter exits, by
/// unwinding its stack, and C++ answers that with an abort. This waits for the exit instead, as 3.14 does.
void take_gil(PyThreadState* state) {
    struct Waiter {
        bool unwinding = true;
        ~Waiter() {
            while (unwinding) std::this_thread::sleep_for(1h);  // NOLINT(bugprone-infinite-loop)
        }
    } waiter;
    PyEval_RestoreThread(state);
    waiter.unwinding = false;
}

std::exception_ptr fault_of(const std::function<void()>& job) {
    try {
        job();
    } catch (...) {
        return std::current_exception();
    }
    return nullptr;
}

std::exception_ptr without_gil(const std::function<void()>& job) {
    PyThreadState* const state = PyEval_SaveThread();
    std::exception_ptr fault = fault_of(job);
    take_gil(state);
    return fault;
}

bool is_interrupt(const std::exception_ptr& fault) {
    try {
        std::rethrow_exception(fault);
    } catch (const nb::python_error& error) {
        return error.matches(PyExc_KeyboardInterrupt);
    } catch (...) {
        return false;
    }
}

DeviceOptions parse_device(const std::string& name) {
    constexpr std::string_view kNumbered = "cuda:";
    if (name == "auto") return {.kind = DeviceKind::automatic};
    if (name == "cpu") return {.kind = DeviceKind::cpu};
    if (name == "cuda") return {.kind = DeviceKind::cuda};
    int number = -1;
    const char* const end = name.data() + name.size();
    if (name.starts_with(kNumbered) &&
        std::from_chars(name.data() + kNumbered.size(), end, number).ptr == end && number >= 0)
        return {.kind = DeviceKind::cuda, .gpu = number};
    throw UsageError(
        fmt::format("device is 'auto', 'cpu', 'cuda' or one such as 'cuda:1', and not '{}'", name));
}

std::optional<DataType> parse_precision(const std::string& name) {
    for (const DataType type : {DataType::f32, DataType::bf16, DataType::f16}) {
        if (name == name_of(type)) return type;
    }
    if (name == "auto" || name == "int8") return std::nullopt;
    throw UsageError(
        fmt::format("precision is 'auto', 'fp32', 'bf16', 'fp16' or 'int8', and not '{}'", name));
}

}  // namespace

nb::str to_str(std::string_view text) {
    PyObject* const decoded =
        PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "backslashreplace");
    if (decoded == nullptr) throw nb::python_error();
    return nb::steal<nb::str>(decoded);
}

void keep_messages() {
    set_message_sink(std::make_shared<Keeper>());
}

void keep_message(bool is_warning, std::string_view text) {
    const std::lock_guard lock(messages_mutex);
    messages.emplace_back(is_warning, text);
}

void call(const std::function<void()>& job) {
    const std::exception_ptr fault = without_gil(job);
    log_messages();
    if (fault) std::rethrow_exception(fault);
}

void call_long(std::function<void(StopToken)> job, const std::function<void()>& on_tick) {
    const auto stop = std::make_shared<std::atomic<bool>>(false);
    std::packaged_task<void()> task([work = std::move(job), stop] {
        std::fesetenv(FE_DFL_ENV);
        work(StopToken(*stop));
    });
    std::future<void> running = task.get_future();
    std::thread thread(std::move(task));
    std::exception_ptr raised;
    int interrupts = 0;
    for (bool done = false; !done;) {
        without_gil([&] { done = running.wait_for(50ms) == std::future_status::ready; });
        const std::exception_ptr fault = fault_of([&] {
            if (PyErr_CheckSignals() != 0) throw nb::python_error();
            log_messages();
            if (on_tick && !raised) on_tick();
        });
        if (fault && is_interrupt(fault) && ++interrupts > 1 && !done) {
            thread.detach();
            std::rethrow_exception(fault);
        }
        if (!raised) raised = fault;
        if (raised) *stop = true;
    }
    without_gil([&] { thread.join(); });
    if (!raised) return running.get();
    // The job may have failed to save what it was stopped in.
    try {
        running.get();
    } catch (const Error& error) {
        keep_message(true, error.what());
    } catch (const Stopped&) {  // NOLINT(bugprone-empty-catch): that was asked for
    }
    log_messages();
    std::rethrow_exception(raised);
}

Hardware::Hardware(const std::string& device_name, const std::string& precision_name, int threads)
    : device(parse_device(device_name)),
      precision(parse_precision(precision_name)),
      int8(precision_name == "int8") {
    check_argument("threads", threads, 0, 1024);
    device.threads = threads;
}

DetectorOptions Hardware::detector_options(int batch) const {
    return {.device = device, .precision = precision.value_or(DataType::f32), .batch = batch};
}

}  // namespace stoker::python
