#include <algorithm>
#include <cstring>
#include <deque>
#include <list>
#include <memory>

#include "cuda/stand_in/machine.h"

// Streams, events and graphs. Work is only queued; the Schedule says when it runs.

namespace {

/// The place in a stream where an event was recorded.
struct Mark {
    cudaStream_t stream;
    bool reached = false;
    double time = 0;
    int queries = 0;
    bool captured = false;
};

struct Operation {
    enum class Kind { launch, upload, copy, mark, wait, collective } kind;
    std::function<void()> work;
    std::shared_ptr<Mark> mark;
    std::shared_ptr<stoker::stand_in::Collective> collective;
    std::shared_ptr<const bool> aborted;
};

}  // namespace

struct CUstream_st {
    int device;
    std::deque<Operation> pending;
    bool capturing = false;
};

struct CUevent_st {
    int device;
    bool timed;
    std::shared_ptr<Mark> mark;
};

struct CUgraph_st {
    std::vector<std::function<void()>> nodes;
    bool spoiled = false;
};

struct CUgraphExec_st {
    std::shared_ptr<const CUgraph_st> graph;
};

namespace stoker::stand_in {
namespace {

using Kind = Operation::Kind;

/// An event's first queries only look. Then the host counts as waiting, and the work is run.
constexpr int kIdleQueries = 2;
constexpr double kMillisecondsOfTransfer = 1;

std::vector<cudaStream_t> streams;
/// Kept, since marks and collectives may still point to them.
std::vector<std::unique_ptr<CUstream_st>> destroyed_streams;
thread_local cudaStream_t captured_stream = nullptr;
thread_local CUgraph_st capture;
/// The stream that has joined the capture, and its work that the captured stream has not waited for.
thread_local cudaStream_t forked_stream = nullptr;
thread_local std::list<Operation> forked;

bool is_at(cudaStream_t stream, const std::shared_ptr<Collective>& collective) {
    return stream != nullptr && !machine().devices[stream->device].has_stopped() &&
           !stream->pending.empty() && stream->pending.front().collective == collective;
}

/// The stream whose first operation can run and brings `stream` nearer to its end; null if it is stuck.
cudaStream_t next_to_run(cudaStream_t stream, size_t depth = 0) {
    const bool goes_in_circles = depth > streams.size() + destroyed_streams.size();
    if (stream == nullptr || stream->pending.empty() || goes_in_circles) return nullptr;
    if (machine().devices[stream->device].has_stopped()) return nullptr;
    const Operation& next = stream->pending.front();
    if (next.kind == Kind::wait && !next.mark->reached) return next_to_run(next.mark->stream, depth + 1);
    if (next.kind != Kind::collective || next.collective->done || *next.aborted) return stream;
    cudaStream_t result = stream;
    for (cudaStream_t other : next.collective->streams) {
        if (other != nullptr && machine().devices[other->device].lost_network) result = nullptr;
        if (is_at(other, next.collective)) continue;
        if (cudaStream_t first = next_to_run(other, depth + 1)) return first;
        result = nullptr;
    }
    return result;
}

void run_next(cudaStream_t stream) {
    const Operation operation = std::move(stream->pending.front());
    stream->pending.pop_front();
    machine().running_device = stream->device;
    if (operation.kind == Kind::mark) {
        *operation.mark = {stream, true, machine().clock};
    } else if (operation.kind == Kind::collective) {
        if (*operation.aborted || std::exchange(operation.collective->done, true)) return;
        machine().clock += kMillisecondsOfTransfer;
        for (cudaStream_t member : operation.collective->streams) open_memory(member->device);
        operation.collective->work();
    } else if (operation.kind != Kind::wait) {
        ++machine().operations_run;
        open_memory(stream->device);
        operation.work();
    }
}

bool may_run_early(cudaStream_t stream) {
    if (stream->pending.empty()) return false;
    const Operation& next = stream->pending.front();
    if (settings().schedule != Schedule::uploads_early) return settings().schedule == Schedule::eager;
    return next.kind == Kind::wait ? next.mark->reached
                                   : next.kind == Kind::upload || next.kind == Kind::mark;
}

/// Returns false if the stream gets stuck first.
bool run_while(cudaStream_t stream, const std::function<bool()>& condition) {
    if (condition() && next_to_run(stream) != nullptr) {
        run_device_work([&] {
            for (cudaStream_t next = nullptr; condition() && (next = next_to_run(stream)) != nullptr;)
                run_next(next);
        });
    }
    return !condition();
}

bool drain(cudaStream_t stream) {
    return run_while(stream, [&] { return !stream->pending.empty(); });
}

bool has_launches(cudaStream_t stream) {
    return stream->device == current_device() &&
           std::ranges::count(stream->pending, Kind::launch, &Operation::kind) > 0;
}

bool reach(const Mark& mark) {
    if (mark.reached) return true;
    if (!run_while(mark.stream, [&] { return !mark.reached; })) return false;
    machine().counts.drains += std::ranges::none_of(streams, has_launches) ? 1 : 0;
    return true;
}

/// Blocks until `query` gives another answer than "not ready".
cudaError_t blocking_call(int Counts::*counter, const std::function<cudaError_t()>& query) {
    cudaError_t status = uncapturable_call([&] {
        ++(machine().counts.*counter);
        return cudaSuccess;
    });
    if (status != cudaSuccess) return status;
    block_until([&] {
        status = library_call([&] { return api_call(query); });
        return status != cudaErrorNotReady;
    });
    return api_call([&] { return status; });
}

cudaError_t query_stream(cudaStream_t stream) {
    if (stream->capturing)
        return fault(stream->device, cudaErrorStreamCaptureInvalidated, "another thread spoilt a capture");
    return drain(stream) ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t spoil_capture() {
    capture.spoiled = true;
    return cudaErrorStreamCaptureUnsupported;
}

void push(cudaStream_t stream, Operation operation) {
    const std::shared_ptr<Collective> collective = operation.collective;
    stream->pending.push_back(std::move(operation));
    for (cudaStream_t moved : collective ? collective->streams : std::vector{stream}) {
        if (moved != nullptr) run_while(moved, [&] { return may_run_early(moved); });
    }
}

/// A graph is replayed as one list. A forked stream's work gets the last place that it may have there, or the
/// first if the schedule is eager.
cudaError_t add_to_capture(cudaStream_t stream, Operation operation) {
    const std::shared_ptr<Mark> mark = operation.mark;
    if (operation.kind == Kind::wait && !mark->captured) return spoil_capture();
    if (operation.kind == Kind::wait && stream != captured_stream && forked_stream == nullptr)
        forked_stream = stream;
    if (stream != captured_stream && stream != forked_stream) return spoil_capture();
    if (operation.kind == Kind::mark) mark->captured = true;
    if (stream == forked_stream && (mark || settings().schedule != Schedule::eager)) {
        forked.push_back(std::move(operation));
    } else if (!mark) {
        capture.nodes.push_back(std::move(operation.work));
    } else if (operation.kind == Kind::wait && mark->stream == forked_stream) {
        for (; std::ranges::count(forked, mark, &Operation::mark) > 0; forked.pop_front()) {
            if (forked.front().work) capture.nodes.push_back(std::move(forked.front().work));
        }
    }
    return capture.spoiled ? cudaErrorStreamCaptureInvalidated : cudaSuccess;
}

cudaError_t enqueue(cudaStream_t stream, Operation operation) {
    if (std::ranges::count(streams, stream) == 0 || stream->device != current_device())
        return fault(cudaErrorInvalidResourceHandle, "work was given to no stream of the current device");
    if (machine().devices[stream->device].launching)
        return fault(cudaErrorIllegalState, "work was queued before NCCL had launched its collective");
    if (captured_stream != nullptr) return add_to_capture(stream, std::move(operation));
    if (operation.mark && operation.mark->captured) return cudaErrorCapturedEvent;
    if (stream->capturing) return query_stream(stream);
    push(stream, std::move(operation));
    return cudaSuccess;
}

void replay(const CUgraph_st& graph) {
    if (settings().before_replay) settings().before_replay(machine().running_device);
    machine().overflowing = ++machine().replays == settings().overflowing_replay;
    for (const auto& node : graph.nodes) {
        ++machine().operations_run;
        node();
    }
    machine().overflowing = false;
}

template <typename Handle>
cudaError_t create(Handle** handle, Handle value) {
    return uncapturable_call([&] {
        *handle = new Handle(std::move(value));
        ++machine().counts.allocations;
        ++machine().live_handles;
        return cudaSuccess;
    });
}

template <typename Handle>
cudaError_t destroy(Handle* handle) {
    const std::lock_guard lock(machine_lock());
    delete handle;
    --machine().live_handles;
    return cudaSuccess;
}

}  // namespace

cudaError_t uncapturable_call(const std::function<cudaError_t()>& body) {
    return api_call([&] { return captured_stream != nullptr ? spoil_capture() : body(); });
}

cudaError_t queue_launch(cudaStream_t stream, std::function<void()> work) {
    return api_call([&] {
        machine().counts.plain_launches += captured_stream == nullptr ? 1 : 0;
        return enqueue(stream, {Kind::launch, std::move(work)});
    });
}

void queue_collective(cudaStream_t stream, std::shared_ptr<Collective> collective,
                      std::shared_ptr<const bool> aborted) {
    if (stream->capturing) query_stream(stream);
    push(stream, {Kind::collective, {}, {}, std::move(collective), std::move(aborted)});
}

int device_of(cudaStream_t stream) {
    return stream->device;
}

void reset_queues() {
    streams.clear();
    destroyed_streams.clear();
}

}  // namespace stoker::stand_in

using namespace stoker::stand_in;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
    const std::lock_guard lock(machine_lock());
    if (flags != cudaStreamNonBlocking)
        return fault(cudaErrorInvalidValue, "a stream waits for the default one");
    const cudaError_t status = create(stream, {current_device()});
    if (status == cudaSuccess) streams.push_back(*stream);
    return status;
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int /*priority*/) {
    return cudaStreamCreateWithFlags(stream, flags);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    const std::lock_guard lock(machine_lock());
    // Work that was given up may copy to pageable memory that is gone. A real copy would have blocked.
    if (!machine().may_leak) drain(stream);
    std::erase(streams, stream);
    destroyed_streams.emplace_back(stream);
    --machine().live_handles;
    return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    return blocking_call(&Counts::blocking_syncs, [&] { return query_stream(stream); });
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
    return uncapturable_call([&] {
        const cudaError_t status = query_stream(stream);
        machine().counts.blocking_syncs += status == cudaSuccess ? 1 : 0;  // the end of a wait by polling
        return status;
    });
}

cudaError_t cudaDeviceSynchronize() {
    return blocking_call(&Counts::blocking_syncs, [] {
        for (cudaStream_t stream : streams) {
            const cudaError_t status =
                stream->device == current_device() ? query_stream(stream) : cudaSuccess;
            if (status != cudaSuccess) return status;
        }
        return cudaSuccess;
    });
}

cudaError_t cudaMemcpyAsync(void* target, const void* source, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
    return api_call([&] {
        const Memory to = classify(target, bytes), from = classify(source, bytes);
        const auto suits = [](Memory memory, bool on_host) {
            return on_host ? memory == Memory::pinned || memory == Memory::pageable
                           : memory == Memory::device;
        };
        if (!suits(to, kind == cudaMemcpyDeviceToHost) || !suits(from, kind == cudaMemcpyHostToDevice))
            return fault(cudaErrorInvalidValue, "a copy leaves its buffer, or goes the wrong way");
        // The real runtime may block on pageable memory. Reading it late all the same is the stricter choice.
        if (to == Memory::pageable || from == Memory::pageable) {
            if (captured_stream != nullptr) return spoil_capture();
            ++machine().counts.blocking_syncs;
        }
        return enqueue(stream, {kind == cudaMemcpyHostToDevice ? Kind::upload : Kind::copy,
                                [=] { std::memcpy(target, source, bytes); }});
    });
}

cudaError_t cudaMemcpyPeerAsync(void* target, int to, const void* source, int from, size_t bytes,
                                cudaStream_t stream) {
    return uncapturable_call([&] {
        if (classify(target, bytes, to) != Memory::device || classify(source, bytes, from) != Memory::device)
            return fault(cudaErrorInvalidValue, "a peer copy leaves its buffer, or names the wrong device");
        ++machine().counts.peer_copies;
        const bool lost = to == settings().deaf_device && machine().devices[to].open_peers.contains(from);
        return enqueue(stream, {Kind::copy, [=] {
                                    machine().clock += kMillisecondsOfTransfer;
                                    open_memory(from);
                                    open_memory(to);
                                    if (!lost) std::memcpy(target, source, bytes);
                                }});
    });
}

cudaError_t cudaMemsetAsync(void* target, int value, size_t bytes, cudaStream_t stream) {
    return api_call([&] {
        if (classify(target, bytes) != Memory::device)
            return fault(cudaErrorInvalidValue, "a fill leaves its buffer");
        return enqueue(stream, {Kind::copy, [=] { std::memset(target, value, bytes); }});
    });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
    return create(event, {current_device(), (flags & cudaEventDisableTiming) == 0});
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    return destroy(event);
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    return api_call([&] {
        if (event->device != stream->device) return cudaErrorInvalidResourceHandle;
        event->mark = std::make_shared<Mark>(Mark{stream});
        return enqueue(stream, {Kind::mark, {}, event->mark});
    });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
    return api_call([&] {
        return event->mark ? enqueue(stream, {Kind::wait, {}, event->mark}) : cudaSuccess;
    });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
    return blocking_call(&Counts::event_waits, [&] {
        return !event->mark || reach(*event->mark) ? cudaSuccess : cudaErrorNotReady;
    });
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
    return uncapturable_call([&] {
        if (event->device != current_device())
            return fault(cudaErrorInvalidResourceHandle, "an event was queried with another device current");
        if (!event->mark || event->mark->reached) return cudaSuccess;
        if (++event->mark->queries <= kIdleQueries || !reach(*event->mark)) return cudaErrorNotReady;
        ++machine().counts.event_waits;
        return cudaSuccess;
    });
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
    return api_call([&] {
        if (!start->timed || !end->timed || !start->mark || !end->mark) return cudaErrorInvalidResourceHandle;
        if (!start->mark->reached || !end->mark->reached) return cudaErrorNotReady;
        *milliseconds = static_cast<float>(end->mark->time - start->mark->time);
        ++machine().counts.timings;
        return cudaSuccess;
    });
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
    return uncapturable_call([&] {
        if (mode != cudaStreamCaptureModeThreadLocal)
            return fault(cudaErrorInvalidValue, "other threads could spoil a capture in this mode");
        captured_stream = stream;
        stream->capturing = true;
        capture = {};
        return cudaSuccess;
    });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
    const std::lock_guard lock(machine_lock());
    *graph = nullptr;
    stream->capturing = false;
    if (std::exchange(captured_stream, nullptr) != stream) return cudaErrorStreamCaptureUnmatched;
    forked_stream = nullptr;
    if (!std::exchange(forked, {}).empty()) return cudaErrorStreamCaptureUnjoined;
    return capture.spoiled ? cudaErrorStreamCaptureInvalidated : create(graph, std::move(capture));
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* runnable, cudaGraph_t graph, unsigned long long /*flags*/) {
    return create(runnable, {std::make_shared<CUgraph_st>(*graph)});
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t runnable, cudaStream_t stream) {
    return uncapturable_call([&] {
        ++machine().counts.graph_launches;
        return enqueue(stream, {Kind::launch, [graph = runnable->graph] { replay(*graph); }});
    });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
    return destroy(graph);
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t runnable) {
    return destroy(runnable);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
