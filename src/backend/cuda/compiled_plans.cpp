#include "backend/cuda/compiled_plans.h"

#include <algorithm>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "backend/cuda/status.h"
#include "stoker/backend/user_cache.h"
#include "stoker/base/bytes.h"
#include "stoker/base/console.h"
#include "stoker/base/error.h"
#include "stoker/base/parallel.h"
#include "stoker/base/stopwatch.h"

namespace stoker::cuda {
namespace {

constexpr double kMostSeconds = 15;

/// Empty without a cache.
Path file_of(const std::string& key) {
    return user_cache_file(fmt::format("kernels/{:016x}.plan", hash_bytes(key)));
}

/// A plan holds machine code, which must never run damaged.
std::string first_line(const std::string& key, std::string_view plan) {
    return fmt::format("stoker cudnn kernel 1 {} {:016x}\n", key, hash_bytes(plan));
}

}  // namespace

std::string CompiledPlans::key(const LayerForm& form, size_t index) const {
    return fmt::format("{}, {} multiprocessors, cuDNN {}, {}, engine {}", gpu_.name, gpu_.multiprocessors,
                       cudnn_release(), form.name(), index);
}

std::optional<std::string> CompiledPlans::find(const LayerForm& form, size_t index) const {
    const std::string name = key(form, index);
    std::string text;
    try {
        text = read_file(file_of(name));
    } catch (const Error&) {
        return std::nullopt;
    }
    std::string plan = text.substr(text.find('\n') + 1);
    if (!text.starts_with(first_line(name, plan))) return std::nullopt;
    return plan;
}

// A handle serves one thread at a time, so each job has its own.
void CompiledPlans::compile_one(const Layer& layer, size_t index) const {
    select_gpu(gpu_.index);
    const OwnedHandle handle = create_handle();
    const LayerGraph graph(handle.get(), layer.form, layer.workspace_bytes);
    const std::string plan = index < graph.compilable_engines() ? graph.compile(index) : "";
    const std::string name = key(layer.form, index);
    AtomicFile file(file_of(name), false);
    file.write(first_line(name, plan));
    file.write(plan);
    file.commit();
}

void CompiledPlans::compile(cudnnHandle_t handle, std::span<const Layer> layers) const {
    const Path folder = file_of({}).parent_path();
    if (folder.empty()) return;
    // Identical GPUs want the same kernels, and those that wait here find them made.
    const Stopwatch watch;
    static std::mutex mutex;
    const std::lock_guard lock(mutex);
    if (watch.seconds() >= kMostSeconds) return;
    std::vector<std::pair<const Layer*, size_t>> jobs;
    try {
        for (const Layer& layer : layers) {
            std::optional<size_t> listed;
            for (size_t index = 0; index < kForEachLayer; ++index) {
                if (find(layer.form, index)) continue;
                if (!listed)
                    listed = LayerGraph(handle, layer.form, layer.workspace_bytes).compilable_engines();
                if (index < *listed) jobs.emplace_back(&layer, index);
            }
        }
        if (jobs.empty()) return;
        prepare_folder(folder);
        print_note("Compiling {} of cuDNN's fused kernels for this GPU, once.", jobs.size());
        const auto work = [&](size_t job) {
            if (watch.seconds() < kMostSeconds) compile_one(*jobs[job].first, jobs[job].second);
        };
        for_each_in_parallel(jobs.size(), work, [](size_t /*done*/) {});
    } catch (const Error& error) {
        print_warning("continuing without cuDNN's compiled kernels, as {}", error.what());
    }
}

}  // namespace stoker::cuda
