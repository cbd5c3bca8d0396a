#pragma once

#include <atomic>
#include <functional>
#include <string_view>

namespace stoker {

/// Takes one of the core's messages, without its last line feed. A warning lacks its "warning: ".
using Listener = std::function<void(bool is_warning, std::string_view text)>;

/// Gives a Listener what a MessageSink was given. Empty messages are dropped.
void tell(const Listener& listener, std::string_view message);

/// A thread of our own, on which a library does what another program's threads ask of it. OpenMP keeps its
/// settings and a team of threads for each thread that uses it, and the CPU back end changes their
/// floating-point mode. Here, none of that touches the caller or the other libraries of its process.
class Worker {
public:
    Worker();
    Worker(const Worker&) = delete;
    ~Worker();

    /// Waits for the job, and throws what it throws. Callers take turns. The job's messages then go to
    /// `listener`, on the calling thread.
    ///
    /// The child of a fork() gets a new thread. It is refused if the fork cut a job short.
    void run(const std::function<void()>& job, const Listener& listener = {});

private:
    class Thread;
    Thread& thread();

    std::atomic<Thread*> thread_;
};

}  // namespace stoker
