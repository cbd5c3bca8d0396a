#include <filesystem>
#include <numeric>

#include "cli/darknet.h"
#include "import/timm_files.h"
#include "stoker/backend/devices.h"
#include "stoker/engine/predictor.h"
#include "stoker/import/import.h"
#include "stoker/import/network_builder.h"
#include "stoker/model/weights.h"
#include "support/messages.h"

namespace stoker::test {
namespace {

ImportedNetwork import_folder(const TimmNetwork& network, const ImportOptions& options = {},
                              const std::string& type = "F32") {
    const TempFolder folder;
    folder.write("model.safetensors", network.safetensors(type));
    folder.write("config.json", network.config());
    return import_network(to_text(folder.path()), options);
}

std::vector<std::vector<float>> outputs_of(const ImportedNetwork& network, const std::vector<int>& layers) {
    std::vector<float> image = noise("image", network.model.input_shape().count());
    for (float& value : image) value = (value + 1) / 2;
    const auto backend = make_cpu_backend();
    Predictor predictor(*backend, network.model, {.keep_layers = true});
    predictor.set_parameters(network.parameters);
    predictor.predict(image);
    std::vector<std::vector<float>> outputs;
    outputs.reserve(layers.size());
    for (const int layer : layers) outputs.push_back(predictor.layer_output(layer));
    return outputs;
}

double probe(const std::vector<float>& values, const char* name) {
    const std::vector<float> weights = noise(name, values.size());
    return std::inner_product(values.begin(), values.end(), weights.begin(), 0.0) /
           std::sqrt(static_cast<double>(values.size()));
}

std::string refusal_of(const std::string& name, const std::string& bytes) {
    const TempFolder folder;
    return error_of([&] { import_network(to_text(folder.write(name, bytes))); });
}

}  // namespace

TEST_CASE("each family of backbones gives timm's features") {
    const std::vector<TimmNetwork> networks = timm_networks();
    CHECK(networks.size() == 5);
    for (const TimmNetwork& theirs : networks) {
        INFO(theirs.architecture);
        const ImportedNetwork ours = import_folder(theirs);
        REQUIRE(ours.stage_ends.size() + 1 == theirs.features.size());
        std::vector<int> layers;
        for (const StageEnd& end : ours.stage_ends) {
            CHECK(end.stride == theirs.features[layers.size()][0]);
            CHECK(end.channels == theirs.features[layers.size()][1]);
            layers.push_back(end.layer);
        }
        layers.push_back(static_cast<int>(ours.model.layers.size()) - 1);
        const auto outputs = outputs_of(ours, layers);
        for (size_t i = 0; i < layers.size(); ++i) {
            INFO("layer ", layers[i]);
            const std::vector<double>& golden = theirs.features[i];
            size_t column = 3;
            for (const char* name : {"a", "b", "c"})
                CHECK(std::abs(probe(outputs[i], name) - golden[column++]) <= 1e-4 * golden[2]);
        }
    }
}

TEST_CASE("F16 and BF16 tensors give the same weights as F32") {
    const TimmNetwork network = timm_networks()[0];
    const Parameters wide = import_folder(network).parameters;
    for (const char* type : {"F16", "BF16"}) CHECK((import_folder(network, {}, type).parameters == wide));
    CHECK_CONTAINS(error_of([&] { import_folder(network, {}, "I32"); }), "is of I32");
}

TEST_CASE("the folded normalisation saves a layer, and differs only at the border") {
    const TimmNetwork network = timm_networks()[0];
    const ImportedNetwork exact = import_folder(network), folded = import_folder(network, {true});
    Diagnostics diagnostics;
    CHECK(parse_model(exact.cfg, "cfg", diagnostics).layers[0].training.learning_rate == 0);
    CHECK(folded.model.layers.size() + 1 == exact.model.layers.size());
    const std::vector<float> wanted = outputs_of(exact, {1})[0], found = outputs_of(folded, {0})[0];
    const Shape shape = folded.model.shape_of(0);
    float inside = 0, border = 0;
    for (size_t i = 0; i < wanted.size(); ++i) {
        const int pixel = static_cast<int>(i) / shape.channels, x = pixel % shape.width,
                  y = pixel / shape.width;
        float& worst = x < 2 || y < 2 || x == shape.width - 1 || y == shape.height - 1 ? border : inside;
        worst = std::max(worst, std::abs(found[i] - wanted[i]));
    }
    CHECK(inside < 1e-4);
    CHECK(border > 0.1);
}

TEST_CASE("the builder makes up for another epsilon") {
    NetworkBuilder builder({1, 1, 1});
    ImportedConvolution c;
    c.kernel = {2};
    c.bias = {1};
    c.batch_norm = ImportedBatchNorm{{3}, {-1}, {0.003F}, 0.001F};
    builder.convolution(kNetworkInput, c);
    const float pixel = (noise("image", 1)[0] + 1) / 2;
    CHECK(outputs_of(builder.finish({"test"}), {0})[0][0] ==
          doctest::Approx(3 * (2 * pixel + 1) / std::sqrt(0.004) + 1));
}

TEST_CASE("a file without its config.json is known by its tensors, with a warning") {
    const TimmNetwork network = timm_networks()[0];
    const TempFolder folder;
    const Messages messages;
    const Path file = folder.write("model.safetensors", network.safetensors());
    CHECK((import_network(to_text(file)).parameters == import_folder(network).parameters));
    CHECK_CONTAINS(messages.text(), "assumes ImageNet's input normalisation");
}

TEST_CASE("what would give wrong features is refused by name") {
    const TimmNetwork sound = timm_networks()[0];
    const auto refusal = [&](const auto& change) {
        TimmNetwork network = sound;
        change(network);
        return error_of([&] { import_folder(network); });
    };
    CHECK_CONTAINS(refusal([](auto& n) { n.architecture = "tf_efficientnet_b0"; }), "Take efficientnet_b0");
    CHECK_CONTAINS(refusal([](auto& n) { n.architecture = "resnetblur18"; }), "no architecture resnetblur18");
    CHECK_CONTAINS(refusal([](auto& n) { n.architecture = "efficientnet_b0"; }),
                   "lacks the tensor conv_stem");
    CHECK_CONTAINS(
        refusal([](auto& n) { n.architecture += R"(", "model_args": {"act_layer": "gelu"}, "":")"; }),
        "act_layer");
    CHECK_CONTAINS(refusal([](auto& n) { n.tensors["layer2.0.eca.weight"] = {3}; }), "layer2.0.eca.weight");
    CHECK_CONTAINS(refusal([](auto& n) { n.tensors.erase("layer3.0.bn1.bias"); }), "layer3.0.bn1.bias");
    CHECK_CONTAINS(refusal([](auto& n) { n.tensors["layer1.0.conv2.weight"][3] = 1; }), "no square kernel");
    CHECK_CONTAINS(refusal_of("tf_efficientnet_b0.ns_jft_in1k.safetensors", sound.safetensors()), "padding");
    CHECK_CONTAINS(error_of([] { import_network("timm/resnet81"); }), "no architecture resnet81");
    CHECK_CONTAINS(error_of([] { import_network("models/absent"); }), "no such file or folder");
}

TEST_CASE("a cut, foreign or oversized file is refused with its cause") {
    using namespace std::string_literals;
    const std::string sound = timm_networks()[0].safetensors();
    const auto table = [](const std::string& entries, size_t bytes) {
        return TimmNetwork::with_table('{' + entries + '}', std::string(bytes, '\0'));
    };
    const std::string tensor = R"(:{"dtype":"F32","shape":[1],"data_offsets":[0,4]})";
    const std::pair<std::string, const char*> cases[] = {
        {"", "it is empty"},
        {sound.substr(0, 5), "cut short"},
        {sound.substr(0, 500), "cut short, inside its header"},
        {sound.substr(0, sound.size() - 1), "cut short: 1 bytes"},
        {sound + "more", "4 bytes follow"},
        {std::string(100, '\xff'), "no safetensors file"},
        {table("\"a\"" + tensor + ",\"b\"" + tensor, 4), "overlap"},
        {table(R"("a":{"dtype":"F32","shape":[-1],"data_offsets":[0,4]})", 4), "damaged at the tensor a"},
        {table("\"a\"" + tensor, 4), "not those of a timm backbone"},
        {"PK\3\4\0\0\10\10archive/data.pkl"s, "PyTorch checkpoint"},
        {"\x80\2\x8a\nl\xfc\x9c", "PyTorch checkpoint"},
        {"\n<!DOCTYPE html><html>", "web page"},
        {"version https://git-lfs.github.com/spec/v1\noid sha256:80c4\n", "git lfs pull"}};
    for (const auto& one : cases) CHECK_CONTAINS(refusal_of("model.safetensors", one.first), one.second);
    CHECK_CONTAINS(refusal_of("yolo.onnx", "<html>"), "web page");
    // A header of 640 bytes starts as a pickle does.
    CHECK_CONTAINS(refusal_of("model.safetensors", table(std::string(638, ' '), 0)), "not those of a timm");

    if (Path::preferred_separator != '/') return;  // Windows would fill the file.
    const TempFolder folder;
    const Path huge = folder.write("model.safetensors", sound);
    std::filesystem::resize_file(huge, 3'000'000'000);
    CHECK_CONTAINS(error_of([&] { import_network(to_text(huge)); }), "imports at most");
}

TEST_CASE("`import` writes an ordinary cfg and weights, which name their source and licence") {
    const TimmNetwork network = timm_networks()[0];
    const TempFolder folder;
    folder.write("source/model.safetensors", network.safetensors());
    folder.write("source/config.json", "\xef\xbb\xbf" + network.config());
    folder.write("source/README.md",
                 "---\r\ntags:\r\n- timm\r\nlicense: cc-by-nc-4.0\r\n---\r\nlicense: none\r\n");
    folder.write("out/net.v1.cfg", "somebody's work");

    const Outcome outcome = run_darknet_ok({"import", "source", "out/net.v1"}, folder.path());
    CHECK_CONTAINS(outcome.err, "Licence: cc-by-nc-4.0");
    CHECK_CONTAINS(read_file(folder / "out/net.v1.cfg"), "licence: cc-by-nc-4.0");
    CHECK(read_file(folder / "out/net.v1.cfg.bak") == "somebody's work");
    const Model model = read_model(folder / "out/net.v1.cfg", {CfgUse::detection});
    const ImportedNetwork wanted = import_folder(network);
    CHECK((read_complete_weights(folder / "out/net.v1.weights", model, ExtraBytes::refuse) ==
           wanted.parameters));
    CHECK(number_after(outcome.out, "stride 16: layer") == wanted.stage_ends[3].layer);
    CHECK(run_darknet({"import", "source", "out/"}, folder.path()).status == 2);
}

}  // namespace stoker::test
