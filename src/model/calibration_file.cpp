// docs/int8.md describes the format.

#include <algorithm>
#include <cmath>

#include "stoker/base/bytes.h"
#include "stoker/base/file_system.h"
#include "stoker/base/outputs.h"
#include "stoker/model/calibration.h"
#include "stoker/model/convolution_layer.h"
#include "stoker/model/route_layer.h"

namespace stoker {
namespace {

constexpr std::string_view kKind = "stoker calibration ";
constexpr std::string_view kFormat = "stoker calibration 1\n";

/// Of the weights and of how the layers are joined. The input's size is no part of it.
uint64_t checksum(const Model& model, const Parameters& parameters) {
    uint64_t hash = 0;
    for (const Layer& layer : model.layers) {
        ByteWriter facts;
        facts(std::string_view(layer.name), layer.inputs, layer.shape.channels,
              std::string_view(layer.kind->window()));
        if (const auto* convolution = layer.as<ConvolutionLayer>())
            facts(std::string_view(name_of(convolution->activation)), convolution->stride_y,
                  convolution->padding, convolution->dilation);
        if (const auto* route = layer.as<RouteLayer>()) facts(route->group_id);
        hash = hash_bytes(facts.bytes, hash);
        for (const ParameterArray& array : layer.parameters) {
            hash = hash_bytes(
                {reinterpret_cast<const char*>(&parameters[array.offset]), array.count * sizeof(float)},
                hash);
        }
    }
    return hash;
}

bool is_sound(const LayerCalibration& own, const Layer& layer) {
    const auto fits = [&](const std::vector<float>& values, float above) {
        return (values.empty() || std::ssize(values) == layer.shape.channels) &&
               std::ranges::all_of(values,
                                   [&](float value) { return std::isfinite(value) && value > above; });
    };
    return own.low <= 0 && own.high >= 0 && std::isfinite(own.high - own.low) && fits(own.gains, 0) &&
           fits(own.bias_shifts, -INFINITY);
}

std::optional<Calibration> parse(std::string_view bytes, const Model& model, const Parameters& parameters) {
    if (!bytes.starts_with(kKind)) fail("it is no calibration");
    if (!bytes.starts_with(kFormat))
        fail("its format is not version 1, so a newer Stoker may have written it");
    ByteReader reader(bytes.substr(kFormat.size()));
    uint64_t of_rest = 0, of_weights = 0;
    reader(of_rest);
    if (of_rest != hash_bytes(reader.rest())) fail("it is damaged");
    reader(of_weights);
    if (of_weights != checksum(model, parameters)) return std::nullopt;
    Calibration calibration;
    for (const Layer& layer : model.layers) {
        LayerCalibration& own = calibration.layers.emplace_back();
        uint8_t stays_float = 0;
        reader(own.low, own.high, stays_float, own.gains, own.bias_shifts);
        own.stays_float = stays_float != 0;
        if (!is_sound(own, layer))
            fail("its values for layer {} are impossible", calibration.layers.size() - 1);
    }
    return calibration;
}

std::string advice(const Path& weights, const Model& model) {
    return fmt::format("Run `darknet detector calibrate DATA {} {}`, where DATA names the training images.",
                       model.file, to_text(weights));
}

}  // namespace

Path calibration_path(const Path& weights) {
    return Path(weights) += ".int8";
}

void write_calibration(const Path& weights, const Model& model, const Parameters& parameters,
                       const Calibration& calibration) {
    ByteWriter rest;
    rest(checksum(model, parameters));
    for (const LayerCalibration& own : calibration.layers)
        rest(own.low, own.high, static_cast<uint8_t>(own.stays_float), own.gains, own.bias_shifts);
    OutputRecord(weights.has_parent_path() ? weights.parent_path() : Path("."))
        .write(calibration_path(weights),
               std::string(kFormat) + ByteWriter()(hash_bytes(rest.bytes)).bytes + rest.bytes);
}

std::optional<Calibration> find_calibration(const Path& weights, const Model& model,
                                            const Parameters& parameters) {
    const Path file = calibration_path(weights);
    if (file_info(file).kind != FileKind::file) return std::nullopt;
    const std::string bytes = read_file(file);
    try {
        return parse(bytes, model, parameters);
    } catch (const Error& error) {
        fail("{}: {}. {}", to_text(file), error.what(), advice(weights, model));
    }
}

Calibration read_calibration(const Path& weights, const Model& model, const Parameters& parameters) {
    if (std::optional<Calibration> found = find_calibration(weights, model, parameters))
        return *std::move(found);
    const Path file = calibration_path(weights);
    fail("INT8 needs a calibration, and {} {}. {}", to_text(file),
         file_info(file).kind == FileKind::file ? "is for other weights or another cfg" : "does not exist",
         advice(weights, model));
}

}  // namespace stoker
