#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "stoker/model/refit.h"
#include "stoker/model/weights.h"
#include "support/support.h"

namespace stoker::test {
namespace {

constexpr const char* kBody =
    "[net]\nwidth=32\nheight=32\nchannels=3\n[conv]\nfilters=8\nsize=3\npad=1\nbatch_normalize=1\n";
constexpr const char* kNextScale = "[route]\nlayers=0\n[conv]\nfilters=12\nstride=2\nbatch_normalize=1\n";

Model parse(const std::string& cfg) {
    Diagnostics diagnostics;
    Model model = parse_model(cfg, "a.cfg", diagnostics);
    diagnostics.report();
    return model;
}

std::string yolo(int classes, const char* mask) {
    return fmt::format("[yolo]\nclasses={}\nnum=4\nanchors=4,4,8,8,12,12,16,16\nmask={}\n", classes, mask);
}

/// Layers 1 and 5 make the heads' input.
Model two_heads(int classes, int first_anchors = 2) {
    return parse(
        fmt::format("{}[conv]\nfilters={}\n{}{}[conv]\nfilters={}\n{}", kBody, first_anchors * (classes + 5),
                    yolo(classes, first_anchors == 2 ? "0,1" : "0,1,2"), kNextScale,
                    (4 - first_anchors) * (classes + 5), yolo(classes, first_anchors == 2 ? "2,3" : "3")));
}

/// Kernels have both signs, and no two values of the other arrays are equal.
Parameters trained(const Model& model) {
    Parameters parameters = initial_parameters(model, 1);
    for (const Layer& layer : model.layers) {
        for (const ParameterArray& array : layer.parameters) {
            float* values = &parameters[array.offset];
            if (array.role != Role::kernel) std::iota(values, values + array.count, 1.F + array.offset);
        }
    }
    return parameters;
}

struct Refit {
    Model from, to;
    Parameters saved = trained(from), fresh = initial_parameters(to, 2), result = fresh;

    Refit(Model old_model, Model new_model, const std::vector<int>& saved_classes)
        : from(std::move(old_model)), to(std::move(new_model)) {
        const TempFolder folder;
        write_weights(folder / "w", from, saved, 64);
        const HeadSizes sizes = find_other_heads(folder / "w", to).value_or(HeadSizes());
        REQUIRE(sizes == head_sizes(from));
        read_refitted_weights(folder / "w", to, sizes, saved_classes, result);
        REQUIRE(result.size() == to.parameter_count);
    }

    /// For each of a layer's rows, the saved one that it must equal, or -1 if it must be fresh.
    void check_rows(int layer, const std::vector<int>& sources) const {
        REQUIRE(std::ssize(sources) == to.layers[layer].shape.channels);
        for (const ParameterArray& array : to.layers[layer].parameters) {
            const size_t width = array.count / sources.size();
            for (size_t row = 0; row < sources.size(); ++row) {
                const size_t at = array.offset + row * width;
                const float* wanted =
                    sources[row] < 0
                        ? &fresh[at]
                        : &saved[from.layers[layer].array(array.role)->offset + sources[row] * width];
                CHECK_MESSAGE(std::equal(wanted, wanted + width, &result[at]), "layer ", layer, ", row ",
                              row);
            }
        }
    }

    void check_whole(int layer) const {
        std::vector<int> rows(to.layers[layer].shape.channels);
        std::iota(rows.begin(), rows.end(), 0);
        check_rows(layer, rows);
    }
};

}  // namespace

TEST_CASE("other classes keep the body, the boxes and the rows of their namesakes") {
    const Refit refit(two_heads(13), two_heads(2), {-1, 7});
    refit.check_whole(0);
    refit.check_whole(4);
    for (const int layer : {1, 5})
        refit.check_rows(layer, {0, 1, 2, 3, 4, -1, 12, 18, 19, 20, 21, 22, -1, 30});

    const Refit strangers(two_heads(1), two_heads(2), {-1, -1});
    strangers.check_rows(5, {0, 1, 2, 3, -1, -1, -1, 6, 7, 8, 9, -1, -1, -1});
}

TEST_CASE("anchors may have moved to another head") {
    const Refit refit(two_heads(3), two_heads(1, 3), {2});
    refit.check_whole(4);
    refit.check_rows(1, {0, 1, 2, 3, 4, 7, 8, 9, 10, 11, 12, 15, 8, 9, 10, 11, 12, 15});
    refit.check_rows(5, {0, 1, 2, 3, 4, 7});
    Refit(two_heads(1, 3), two_heads(1), {0}).check_whole(4);
}

TEST_CASE("a head may lie behind a route, or an implicit layer") {
    const auto routed = [](int classes) {
        return parse(
            fmt::format("{}[conv]\nfilters=5\n[route]\nlayers=0\n[conv]\nfilters={}\n[route]\nlayers=1,3\n{}",
                        kBody, classes, yolo(classes, "0")));
    };
    const Refit apart(routed(1), routed(3), {-1, 0, -1});
    apart.check_whole(1);
    apart.check_rows(3, {-1, 0, -1});

    const auto scaled = [](int classes) {
        return parse(
            fmt::format("{0}[conv]\nfilters={1}\n[implicit]\nfilters={1}\n[scale_channels]\nfrom=-2\n{2}",
                        kBody, classes + 5, yolo(classes, "0")));
    };
    const Refit implicit(scaled(4), scaled(2), {3, -1});
    for (const int layer : {1, 2}) implicit.check_rows(layer, {0, 1, 2, 3, 4, 8, -1});
}

TEST_CASE("a backbone or another network is not taken for another class count") {
    const TempFolder folder;
    const Model model = two_heads(2);
    for (const int layers : {1, 2, 5, 7}) {
        for (const int seen : {0, 64}) {
            write_weights(folder / "w", model, trained(model), seen, layers);
            CHECK_FALSE(find_other_heads(folder / "w", model));
        }
    }
    // As long as a file for 3 classes, but with the extra values at its end.
    write_weights(folder / "three", two_heads(3), trained(two_heads(3)), 64);
    std::string longer = read_file(folder / "w");
    longer.resize(read_file(folder / "three").size());
    CHECK(find_other_heads(folder / "three", model));
    CHECK_FALSE(find_other_heads(folder.write("longer", longer), model));
}

}  // namespace stoker::test
