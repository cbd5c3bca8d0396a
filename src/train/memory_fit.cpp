#include "stoker/train/memory_fit.h"

#include <algorithm>
#include <set>
#include <span>

#include "stoker/base/console.h"
#include "stoker/base/parallel.h"
#include "stoker/base/text.h"
#include "stoker/data/input_size.h"
#include "train/validation.h"

namespace stoker {
namespace {

size_t memory_needed(Backend& backend, const Model& model, const MemoryRequest& request) {
    const size_t validation =
        request.with_validation
            ? Predictor::memory_needed(backend, model, validation_options(backend, request.type))
            : 0;
    return validation + Replica::memory_needed(backend, model, replica_options(model, request.type));
}

/// cuDNN may want more workspace at a smaller size. The run would plan these sizes anyway.
size_t growth_at_other_sizes(Backend& backend, const Model& model, DataType type) {
    if (backend.info().is_host) return 0;
    constexpr int64_t kIterationsSampled = 100'000;
    const SizeSchedule schedule{
        {model.net.width, model.net.height}, model.net.augment, 0, kIterationsSampled};
    const auto arena_at = [&](Size size) {
        return Replica::arena_needed(backend, model.resized(size.width, size.height), type);
    };
    const size_t first = arena_at(schedule.largest());
    size_t most = first;
    std::set<std::pair<int, int>> seen;
    for (int64_t iteration = 0; iteration < kIterationsSampled; ++iteration) {
        const Size size = schedule.at(iteration);
        if (seen.emplace(size.width, size.height).second) most = std::max(most, arena_at(size));
    }
    return most - first;
}

/// A lower bound that plans nothing: the backward pass needs the raw output of each trained convolution.
size_t activation_floor(const Model& model, DataType type) {
    const ReplicaOptions options = replica_options(model, type);
    size_t values = 0;
    const Model largest = model.resized(options.largest_width, options.largest_height);
    for (const Layer& layer : std::span(largest.layers).subspan(model.net.fine_tune.frozen_layers)) {
        if (layer.array(Role::bias) != nullptr) values += layer.shape.count();
        if (layer.training.stop_backward == 1 || layer.training.train_only_bn || layer.training.only_forward)
            values = 0;
    }
    return values * model.net.mini_batch * size_of(type);
}

struct Fit {
    size_t bytes;
    std::string warning;
};

Fit divide_batch(Backend& backend, Model& model, const MemoryRequest& request) {
    NetSettings& net = model.net;
    const int batch = net.batch();
    const int asked = net.subdivisions;
    std::string shortfall;
    size_t needed = 0;
    const auto free_memory = [&] {
        const size_t all = backend.free_memory();
        return (all - std::min(all, request.kept_back)) / request.sharers;
    };
    for (int subdivisions = asked; subdivisions <= batch; ++subdivisions) {
        if (batch % subdivisions != 0) continue;
        net.subdivisions = subdivisions;
        net.mini_batch = batch / subdivisions;
        // Planning a size that cannot fit would waste time, and may itself run out of memory.
        needed = activation_floor(model, request.type);
        const bool planned = needed <= free_memory();
        if (planned) needed = memory_needed(backend, model, request);
        if (needed <= free_memory()) needed += growth_at_other_sizes(backend, model, request.type);
        const size_t available = free_memory();
        if (subdivisions == asked) {
            shortfall =
                fmt::format("{}: with subdivisions={}, training needs {}{} of memory and {} is free{}.",
                            net.batch_where.text(), asked, planned ? "" : "over ", format_bytes(needed),
                            format_bytes(available), request.sharers > 1 ? " for each replica" : "");
        }
        if (needed > available) continue;
        if (subdivisions == asked) return {needed, ""};
        if (request.strict)
            fail("{} Set subdivisions={}, which needs {}.", shortfall, subdivisions, format_bytes(needed));
        return {needed, fmt::format("{} Using subdivisions={}, which needs {}; the batch stays {}.",
                                    shortfall, subdivisions, format_bytes(needed), batch)};
    }
    fail(
        "{} Even one image at a time needs at least {}. Lower width and height, set random=0, or free some "
        "memory.",
        shortfall, format_bytes(needed));
}

}  // namespace

size_t checkpoint_memory(const Model& model) {
    constexpr size_t kCopies = 8;
    return kCopies * model.parameter_count * sizeof(float);
}

size_t fit_to_memory(Backend& backend, Model& model, const MemoryRequest& request) {
    const Fit fit = divide_batch(backend, model, request);
    if (!fit.warning.empty()) print_warning("{}", fit.warning);
    return fit.bytes;
}

size_t fit_to_memory(const Machines& machines, Model& model, MemoryRequest request) {
    NetSettings& net = model.net;
    const bool on_host = machines.backends[0]->info().is_host;
    if (on_host) {
        request.sharers = machines.local_replicas() * machines.ranks.local_size();
        request.kept_back = request.sharers * checkpoint_memory(model);
    }
    // Averaging starts later. Peer copies stage a share of the parameters, and NCCL has buffers of its own.
    constexpr size_t kForNccl = size_t{512} << 20;
    if (!on_host && machines.replicas() > 1)
        request.kept_back = kForNccl + model.parameter_count * sizeof(float) / machines.replicas();
    size_t needed = 0;
    machines.ranks.together([&] {
        // Planning takes seconds on each GPU, so all do it at once. They keep their plans.
        const auto plan = [&](size_t index) {
            Model own = model;
            divide_batch(*machines.backends[index], own, request);
        };
        if (!on_host && machines.backends.size() > 1)
            for_each_in_parallel(machines.backends.size(), plan, [](size_t) {});
        for (Backend* backend : machines.backends.first(on_host ? 1 : machines.backends.size()))
            needed = fit_to_memory(*backend, model, request);
    });
    const int batch = net.batch();
    for (const std::string& theirs : machines.ranks.exchange(std::to_string(net.subdivisions)))
        net.subdivisions = std::max(net.subdivisions, std::stoi(theirs));
    net.mini_batch = batch / net.subdivisions;
    return needed;
}

}  // namespace stoker
