#include "train/checkpoints.h"

#include <algorithm>

#include "stoker/base/console.h"
#include "stoker/model/weights.h"

namespace stoker {
namespace {

/// A file that has seen more images than its replacement is another run's, and may be a night's work.
void keep_if_further_on(const Path& checkpoint, uint64_t seen) {
    uint64_t theirs = 0;
    try {
        theirs = read_images_seen(checkpoint);
    } catch (const Error&) {
        return;  // there is no such file, or nothing in it to keep
    }
    if (theirs <= seen) return;
    Path kept = checkpoint;
    kept += fmt::format(".{}-images", theirs);
    std::error_code error;
    std::filesystem::rename(checkpoint, kept, error);
    if (error)
        fail("{}: an earlier run's file cannot be moved aside: {}", to_text(checkpoint), error.message());
    print_warning("{} was further on than this run, and is kept as {}", to_text(checkpoint), to_text(kept));
}

}  // namespace

Checkpoints::Checkpoints(const Model& model, const DataFile& data, Path folder)
    : model_(model),
      folder_(std::move(folder)),
      base_(to_text(to_path(model.file).filename())),
      numbered_interval_(data.save_weights.value_or(model.net.schedule.max_batches < 10000 ? 1000 : 10000)),
      last_interval_(data.save_last) {
    base_.resize(std::min(base_.find('.'), base_.size()));
}

Path Checkpoints::path(std::string_view suffix) const {
    return folder_ / to_path(fmt::format("{}_{}.weights", base_, suffix));
}

std::vector<std::string> Checkpoints::due(int iteration) const {
    std::vector<std::string> suffixes;
    if (iteration % numbered_interval_ == 0) suffixes.push_back(std::to_string(iteration));
    if (iteration % last_interval_ == 0 && numbered_interval_ > last_interval_ && iteration > 1)
        suffixes.emplace_back("last");
    if (iteration == model_.net.schedule.max_batches) suffixes.emplace_back("final");
    return suffixes;
}

void Checkpoints::save(std::vector<std::string> suffixes, int iteration, Snapshot snapshot) {
    if (!std::ranges::all_of(snapshot.parameters, is_finite)) {
        fail(
            "training diverged: after iteration {} some weights are not finite. No checkpoint was "
            "overwritten. Lower learning_rate or lengthen burn_in, and resume from the last checkpoint.",
            iteration);
    }
    try {
        finish();
    } catch (const Error&) {
        // It has been reported. The earlier file is whole, and this save is the next try.
    }
    Parameters averaged = snapshot.optimizer.averages;
    if (!averaged.empty())
        averaged.insert(averaged.end(), snapshot.parameters.begin() + averaged.size(),
                        snapshot.parameters.end());
    if (!averaged.empty() && std::ranges::find(suffixes, "last") != suffixes.end())
        suffixes.emplace_back("ema");
    for (const std::string& suffix : suffixes) print_note("Saving weights to {}", to_text(path(suffix)));

    const uint64_t seen = static_cast<uint64_t>(iteration) * model_.net.batch();
    writing_ = std::async(std::launch::async, [this, seen, averaged, suffixes = std::move(suffixes),
                                               owned = std::move(snapshot)]() mutable {
        const Snapshot weights = std::move(owned);  // freed with the writing, not with the future
        bool failed = false;
        for (const std::string& suffix : suffixes) {
            try {
                prepare_folder(folder_);  // it may have been moved since the start
                keep_if_further_on(path(suffix), seen);
                write_weights(path(suffix), model_, suffix == "ema" ? averaged : weights.parameters, seen);
            } catch (const Error& error) {
                print_warning("{}. Any earlier file of that name is still whole.", error.what());
                failed = true;
            }
        }
        if (failed) fail("the weights could not be saved in {}", to_text(folder_));
    });
}

void Checkpoints::finish() {
    if (writing_.valid()) writing_.get();
}

}  // namespace stoker
