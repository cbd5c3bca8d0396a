#include "cuda/verbs.h"

#include <algorithm>

#include "stoker/base/text.h"
#include "stoker/engine/trial.h"
#include "stoker/image/codec.h"
#include "stoker/image/draw.h"
#include "support/messages.h"

namespace stoker::test {

Printed run_verb(int (*verb)(Command&), Words words) {
    const TempFolder folder;
    const Messages messages;
    const Path home = std::filesystem::current_path();
    std::filesystem::current_path(folder.path());  // where training leaves its chart
    int status = kFault;
    const std::string error = error_of([&] {
        Command command({"verb", "", "verb", std::move(words)});
        status = verb(command);
    });
    std::filesystem::current_path(home);
    return {status, messages.text() + error};
}

Project::Project(int max_batches, bool multi_scale) {
    std::string list;
    for (int i = 0; i < 8; ++i) {
        Image image({64, 64}, 3);
        fill_rectangle(image.mutable_view(), {0, 0, 64, 64}, {40, 50, 60});
        fill_rectangle(image.mutable_view(), {4 * i, 32 - 4 * i, 24, 24}, class_colour(i % 3));
        const Path picture = folder_ / fmt::format("{}.jpg", i);
        save_image(image.view(), picture);
        folder_.write(fmt::format("{}.txt", i),
                      fmt::format("{} {} {} 0.375 0.375\n", i % 3, (4 * i + 12) / 64., (44 - 4 * i) / 64.));
        list += to_text(picture) + '\n';
    }
    data_ = folder_.write(
        "boxes.data", fmt::format("classes=3\ntrain={0}\nvalid={0}\nnames={1}\nbackup={2}\nsavelast=4\n",
                                  to_text(folder_.write("list.txt", list)),
                                  to_text(folder_.write("names.txt", "a\nb\nc\n")), to_text(folder_.path())));
    std::string cfg(trial_cfg());
    cfg.insert(cfg.find("[convolutional]"), "learning_rate=0.00005\nresize_step=8\n");
    cfg.replace(cfg.find("max_batches=100"), 15, fmt::format("max_batches={}", max_batches));
    cfg_ = folder_.write("boxes.cfg", cfg + (multi_scale ? "random=1\n" : ""));
}

Printed Project::run(int (*verb)(Command&), Words words) const {
    words.insert(words.begin(), {to_text(data_), to_text(cfg_), "-seed", "3", "-threads", "1"});
    // Contests take long here, and the made-up clock would decide them.
    if (std::ranges::count(words, "-fast_paths") == 0) words.insert(words.end(), {"-fast_paths", "off"});
    return run_verb(verb, words);
}

std::vector<double> losses_of(const Printed& run) {
    REQUIRE_MESSAGE(run.status == kDone, run.text);
    std::vector<double> losses;
    for (const std::string_view line : split(run.text, '\n')) {
        if (line.find(" avg loss") != std::string_view::npos)
            losses.push_back(parse_number_prefix(line.substr(line.find(": ") + 2)).value);
    }
    return losses;
}

}  // namespace stoker::test
