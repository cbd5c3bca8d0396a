#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <optional>
#include <span>

#include "stoker/base/console.h"
#include "stoker/base/text.h"
#include "stoker/model/refit.h"
#include "stoker/model/weights.h"
#include "stoker/model/weights_layout.h"

namespace stoker {
namespace {

static_assert(std::endian::native == std::endian::little, ".weights files are little-endian");

constexpr std::array<int32_t, 3> kVersion = {0, 2, 5};

/// Within each filter. `rows` is the source's middle axis.
void transpose_filters(const float* source, float* target, const ParameterArray& array, size_t rows) {
    const size_t fan_in = array.count / array.filters, columns = fan_in / rows;
    for (size_t start = 0; start < array.count; start += fan_in) {
        for (size_t row = 0; row < rows; ++row) {
            for (size_t column = 0; column < columns; ++column)
                target[start + column * rows + row] = source[start + row * columns + column];
        }
    }
}

void refuse_other_heads(const Path& path, const Model& model, int layer_limit) {
    const std::optional<HeadSizes> saved = find_other_heads(path, model);
    if (!saved) return;
    const int shared_layers = find_head_layers(model).front().layer;
    if (layer_limit <= shared_layers) return;
    const HeadSizes own = head_sizes(model);
    const auto masks = [&](const HeadSizes& sizes) {
        return saved->anchors == own.anchors
                   ? ""
                   : fmt::format(" and masks of {} anchors", fmt::join(sizes.anchors, "+"));
    };
    fail(
        "{}: it was made for another cfg, by its length for {} class{}{}. {} has classes={}{}, so the layers "
        "from {} on would be misread. Give the cfg that the weights were trained with. To fine-tune them for "
        "this one, give them to `detector train` as WEIGHTS.",
        to_text(path), saved->classes, saved->classes == 1 ? "" : "es", masks(*saved), model.file,
        own.classes, masks(own), shared_layers);
}

/// Calls put(bytes, count) with each part of the file in turn.
template <typename Put>
void put_weights(const Model& model, const Parameters& parameters, uint64_t seen, int layer_limit, Put put) {
    put(kVersion.data(), sizeof kVersion);
    put(&seen, sizeof seen);
    for (int index = 0; index < std::min(layer_limit, static_cast<int>(model.layers.size())); ++index) {
        for (const ParameterArray& array : stored_arrays(model.layers[index]))
            put(in_file_order(array, parameters).data(), array.count * sizeof(float));
    }
}

class WeightsReader {
public:
    explicit WeightsReader(const Path& path) : name_(to_text(path)), file_(open_for_reading(path)) {}

    uint64_t read_header() {
        std::array<int32_t, 3> version{};
        uint64_t seen = 0;
        const auto plausible = [](int32_t part) { return part >= 0 && part < 1000; };
        if (!read(version.data(), sizeof version) || !std::ranges::all_of(version, plausible) ||
            !read(&seen, 10 * version[0] + version[1] >= 2 ? 8 : 4)) {
            fail(
                "{}: this is not a .weights file. If it was downloaded, it may be an error page: fetch it "
                "again.",
                name_);
        }
        return seen;
    }

    int64_t position() const { return std::ftell(file_.get()); }

    bool at_end() {
        const int next = std::fgetc(file_.get());
        return next == EOF || std::ungetc(next, file_.get()) == EOF;
    }

    void read_layer(const Layer& layer, int index, Parameters& parameters) {
        const auto read_array = [&](float* values, size_t count) {
            if (!read(values, count * sizeof(float))) {
                fail(
                    "{}: the file ends inside layer {} ({}). It is cut short, or made for another cfg. To "
                    "reuse the first layers of another network, cut them out with `darknet partial`.",
                    name_, index, layer.where.text());
            }
            if (!std::all_of(values, values + count, is_finite)) {
                fail(
                    "{}: layer {} holds values that are not finite. The file is damaged, or its training had "
                    "diverged: use an earlier checkpoint.",
                    name_, index);
            }
        };
        // Darknet's dontloadscales is for a convolution whose batch norm the file lacks.
        const bool lacks_batch_norm = layer.dont_load_scales && layer.array(Role::kernel) != nullptr;
        for (const ParameterArray& array : stored_arrays(layer)) {
            if (lacks_batch_norm && array.role >= Role::scale) continue;
            values_.resize(array.count);
            read_array(values_.data(), values_.size());
            if (array.role == Role::rolling_variance && std::ranges::min(values_) < 0) {
                fail(
                    "{}: layer {} ({}) would get a negative variance, so the file was made for another cfg. "
                    "To "
                    "reuse the first layers of another network, cut them out with `darknet partial`.",
                    name_, index, layer.where.text());
            }
            set_from_file_order(array, values_, parameters);
        }
    }

    uint64_t count_remaining_bytes() {
        std::array<char, 65536> block;
        uint64_t total = 0;
        while (const size_t count = std::fread(block.data(), 1, block.size(), file_.get())) total += count;
        return total;
    }

private:
    bool read(void* target, size_t bytes) { return std::fread(target, 1, bytes, file_.get()) == bytes; }

    std::string name_;
    File file_;
    std::vector<float> values_;
};

}  // namespace

std::vector<ParameterArray> stored_arrays(const Layer& layer) {
    std::vector<ParameterArray> arrays =
        layer.owns_parameters() ? layer.parameters : std::vector<ParameterArray>{};
    std::ranges::stable_partition(arrays,
                                  [](const ParameterArray& array) { return array.role != Role::kernel; });
    return arrays;
}

WeightsHeader read_weights_header(const Path& path) {
    WeightsReader reader(path);
    const uint64_t seen = reader.read_header();
    return {seen, reader.position()};
}

WeightsInfo read_weights(const Path& path, const Model& model, Parameters& parameters, int layer_limit) {
    WeightsReader reader(path);
    WeightsInfo info{.seen = reader.read_header()};
    refuse_other_heads(path, model, layer_limit);
    parameters.resize(model.parameter_count);
    for (; info.layers < std::min(layer_limit, static_cast<int>(model.layers.size())); ++info.layers) {
        const Layer& layer = model.layers[info.layers];
        if (!layer.owns_parameters() || layer.dont_load) continue;
        if (reader.at_end()) break;
        reader.read_layer(layer, info.layers, parameters);
    }
    info.extra_bytes = reader.count_remaining_bytes();
    return info;
}

uint64_t read_images_seen(const Path& path) {
    return WeightsReader(path).read_header();
}

Model as_saved(Model model) {
    for (Layer& layer : model.layers) layer.dont_load = layer.dont_load_scales = false;
    return model;
}

Parameters read_complete_weights(const Path& path, const Model& model, ExtraBytes extra) {
    Parameters parameters(model.parameter_count);
    const WeightsInfo info = read_weights(path, as_saved(model), parameters);
    if (info.layers < static_cast<int>(model.layers.size())) {
        fail(
            "{}: it holds only the first {} of the {} layers of {}. A backbone can start a training run, but "
            "cannot detect anything.",
            to_text(path), info.layers, model.layers.size(), model.file);
    }
    if (info.extra_bytes == 0) return parameters;
    const std::string misfit = fmt::format(
        "{}: {} bytes are left after the last layer of {}, so the file was probably made for another cfg",
        to_text(path), info.extra_bytes, model.file);
    if (extra == ExtraBytes::refuse) fail("{}. Give the cfg that it was trained with.", misfit);
    print_warning("{}", misfit);
    return parameters;
}

std::vector<float> in_file_order(const ParameterArray& array, const Parameters& parameters) {
    std::vector<float> values(array.count);
    transpose_filters(&parameters[array.offset], values.data(), array, array.cells);
    return values;
}

void set_from_file_order(const ParameterArray& array, const std::vector<float>& values,
                         Parameters& parameters) {
    transpose_filters(values.data(), &parameters[array.offset], array,
                      array.count / array.filters / array.cells);
}

void write_weights(const Path& path, const Model& model, const Parameters& parameters, uint64_t seen,
                   int layer_limit) {
    AtomicFile file(path);
    put_weights(model, parameters, seen, layer_limit,
                [&](const void* bytes, size_t count) { file.write(bytes, count); });
    file.commit();
}

std::string format_weights(const Model& model, const Parameters& parameters, int layers) {
    std::string file;
    put_weights(model, parameters, 0, layers, [&](const void* bytes, size_t count) {
        file.append(static_cast<const char*>(bytes), count);
    });
    return file;
}

}  // namespace stoker
