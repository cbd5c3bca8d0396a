// The functions of darknet.h that load and run a network.

#include <atomic>
#include <string>
#include <vector>

#include "libdarknet/network.h"
#include "stoker/base/text.h"
#include "stoker/config/data_file.h"

struct stoker_network : stoker::libdarknet::Network {
    using Network::Network;

    std::vector<layer> layers;
};

namespace stoker::libdarknet {
namespace {

std::atomic<int> chosen_gpu = 0;

Network& state_of(const network* net) {
    if (net == nullptr || net->state == nullptr) fail("there is no network: it failed to load, or was freed");
    return *net->state;
}

std::vector<layer> describe_layers(const Model& model) {
    const NMS_KIND nms = model.nms_kind == NmsKind::plain    ? DEFAULT_NMS
                         : model.nms_kind == NmsKind::greedy ? GREEDY_NMS
                                                             : DIOU_NMS;
    std::vector<layer> layers;
    for (const Layer& own : model.layers) {
        const Shape out = own.shape, in = own.inputs.empty() ? out : model.shape_of(own.inputs[0]);
        layers.push_back({in.width, in.height, in.channels, out.width, out.height, out.channels,
                          out.width * out.height * out.channels, 0, nms, model.beta_nms});
    }
    for (const int head : model.heads) layers[head].classes = model.classes;
    return layers;
}

network* load(const char* cfg, const char* weights, int batch) {
    check_given("the cfg's name", cfg);
    if (weights == nullptr || *weights == '\0')
        fail("no weights were given, and a network needs them to detect");
    auto state = std::make_unique<stoker_network>(to_path(cfg), to_path(weights), chosen_gpu, batch);
    state->layers = describe_layers(state->model());
    const NetSettings& settings = state->model().net;
    Allocated<network> net = allocate<network>(1);
    net[0] = {static_cast<int>(state->layers.size()),
              state->layers.data(),
              settings.width,
              settings.height,
              settings.channels,
              batch,
              input_format(state->model()).letter_box ? 1 : 0,
              nullptr};
    net[0].state = state.release();
    return net.release();
}

float* predict_image(network* net, const image& picture, bool letterbox) {
    state_of(net).predict(picture, letterbox);
    net->batch = 1;  // as in Darknet
    return state_of(net).last_output();
}

detection* hand_over(Boxes boxes, int* count) {
    if (count != nullptr) *count = boxes.count();
    return boxes.release();
}

std::vector<std::string> names_in(const Path& file) {
    Diagnostics diagnostics;
    const DataFile data = read_data_file(file, diagnostics);
    const Path names_file = data.listed_names.empty() ? data.names.find(diagnostics) : Path();
    diagnostics.report();
    std::vector<std::string> names = data.listed_names;
    if (names.empty()) names = parse_class_names(read_text(names_file), data.classes.value_or(0));
    if (std::ssize(names) < data.classes.value_or(0)) {
        fail("{}: classes={}, but there are only {} names", data.classes_where.text(),
             data.classes.value_or(0), names.size());
    }
    if (data.classes) names.resize(*data.classes);
    return names;
}

}  // namespace
}  // namespace stoker::libdarknet

using namespace stoker::libdarknet;

void cuda_set_device(int gpu) {
    chosen_gpu = gpu;
}

network* load_network(const char* cfg, const char* weights, int /*clear*/) {
    return guarded(__func__, [&] { return load(cfg, weights, 1); });
}

network* load_network_custom(const char* cfg, const char* weights, int /*clear*/, int batch) {
    return guarded(__func__, [&] { return load(cfg, weights, batch == 0 ? 1 : batch); });
}

void set_batch_network(network* net, int batch) {
    if (net != nullptr) net->batch = batch;
}

int network_width(network* net) {
    return guarded(__func__, [&] { return state_of(net).model().net.width; });
}

int network_height(network* net) {
    return guarded(__func__, [&] { return state_of(net).model().net.height; });
}

layer* get_network_layer(network* net, int index) {
    return guarded(__func__, [&] {
        stoker::check_argument("the layer", index, 0, state_of(net).model().layers.size() - 1);
        return net->layers + index;
    });
}

void free_network_ptr(network* net) {
    if (net == nullptr) return;
    delete net->state;
    *net = {};
}

metadata get_metadata(const char* file) {
    return guarded(__func__, [&] {
        check_given("the file's name", file);
        std::vector<Allocated<char>> names;
        for (const std::string& name : names_in(stoker::to_path(file))) names.push_back(allocate_text(name));
        Allocated<char*> array = allocate<char*>(names.size());
        for (size_t i = 0; i < names.size(); ++i) array[i] = names[i].release();
        return metadata{static_cast<int>(names.size()), array.release()};
    });
}

void free_ptrs(void** pointers, int count) {
    for (int i = 0; pointers != nullptr && i < count; ++i) std::free(pointers[i]);
    std::free(pointers);
}

float* network_predict_ptr(network* net, const float* input) {
    return guarded(__func__, [&] {
        Network& state = state_of(net);
        state.predict_batch(input, net->batch);
        return state.last_output();
    });
}

float* network_predict_image(network* net, image im) {
    return guarded(__func__, [&] { return predict_image(net, im, false); });
}

float* network_predict_image_letterbox(network* net, image im) {
    return guarded(__func__, [&] { return predict_image(net, im, true); });
}

detection* get_network_boxes(network* net, int w, int h, float thresh, float /*hier*/, int* /*map*/,
                             int relative, int* num, int letter) {
    if (num != nullptr) *num = 0;
    return guarded(__func__, [&] {
        return hand_over(state_of(net).boxes(0, {{w, h}, thresh, relative != 0, letter != 0}), num);
    });
}

detection* make_network_boxes(network* net, float thresh, int* num) {
    if (num != nullptr) *num = 0;
    return guarded(__func__, [&] {
        Network& state = state_of(net);
        return hand_over(Boxes(state.boxes(0, {{1, 1}, thresh}).count(), state.model().classes), num);
    });
}

det_num_pair* network_predict_batch(network* net, image images, int batch_size, int w, int h, float thresh,
                                    float /*hier*/, int* /*map*/, int relative, int letter) {
    // Callers do not look for a null pointer, so after a fault they get pictures without boxes.
    Allocated<det_num_pair> pairs =
        guarded(__func__, [&] { return allocate<det_num_pair>(batch_size > 0 ? batch_size : 0); });
    if (!pairs) return nullptr;
    guarded(__func__, [&] {
        Network& state = state_of(net);
        state.predict_batch(images.data, batch_size);
        for (int i = 0; i < batch_size; ++i)
            pairs[i].dets =
                hand_over(state.boxes(i, {{w, h}, thresh, relative != 0, letter != 0}), &pairs[i].num);
    });
    return pairs.release();
}

void init_cpu() {}

void reset_rnn(network* /*net*/) {}
