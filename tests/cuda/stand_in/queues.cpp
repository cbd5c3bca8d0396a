#include <algorithm>
#include <cstring>
#include <deque>
#include <memory>

#include "cuda/stand_in/machine.h"

// Streams, events and graphs. Work is only queued; the Schedule says when it runs.

namespace {

/// The place in a stream where an event was recorded.
struct Mark {
    cudaStream_t stream;
    bool reached = false;
    double time = 0;
};

struct Operation {
    enum class Kind { launch, upload, copy, mark, wait } kind;
    std::function<void()> work;
    std::shared_ptr<Mark> mark;
};

}  // namespace

struct CUstream_st {
    int device;
    std::deque<Operation> pending;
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

std::vector<cudaStream_t> streams;
thread_local cudaStream_t captured_stream = nullptr;
thread_local CUgraph_st capture;

void run_next(cudaStream_t stream) {
    const Operation operation = std::move(stream->pending.front());
    stream->pending.pop_front();
    if (operation.kind == Kind::wait) {
        while (!operation.mark->reached) run_next(operation.mark->stream);
    } else if (operation.kind == Kind::mark) {
        *operation.mark = {stream, true, machine().clock};
    } else if (machine().fault == cudaSuccess) {
        ++machine().operations_run;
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

void run_while(cudaStream_t stream, const std::function<bool()>& condition) {
    if (!condition()) return;
    run_with_open_memory([&] {
        while (condition()) run_next(stream);
    });
}

void drain(cudaStream_t stream) {
    run_while(stream, [&] { return !stream->pending.empty(); });
}

cudaError_t spoil_capture() {
    capture.spoiled = true;
    return cudaErrorStreamCaptureUnsupported;
}

cudaError_t enqueue(cudaStream_t stream, Operation operation) {
    if (std::ranges::count(streams, stream) == 0 || stream->device != current_device())
        return fault(cudaErrorInvalidResourceHandle, "work was given to no stream of the current device");
    if (captured_stream != nullptr) {
        if (stream != captured_stream || operation.mark) return spoil_capture();
        capture.nodes.push_back(std::move(operation.work));
        return capture.spoiled ? cudaErrorStreamCaptureInvalidated : cudaSuccess;
    }
    stream->pending.push_back(std::move(operation));
    run_while(stream, [&] { return may_run_early(stream); });
    return cudaSuccess;
}

void replay(const CUgraph_st& graph) {
    machine().overflowing = ++machine().replays == settings().overflowing_replay;
    for (const auto& node : graph.nodes) {
        ++machine().operations_run;
        node();
    }
    machine().overflowing = false;
}

bool has_launches(cudaStream_t stream) {
    return std::ranges::count(stream->pending, Kind::launch, &Operation::kind) > 0;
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

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    const std::lock_guard lock(machine_lock());
    drain(stream);
    std::erase(streams, stream);
    return destroy(stream);
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    return uncapturable_call([&] {
        ++machine().counts.blocking_syncs;
        drain(stream);
        return cudaSuccess;
    });
}

cudaError_t cudaDeviceSynchronize() {
    return uncapturable_call([] {
        ++machine().counts.blocking_syncs;
        for (cudaStream_t stream : streams) {
            if (stream->device == current_device()) drain(stream);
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
    return uncapturable_call([&] {
        ++machine().counts.event_waits;
        const std::shared_ptr<Mark> mark = event->mark;
        if (!mark || mark->reached) return cudaSuccess;
        run_while(mark->stream, [&] { return !mark->reached; });
        machine().counts.drains += std::ranges::none_of(streams, has_launches) ? 1 : 0;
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
        capture = {};
        return cudaSuccess;
    });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
    *graph = nullptr;
    if (std::exchange(captured_stream, nullptr) != stream) return cudaErrorStreamCaptureUnmatched;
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
