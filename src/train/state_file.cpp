#include "train/state_file.h"

#include <algorithm>
#include <cmath>

#include "stoker/base/bytes.h"

namespace stoker {
namespace {

constexpr std::string_view kMagic = "stoker state";
constexpr uint32_t kVersion = 3;

// These two are the format: one list of fields serves reading and writing.

template <typename Stream, typename Run>
void run_fields(Stream& stream, Run& run, uint32_t version = kVersion) {
    auto& schedule = run.schedule;
    stream(run.iteration, run.batch);
    stream(schedule.seed, schedule.replicas, schedule.origin, schedule.steps_at_origin, schedule.first_scale,
           schedule.scale, schedule.caution, schedule.average_from);
    stream(run.divergences, run.average_loss);
    stream(run.map.next_iteration, run.map.latest, run.map.best);
    stream(run.settings, run.history);
    if (version >= 2) stream(run.map.peak, run.map.checks_since_peak, run.timed_seconds);
    if (version >= 3) stream(schedule.thawed_at, schedule.steps_at_thaw);
}

template <typename Stream, typename Optimizer>
void optimizer_fields(Stream& stream, Optimizer& optimizer) {
    auto& loss = optimizer.loss_scale;
    stream(loss.scale, loss.growth_interval, loss.clean_steps, loss.skipped_updates);
    stream(optimizer.first_moments, optimizer.second_moments, optimizer.averages);
}

std::string_view take_block(std::string_view& bytes) {
    uint64_t length = 0, checksum = 0;
    bytes = ByteReader(bytes)(length, checksum).rest();
    if (length > bytes.size()) fail("it is cut short");
    const std::string_view block = bytes.substr(0, length);
    if (hash_bytes(block) != checksum) fail("it is damaged");
    bytes.remove_prefix(length);
    return block;
}

bool is_positive(float value) {
    return is_finite(value) && value > 0;
}

bool is_possible(const RunState& run) {
    const RunSchedule& schedule = run.schedule;
    return run.batch > 0 && schedule.replicas > 0 && schedule.origin >= 0 &&
           schedule.origin <= run.iteration && schedule.steps_at_origin >= 0 &&
           schedule.steps_at_origin <= schedule.origin && is_positive(schedule.first_scale) &&
           is_positive(schedule.scale) && is_positive(schedule.caution) && run.divergences >= 0 &&
           is_finite(run.average_loss) && run.map.latest <= 1 && run.map.best <= 1 && run.map.peak <= 1 &&
           run.map.checks_since_peak >= 0 && run.map.checks_since_peak <= run.iteration &&
           std::isfinite(run.timed_seconds) && run.timed_seconds >= 0 && schedule.thawed_at >= -1 &&
           schedule.steps_at_thaw >= 0;
}

}  // namespace

std::vector<float> mean_of(std::span<const OptimizerState> optimizers,
                           std::vector<float> OptimizerState::*array) {
    std::vector<float> mean((optimizers[0].*array).size());
    for (const OptimizerState& one : optimizers) {
        for (size_t i = 0; i < mean.size(); ++i)
            mean[i] += (one.*array)[i] / static_cast<float>(optimizers.size());
    }
    return mean;
}

std::string pack_run(const RunState& run) {
    ByteWriter writer;
    run_fields(writer, run);
    return std::move(writer.bytes);
}

RunState unpack_run(std::string_view bytes) {
    RunState run;
    ByteReader reader(bytes);
    run_fields(reader, run);
    return run;
}

std::string pack_optimizer(const OptimizerState& optimizer) {
    ByteWriter writer;
    optimizer_fields(writer, optimizer);
    return std::move(writer.bytes);
}

OptimizerState unpack_optimizer(std::string_view bytes) {
    OptimizerState optimizer;
    ByteReader reader(bytes);
    optimizer_fields(reader, optimizer);
    return optimizer;
}

void format_state(const RunState& run, uint64_t weights_checksum, std::span<const OptimizerState> optimizers,
                  const std::function<void(std::string_view)>& write) {
    const auto write_block = [&](std::string_view block) {
        write(ByteWriter()(uint64_t{block.size()}, hash_bytes(block)).bytes);
        write(block);
    };
    write(kMagic);
    write(ByteWriter()(kVersion).bytes);
    write_block(ByteWriter()(weights_checksum).bytes + pack_run(run));
    for (const OptimizerState& optimizer : optimizers) write_block(pack_optimizer(optimizer));
}

std::string format_state(const SavedState& state) {
    std::string bytes;
    format_state(state.run, state.weights_checksum, state.optimizers,
                 [&](std::string_view piece) { bytes += piece; });
    return bytes;
}

SavedState parse_state(std::string_view bytes) {
    if (!bytes.starts_with(kMagic)) fail("it is not a state file");
    uint32_t version = 0;
    bytes = ByteReader(bytes.substr(kMagic.size()))(version).rest();
    if (version < 1 || version > kVersion)
        fail("it has version {}, and this Stoker reads versions 1 to {}", version, kVersion);

    SavedState state;
    ByteReader first_block(take_block(bytes));
    run_fields(first_block(state.weights_checksum), state.run, version);
    bool possible = is_possible(state.run);
    while (possible && std::ssize(state.optimizers) < state.run.schedule.replicas) {
        const OptimizerState& one = state.optimizers.emplace_back(unpack_optimizer(take_block(bytes)));
        possible = is_positive(one.loss_scale.scale);
        for (const auto array : kOptimizerArrays) {
            possible = possible && (one.*array).size() == (state.optimizers[0].*array).size() &&
                       std::ranges::all_of(one.*array, is_finite);
        }
    }
    if (!possible || !bytes.empty()) fail("it holds values that no run can have written");
    return state;
}

}  // namespace stoker
