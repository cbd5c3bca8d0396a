#include <algorithm>
#include <array>
#include <bit>
#include <span>

#include "stoker/base/console.h"
#include "stoker/base/text.h"
#include "stoker/model/weights.h"

namespace stoker {
namespace {

static_assert(std::endian::native == std::endian::little, ".weights files are little-endian");

constexpr std::array<int32_t, 3> kVersion = {0, 2, 5};

/// The arrays of `filters` values that precede a kernel, in the file's order.
std::vector<size_t> channel_arrays(const ConvolutionLayer& c, bool with_batch_norm) {
    if (!with_batch_norm) return {c.offsets.bias};
    return {c.offsets.bias, c.offsets.scale, c.offsets.rolling_mean, c.offsets.rolling_variance};
}

/// The file has [filter][channel][cell] and we have [filter][cell][channel]: `rows` is the source's middle
/// axis.
void transpose_filters(const float* source, float* target, const ConvolutionLayer& c, size_t rows) {
    const size_t fan_in = c.offsets.kernel_count / c.filters;
    const size_t columns = fan_in / rows;
    for (size_t start = 0; start < c.offsets.kernel_count; start += fan_in) {
        for (size_t row = 0; row < rows; ++row) {
            for (size_t column = 0; column < columns; ++column) {
                target[start + column * rows + row] = source[start + row * columns + column];
            }
        }
    }
}

size_t cells(const ConvolutionLayer& c) {
    return static_cast<size_t>(c.size) * c.size;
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

    bool at_end() {
        const int next = std::fgetc(file_.get());
        return next == EOF || std::ungetc(next, file_.get()) == EOF;
    }

    void read_layer(const Layer& layer, int index, Parameters& parameters) {
        const ConvolutionLayer& c = *layer.as<ConvolutionLayer>();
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
        for (const size_t offset : channel_arrays(c, c.batch_normalize && !c.dont_load_scales)) {
            read_array(&parameters[offset], c.filters);
        }
        const auto variances =
            std::span(parameters).subspan(c.offsets.rolling_variance, c.batch_normalize ? c.filters : 0);
        if (std::ranges::any_of(variances, [](float variance) { return variance < 0; })) {
            fail(
                "{}: layer {} ({}) would get a negative variance, so the file was made for another cfg. To "
                "reuse the first layers of another network, cut them out with `darknet partial`.",
                name_, index, layer.where.text());
        }
        kernel_.resize(c.offsets.kernel_count);
        read_array(kernel_.data(), kernel_.size());
        transpose_filters(kernel_.data(), &parameters[c.offsets.kernel], c,
                          kernel_.size() / c.filters / cells(c));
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
    std::vector<float> kernel_;
};

}  // namespace

WeightsInfo read_weights(const Path& path, const Model& model, Parameters& parameters, int layer_limit) {
    WeightsReader reader(path);
    WeightsInfo info{.seen = reader.read_header()};
    parameters.resize(model.parameter_count);
    for (; info.layers < std::min(layer_limit, static_cast<int>(model.layers.size())); ++info.layers) {
        const Layer& layer = model.layers[info.layers];
        const auto* c = layer.stored();
        if (c == nullptr || c->dont_load) continue;
        if (reader.at_end()) break;
        reader.read_layer(layer, info.layers, parameters);
    }
    info.extra_bytes = reader.count_remaining_bytes();
    return info;
}

uint64_t read_images_seen(const Path& path) {
    return WeightsReader(path).read_header();
}

Parameters read_complete_weights(const Path& path, const Model& model) {
    Parameters parameters(model.parameter_count);
    const WeightsInfo info = read_weights(path, model, parameters);
    if (info.layers < static_cast<int>(model.layers.size())) {
        fail(
            "{}: it holds only the first {} of the {} layers of {}. A backbone can start a training run, but "
            "cannot detect anything.",
            to_text(path), info.layers, model.layers.size(), model.file);
    }
    if (info.extra_bytes > 0) {
        print_warning(
            "{}: {} bytes are left after the last layer of {}, so the file was probably made for another cfg",
            to_text(path), info.extra_bytes, model.file);
    }
    return parameters;
}

void write_weights(const Path& path, const Model& model, const Parameters& parameters, uint64_t seen,
                   int layer_limit) {
    AtomicFile file(path);
    file.write(kVersion.data(), sizeof kVersion);
    file.write(&seen, sizeof seen);
    std::vector<float> kernel;
    for (int index = 0; index < std::min(layer_limit, static_cast<int>(model.layers.size())); ++index) {
        const auto* c = model.layers[index].stored();
        if (c == nullptr) continue;
        for (const size_t offset : channel_arrays(*c, c->batch_normalize)) {
            file.write(&parameters[offset], c->filters * sizeof(float));
        }
        kernel.resize(c->offsets.kernel_count);
        transpose_filters(&parameters[c->offsets.kernel], kernel.data(), *c, cells(*c));
        file.write(kernel.data(), kernel.size() * sizeof(float));
    }
    file.commit();
}

}  // namespace stoker
