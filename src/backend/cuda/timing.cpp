#include "backend/cuda/timing.h"

#include <algorithm>
#include <cmath>

#include "backend/cuda/status.h"

namespace stoker::cuda {

std::vector<double> time_in_turns(const Streams& streams, const Lane& lane,
                                  const std::vector<std::function<void()>>& works, size_t rounds, int runs) {
    const size_t turns = rounds * works.size();
    std::vector<OwnedEvent> marks(turns + 1);
    for (OwnedEvent& event : marks) event = create_event(cudaEventDefault);
    const auto mark = [&](size_t index) {
        check(cudaEventRecord(marks[index].get(), lane.stream), "timing its work");
    };
    // A small kernel is over before the next is queued. With a head start the host is not timed.
    stall(lane);
    mark(0);
    for (size_t turn = 0; turn < turns; ++turn) {
        for (int run = 0; run < runs; ++run) works[turn % works.size()]();
        mark(turn + 1);
    }
    streams.wait(marks.back().get());

    std::vector<double> best(works.size(), INFINITY);
    for (size_t turn = 0; turn < turns; ++turn) {
        float milliseconds = 0;
        check(cudaEventElapsedTime(&milliseconds, marks[turn].get(), marks[turn + 1].get()),
              "timing its work");
        double& seconds = best[turn % works.size()];
        seconds = std::min(seconds, milliseconds / 1e3 / runs);
    }
    return best;
}

}  // namespace stoker::cuda
