#include <algorithm>

#include "check/parts.h"
#include "stoker/data/input_size.h"

namespace stoker {
namespace {

/// A size that the layers do not fit must not turn up hours into the run.
void check_random_sizes(const Model& model, Diagnostics& diagnostics) {
    const NetSettings& net = model.net;
    if (net.augment.random == 0 && net.augment.size_start >= 1) return;
    constexpr int kIterations = 20'000;
    const SizeSchedule sizes{{net.width, net.height}, net.augment, 0, kIterations};
    std::vector<Size> checked;
    for (int64_t iteration = 0; iteration < kIterations; iteration += 10) {
        const Size size = sizes.at(iteration);
        if (std::ranges::find(checked, size) != checked.end()) continue;
        checked.push_back(size);
        try {
            model.resized(size.width, size.height);
        } catch (const Error& error) {
            Finding finding = Finding::from(error);
            const bool is_random = net.augment.random != 0, grows = net.augment.size_start < 1;
            finding.message += fmt::format(
                "\nThat size comes from {}. Set {}, or resize_step in [net] to the network's largest stride.",
                !grows      ? "`random`"
                : is_random ? "`random` and `size_start`"
                            : "`size_start`",
                !grows      ? "random=0"
                : is_random ? "random=0 and size_start=1"
                            : "size_start=1");
            return diagnostics.add(std::move(finding));
        }
    }
}

}  // namespace

void check_training_settings(const Model& model, Diagnostics& diagnostics) {
    const NetSettings& net = model.net;
    const bool is_sound = !diagnostics.has_errors();
    // Where both keys are missing, both have the section's line.
    const bool has_batch = !is_refused(net.batch_where, diagnostics);
    const bool has_length = !is_refused(net.max_batches_where, diagnostics);
    if (has_batch && net.batch() == 1) {
        diagnostics.error(net.batch_where,
                          "batch=1 is the setting for testing. For training set, for example, batch=64 and "
                          "subdivisions=16.");
    }
    if (has_length && net.schedule.max_batches == 0) {
        diagnostics.error(net.max_batches_where,
                          "max_batches is 0 or missing, so nothing would be trained. A common choice is 2000 "
                          "for each class, and at least 6000.");
    }
    if (!is_sound) return;
    if (model.trainable_count == 0)
        diagnostics.error({model.file}, "there is no [convolutional] layer to train");
    check_random_sizes(model, diagnostics);
}

}  // namespace stoker
