// For scripts/check_timm.py: layer_outputs CFG WEIGHTS WIDTH HEIGHT IMAGE LAYER...
// IMAGE holds NHWC floats, and each layer's output is written to IMAGE.LAYER in the same form.

#include <cstdio>
#include <cstring>
#include <exception>
#include <string>
#include <vector>

#include "stoker/backend/devices.h"
#include "stoker/engine/predictor.h"
#include "stoker/model/weights.h"

int main(int argc, char** argv) try {
    using namespace stoker;
    if (argc < 7) fail("usage: layer_outputs CFG WEIGHTS WIDTH HEIGHT IMAGE LAYER...");
    const Model model =
        read_model(to_path(argv[1]), {CfgUse::detection}).resized(std::stoi(argv[3]), std::stoi(argv[4]));
    const std::string bytes = read_file(to_path(argv[5]));
    std::vector<float> image(model.input_shape().count());
    if (bytes.size() != image.size() * sizeof(float)) fail("{} has another size", argv[5]);
    std::memcpy(image.data(), bytes.data(), bytes.size());

    const auto backend = make_cpu_backend();
    Predictor predictor(*backend, model, {.keep_layers = true});
    predictor.set_parameters(read_complete_weights(to_path(argv[2]), model, ExtraBytes::refuse));
    predictor.predict(image);
    for (int word = 6; word < argc; ++word) {
        const std::vector<float> output = predictor.layer_output(std::stoi(argv[word]));
        write_file(to_path(fmt::format("{}.{}", argv[5], argv[word])),
                   {reinterpret_cast<const char*>(output.data()), output.size() * sizeof(float)});
    }
    return 0;
} catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
}
