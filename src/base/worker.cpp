#include "stoker/base/worker.h"

#include <cfenv>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "base/platform.h"
#include "stoker/base/error.h"
#include "stoker/base/message_sink.h"

namespace stoker {
namespace {

/// A job, and what came of it.
struct Errand final : MessageSink {
    explicit Errand(const std::function<void()>& work) : job(work) {}

    void write(Stream /*stream*/, std::string_view text) override { messages.emplace_back(text); }
    void write_for_scripts(std::string_view /*text*/) override {}

    void perform() {
        const ThreadMessageSink own(*this);
        try {
            job();
        } catch (...) {
            fault = std::current_exception();
        }
    }

    const std::function<void()>& job;
    std::vector<std::string> messages;
    std::exception_ptr fault;
};

}  // namespace

void tell(const Listener& listener, std::string_view message) {
    constexpr std::string_view kWarning = "warning: ";
    while (message.starts_with('\n')) message.remove_prefix(1);
    while (message.ends_with('\n')) message.remove_suffix(1);
    if (!listener || message.empty()) return;
    const bool is_warning = message.starts_with(kWarning);
    listener(is_warning, message.substr(is_warning ? kWarning.size() : 0));
}

class Worker::Thread {
public:
    Thread() : thread_([this] { serve(); }) {}
    ~Thread() {
        {
            const std::lock_guard lock(mutex_);
            closing_ = true;
        }
        changed_.notify_one();
        thread_.join();
    }

    /// False in the child of a fork(), which has neither the thread nor any use of the locks.
    bool exists() const { return process_ == platform::process_id(); }
    bool is_busy() const { return errand_ != nullptr; }

    void run(Errand& errand) {
        const std::lock_guard turn(callers_);
        std::unique_lock lock(mutex_);
        errand_ = &errand;
        changed_.notify_one();
        changed_.wait(lock, [this] { return !is_busy(); });
    }

private:
    void serve() {
        std::fesetenv(FE_DFL_ENV);  // a thread inherits its maker's traps and rounding
        std::unique_lock lock(mutex_);
        for (;;) {
            changed_.wait(lock, [this] { return is_busy() || closing_; });
            if (!is_busy()) return;
            errand_->perform();
            errand_ = nullptr;
            changed_.notify_one();
        }
    }

    const int process_ = platform::process_id();
    std::mutex callers_, mutex_;
    std::condition_variable changed_;
    Errand* errand_ = nullptr;
    bool closing_ = false;
    std::thread thread_;
};

Worker::Worker() : thread_(new Thread) {}

Worker::~Worker() {
    if (Thread* const own = thread_; own->exists()) delete own;
}

Worker::Thread& Worker::thread() {
    Thread* known = thread_;
    if (known->exists()) return *known;
    if (known->is_busy())
        fail("the process was forked while another thread used this detector. Make a new one.");
    auto fresh = std::make_unique<Thread>();
    return thread_.compare_exchange_strong(known, fresh.get()) ? *fresh.release() : *known;
}

void Worker::run(const std::function<void()>& job, const Listener& listener) {
    Errand errand(job);
    thread().run(errand);
    for (const std::string& message : errand.messages) tell(listener, message);
    if (errand.fault) std::rethrow_exception(errand.fault);
}

}  // namespace stoker
