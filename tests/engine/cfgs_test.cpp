#include <algorithm>
#include <map>

#include "engine/small_network.h"
#include "stoker/backend/devices.h"
#include "stoker/base/text.h"
#include "stoker/model/convolution_layer.h"
#include "support/support.h"

namespace stoker::test {
namespace {

/// Everything that checking a detector finds, a line each.
std::string findings_of(const std::string& text) {
    Diagnostics diagnostics;
    check_detector(parse_model(text, "x.cfg", diagnostics), diagnostics);
    std::string all;
    for (const Finding& finding : diagnostics.findings()) all += finding.text() + '\n';
    return all;
}

std::string findings_of_layers(const std::string& layers, const std::string& size = "32") {
    return findings_of("[net]\nwidth=" + size + "\nheight=" + size + "\nchannels=3\n" + layers +
                       "\n[conv]\nfilters=6\n[yolo]\nclasses=1\nanchors=8,8");
}

/// The same layers for two small images, with an eighth of the channels wherever a head does not fix them.
Model thinned(const std::string& text, const std::string& name) {
    Diagnostics diagnostics;
    std::vector<Section> sections = parse_cfg(text, name, diagnostics);
    const Model full = parse_model(text, name, diagnostics);
    int stride = 0;
    for (const int head : full.heads) stride = std::max(stride, full.net.width / full.shape_of(head).width);
    const std::string side = std::to_string(std::max(stride, 64));
    const std::map<std::string, std::string> net = {
        {"width", side}, {"height", side}, {"batch", "2"}, {"subdivisions", "1"}};
    const int divisor = name == "enet-coco" ? 1 : 8;  // its gates are thin already

    std::string cfg;
    for (int layer = -1; const Section& section : sections) {
        const bool thins = layer >= 0 && full.layers[layer].as<ConvolutionLayer>() != nullptr &&
                           std::ranges::count(full.heads, layer + 1) == 0;
        cfg += fmt::format("[{}]\n", section.name);
        for (const Entry& entry : section.entries) {
            std::string value = layer < 0 && net.contains(entry.key) ? net.at(entry.key) : entry.value;
            if (thins && (entry.key == "filters" || entry.key == "groups"))
                value = std::to_string(std::max(1, std::stoi(value) / divisor));
            cfg += fmt::format("{}={}\n", entry.key, value);
        }
        ++layer;
    }
    Model model = parse_model(cfg, name, diagnostics);
    if (diagnostics.has_errors()) diagnostics.report();
    model.net.augment.max_boxes = 1;
    return model;
}

/// Biases do not decay, so one that has moved has had a delta.
void check_training(Backend& backend, const Model& model) {
    const SmallBatch batch(model);
    const Parameters start = initial_parameters(model, 1);
    Replica replica(backend, model, start);
    for (const int iteration : {1000, 1001}) {  // past every stopbackward=N
        replica.submit({model.net.width,
                        model.net.height,
                        batch.pixels.data(),
                        batch.truths.data(),
                        batch.counts.data(),
                        {.iteration = iteration, .learning_rate = 1e-6F}});
        const StepResult step = replica.collect();
        CHECK((std::isfinite(step.loss) && step.loss > 0 && std::isfinite(step.gradient_norm)));
    }
    const Parameters end = replica.snapshot().parameters;
    const std::vector<bool> used = layers_in_use(model);
    bool frozen = false;
    std::string wrong;
    for (size_t index = model.layers.size(); index-- > 0;) {
        frozen |= model.layers[index].training.stop_backward == 1;
        if (!model.layers[index].owns_parameters()) continue;
        const ParameterArray& bias = *model.layers[index].array(Role::bias);
        const bool moved =
            !std::equal(&start[bias.offset], &start[bias.offset] + bias.count, &end[bias.offset]);
        if (moved != (used[index] && !frozen)) wrong += fmt::format(" {}", index);
    }
    CHECK_MESSAGE(wrong.empty(), "these layers learn and should not, or the reverse:", wrong);
}

}  // namespace

TEST_CASE("49 of the upstream cfgs train, and the other five are refused by name") {
    if (!have_shared()) return;
    const std::map<std::string, std::string> refused = {
        {"tiny-yolo_xnor", "xnor=1 is not supported"},
        {"yolov3-tiny_xnor", "xnor=1 is not supported"},
        {"yolo9000", "tree=data/9k.tree is not supported"},
        {"yolov3-tiny_occlusion_track", "[crnn] is not supported"},
        {"yolov4-tiny_contrastive", "[contrastive] is not supported"}};
    const auto backend = make_cpu_backend({.threads = 1});
    int trained = 0;
    for (const auto& row : read_table(shared_path("golden/weights-sizes.txt"))) {
        const std::string& name = row[0];
        INFO(name);
        const std::string text = read_text(shared_path("cfgs/upstream/" + name + ".cfg"));
        if (refused.contains(name)) {
            CHECK_CONTAINS(findings_of(text), refused.at(name));
        } else {
            check_training(*backend, thinned(text, name));
            ++trained;
        }
    }
    CHECK(trained == 49);
}

TEST_CASE("what we lack is refused by name, and a layer that does not fit says why") {
    const std::pair<const char*, const char*> cases[] = {
        {"[dropout]\ndropblock=1", "dropblock=1 is not supported"},
        {"[lstm]", "[lstm] is not supported. The layers are"},
        {"[implicit]\nfilters=1000\natoms=1000", "past the limits"},
        {"[conv]\nantialiasing=1", "antialiasing=1 is not supported"},
        {"[maxpool]\nantialiasing=1", "antialiasing=1 is not supported"},
        {"[conv]\n[shortcut]\nfrom=0\nweights_type=per_pixel", "weights_type=per_pixel is not supported"},
        {"[conv]\nactivation=stair", "activation=stair is not supported"},
        {"[reorg3d]\nreverse=1", "reverse=1 is not supported"},
        {"[conv]\nfilters=10\n[Gaussian_yolo]\nclasses=1\nyolo_point=left_top", "yolo_point=left_top is not"},
        {"[conv]\nfilters=6\n[Gaussian_yolo]\nclasses=1", "Set filters=10"},
        {"[conv]\nfilters=18\n[region]\nclasses=1\nnum=5", "Set filters=30"},
        {"[conv]\nfilters=6\n[region]\nclasses=1\ncoords=8", "coords other than 4"},
        {"[conv]\nfilters=6\n[detect]\nclasses=1",
         "Set filters=65, which is 4 x 16 in reg_max + 1 for the classes"},
        {"[conv]\n[route]\nlayers=0,0\n[detect]\nclasses=1\nbox_coding=centre\nobjectness=1",
         "gets 2 channels but needs 6, which is 4 for the box + 1 for objectness + 1 for the classes"},
        {"[conv]\n[detect]\nbox_coding=centre\nreg_max=16", "box_coding=centre has no bins"},
        {"[conv]\nfilters=84\n[detect]\n[route]\nlayers=0\n[detect]\ntopk=1", "topk=1 here, but 10"},
        {"[attention]\nheads=2", "heads=2 does not divide the 3 channels"},
        {"[conv]\nfilters=64\n[attention]", "leaves none for values"},
        {"[reorg]\nstride=2", "needs a multiple of 4 channels"},
        {"[reorg3d]\nstride=3", "does not divide"},
        {"[conv]\n[conv]\nfilters=2\n[sam]\nfrom=0", "must be 32x32x1, but it is 32x32x2"},
        {"[conv]\nfilters=2\n[conv]\nfilters=2\n[scale_channels]\nfrom=0", "must be 1x1x2"},
        {"[conv]\n[sam]\nfrom=0,0", "takes one layer"},
        {"[maxpool]\n[conv]\nshare_index=0", "no weights to share"},
        {"[conv]\nshare_index=0", "not an earlier layer"},
        {"[conv]\n[conv]\nshare_index=0", "1x1x1 without batch norm and layer 0 has 1 filters of 1x1x3"},
        {"[conv]\n[conv]\n[route]\nlayers=0", "x.cfg:6: layer 1, [convolutional], cannot reach a loss"},
        {"[conv]\n[conv]\n[maxpool]\n[route]\nlayers=0", "layers 1 to 2 cannot reach a loss"},
    };
    for (const auto& [layers, expected] : cases) CHECK_CONTAINS(findings_of_layers(layers), expected);
    CHECK(findings_of_layers("[conv]\nfilters=6\n[yolo]\nclasses=1\nmask=0,1,2\n[route]\nlayers=0")
              .find("filters=") == std::string::npos);
    CHECK(findings_of_layers("[conv]\nactivation=revleaky\n[conv]\n[shortcut]\nfrom=0") == "");
}

TEST_CASE("a network past the limits is refused before anything is allocated") {
    const auto repeated = [](const std::string& text, int times) {
        std::string all;
        for (int i = 0; i < times; ++i) all += text;
        return all;
    };
    CHECK_CONTAINS(findings_of_layers(repeated("[maxpool]\n", 10000)), "limit of 10000 layers");
    CHECK_CONTAINS(findings_of_layers("[conv]\n[route]\nlayers=0" + repeated(",0", 128)), "limit of 128");
    CHECK_CONTAINS(findings_of_layers("[conv]\nfilters=8", "16384"), "16384x16384x8 is past the limits");
    CHECK_CONTAINS(findings_of_layers(repeated("[upsample]\nstride=64\n", 9)), "131072x131072x3 is past");
    CHECK_CONTAINS(findings_of_layers("[conv]\nfilters=262144\n[route]\nlayers=0,0"), "32x32x524288 is past");
    CHECK_CONTAINS(findings_of_layers("[conv]\nfilters=262144\n[reorg3d]\nstride=64", "64"),
                   "1x1x1073741824 is");
    CHECK_CONTAINS(findings_of_layers(repeated("[conv]\nfilters=262144\nsize=255\npad=1\n", 2)),
                   "2^31 parameters");
    CHECK_CONTAINS(findings_of("[net]\nwidth=16384\nheight=16384\nchannels=1024\n[conv]\nstride=1024"),
                   "16384x16384x1024 is past");
}

}  // namespace stoker::test
