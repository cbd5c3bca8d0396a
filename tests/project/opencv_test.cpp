#include <algorithm>

#include "cli/opencv_reader.h"
#include "project/pictures.h"
#include "stoker/config/shipped.h"
#include "stoker/model/weights.h"
#include "stoker/project/project.h"

namespace stoker::test {

TEST_CASE("OpenCV reads the cfg that init makes of every template") {
    const TempFolder folder;
    const Path source = write_labelled_pictures(folder, "set", 20);
    for (const std::string& name : shipped_models()) {
        if (name.starts_with("stoker-")) continue;  // OpenCV has no [detect]
        INFO(name);
        const Path cfg = folder / make_project({.source = source,
                                                .folder = folder.path(),
                                                .model = name,
                                                .size = Size{96, 64},
                                                .modern = true})
                                      .cfg_file;
        const Model model = read_detector(cfg);
        CHECK(heads_seen_by_opencv(cfg) == model.heads.size());
        if (!name.ends_with("-tiny")) continue;

        // Only a forward pass shows whether it agrees on the filters of heads with unequal masks.
        write_weights(folder / "initial.weights", model, initial_parameters(model, 1), 0);
        std::vector<float> input(model.input_shape().count());
        std::vector<size_t> ours, theirs;
        for (const auto& head : outputs_of_opencv(cfg, folder / "initial.weights", input, {96, 64}))
            theirs.push_back(head.size());
        for (const int head : model.heads) ours.push_back(model.layers[head].shape.count());
        CHECK(std::ranges::is_permutation(ours, theirs));
    }
}

}  // namespace stoker::test
