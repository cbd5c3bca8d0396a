#include "backend/cuda/graph.h"

#include "backend/cuda/status.h"

namespace stoker::cuda {

Graph capture(cudaStream_t stream, const std::function<void()>& work) {
    using Recording = Owned<cudaGraph_t, cudaGraphDestroy>;
    // In the default mode an allocation on any other thread would spoil the capture.
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), "starting a graph");
    cudaGraph_t nodes = nullptr;
    try {
        work();
    } catch (...) {
        if (cudaStreamEndCapture(stream, &nodes) == cudaSuccess) cudaGraphDestroy(nodes);
        cudaGetLastError();
        throw;
    }
    check(cudaStreamEndCapture(stream, &nodes), "recording a graph");
    const Recording recording(nodes);
    cudaGraphExec_t graph = nullptr;
    check(cudaGraphInstantiate(&graph, nodes, cudaGraphInstantiateFlagUseNodePriority), "preparing a graph");
    return Graph(graph);
}

}  // namespace stoker::cuda
