#include <cstring>

#include "fuzz/targets.h"
#include "stoker/base/bytes.h"
#include "train/state_file.h"

namespace stoker::fuzz {
namespace {

/// Mends each block's checksum, which would otherwise stop every input before the fields are looked at.
std::string with_checksums(std::string bytes) {
    constexpr size_t kHead = 16, kBlockHead = 16;
    for (size_t at = kHead; at + kBlockHead <= bytes.size();) {
        uint64_t length = 0;
        std::memcpy(&length, &bytes[at], sizeof length);
        if (length > bytes.size() - at - kBlockHead) break;
        const uint64_t checksum = hash_bytes(std::string_view(bytes).substr(at + kBlockHead, length));
        std::memcpy(&bytes[at + sizeof length], &checksum, sizeof checksum);
        at += kBlockHead + length;
    }
    return bytes;
}

void run_state(std::string_view bytes) {
    const SavedState state = parse_state(with_checksums(std::string(bytes)));
    promise(!state.optimizers.empty() && std::ssize(state.optimizers) == state.run.schedule.replicas,
            "each replica has an optimizer");
    for (const auto array : kOptimizerArrays) mean_of(state.optimizers, array);
    const std::string again = format_state(state);
    promise(format_state(parse_state(again)) == again, "what is written reads back the same");
    parse_state(bytes);
}

std::string state_seed(int replicas) {
    SavedState state;
    state.run.iteration = 100;
    state.run.batch = 4;
    state.run.schedule.replicas = replicas;
    state.run.settings = "batch=4";
    state.run.history = "history";
    state.optimizers.resize(replicas);
    for (OptimizerState& optimizer : state.optimizers)
        optimizer.first_moments = optimizer.averages = {1, -2, 0.5F};
    return format_state(state);
}

}  // namespace

std::vector<Target> state_targets() {
    return {{"state", run_state, {state_seed(1), state_seed(2)}}};
}

}  // namespace stoker::fuzz
