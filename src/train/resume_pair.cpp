#include "train/resume_pair.h"

#include "stoker/base/bytes.h"
#include "stoker/base/console.h"
#include "stoker/base/file_system.h"
#include "stoker/base/path_finder.h"
#include "stoker/model/weights.h"

namespace stoker {
namespace {

Path fresh(Path path) {
    return path += ".new";
}

void commit(const Path& path) {
    if (const std::error_code error = rename_file(fresh(path), path))
        fail("{}: cannot be written: {}", to_text(path), error.message());
    flush_folder_of(path);
}

}  // namespace

Path state_path_for(const Path& weights) {
    constexpr std::string_view kExtension = ".weights";
    std::string name = to_text(weights.filename());
    const size_t place = name.rfind(kExtension);
    return weights.parent_path() / to_path(place == std::string::npos
                                               ? name + ".state"
                                               : name.replace(place, kExtension.size(), ".state"));
}

void write_pair(const Path& weights, const Model& model, const Parameters& parameters, const RunState& run,
                std::span<const OptimizerState> optimizers, const std::function<void()>& before_commit) {
    const Path state = state_path_for(weights);
    try {
        write_weights(fresh(weights), model, parameters, static_cast<uint64_t>(run.iteration) * run.batch);
        AtomicFile file(fresh(state));
        format_state(run, hash_bytes(read_file(fresh(weights))), optimizers,
                     [&](std::string_view piece) { file.write(piece); });
        file.commit();
        before_commit();
        commit(weights);
    } catch (const Error&) {
        settle_pair(weights);  // gives the space back
        throw;
    }
    commit(state);
}

void settle_pair(const Path& weights) {
    const Path state = state_path_for(weights);
    if (path_exists(fresh(weights))) {
        if (!remove_file(fresh(state))) return;
        flush_folder_of(state);  // left alone by a power cut, that state would be committed
        remove_file(fresh(weights));
    } else if (path_exists(fresh(state))) {
        commit(state);
    }
}

std::optional<SavedState> find_state(const Path& weights) {
    std::string obstacle;
    for (const Path& path : {fresh(state_path_for(weights)), state_path_for(weights)}) {
        if (!path_exists(path)) continue;
        try {
            SavedState state = parse_state(read_file(path));
            if (state.weights_checksum == hash_bytes(read_file(weights))) return state;
            fail("it was saved with other weights");
        } catch (const Error& error) {
            obstacle = fmt::format("{}: {}", to_text(path), error.what());
        }
    }
    if (!obstacle.empty())
        print_warning("{}. The run goes on from the weights alone, and momentum starts from zero.", obstacle);
    return std::nullopt;
}

}  // namespace stoker
