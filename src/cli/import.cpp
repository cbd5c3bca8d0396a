#include "stoker/import/import.h"

#include <string>
#include <vector>

#include "cli/signals.h"
#include "cli/verbs.h"
#include "stoker/base/console.h"
#include "stoker/base/path_finder.h"
#include "stoker/base/text.h"
#include "stoker/data/dataset.h"
#include "stoker/model/weights.h"

namespace stoker {
namespace {

struct OutputFiles {
    Path cfg, weights, names;
};

/// OUT may have a dot of its own, as in resnet18.a1_in1k, or end as one of the files does.
OutputFiles files_for(Path output) {
    const std::string ending = extension_of(output);
    if (ending == ".cfg" || ending == ".weights" || ending == ".names") output.replace_extension();
    if (!output.has_filename() || output.filename() == "." || output.filename() == "..") {
        throw UsageError(
            fmt::format("OUT is the name for OUT.cfg and OUT.weights, and not a folder. Give {}, say.",
                        to_text(output / "net")));
    }
    const auto with = [&](const char* added) { return Path(output) += added; };
    return {with(".cfg"), with(".weights"), with(".names")};
}

std::vector<Path> list_images(const Path& set) {
    Diagnostics diagnostics;
    const DataFile data = read_data_file(set, diagnostics);
    diagnostics.report();
    DatasetOptions options;
    options.images_only = true;
    const Dataset dataset = Dataset::load(data, data.train, options, diagnostics);
    diagnostics.report();
    std::vector<Path> images(dataset.size());
    for (size_t i = 0; i < images.size(); ++i) images[i] = dataset.image_path(i);
    return images;
}

void write_network(const ImportedNetwork& network, const OutputFiles& files) {
    outputs().replace(files.weights,
                      [&] { write_weights(files.weights, network.model, network.parameters, 0); });
    outputs().write(files.cfg, network.cfg);
    print_line("Wrote {} and {}: {} layers, {}", to_text(files.cfg), to_text(files.weights),
               network.model.layers.size(), format_bytes(network.parameters.size() * sizeof(float)));
    for (const StageEnd& end : network.stage_ends)
        print_line("  stride {:2}: layer {}, {} channels", end.stride, end.layer, end.channels);
    if (network.class_names.empty()) return;
    std::string names;
    for (const std::string& name : network.class_names) names += name + '\n';
    outputs().write(files.names, names);
    print_line("Wrote {}: {} classes", to_text(files.names), network.class_names.size());
}

}  // namespace

int run_import(Command& command) {
    Path source, output, images;
    ImportOptions options;
    command.argument("SOURCE", source,
                     "A timm model's name, a .safetensors file, its folder, or an .onnx file");
    // Under the name OUT, the parser would take an .onnx file for it.
    command.argument("OUTPUT", output, "The name for the .cfg, the .weights and a detector's .names");
    command.flag("fold", options.fold_normalization,
                 "Move a backbone's input normalisation into its first convolution");
    command.option("images", images,
                   "A .data file, folder or list of images on which to measure a detector's batch norm");
    command.parse();

    const OutputFiles files = files_for(output);
    const Inputs inputs(images, {source});
    for (const Path& file : {files.cfg, files.weights, files.names}) inputs.protect(file, "OUT");
    if (!images.empty()) options.images = list_images(images);
    prepare_folder(files.cfg.has_parent_path() ? files.cfg.parent_path() : ".");

    catch_stop_signals();
    options.stop = StopToken(stop_signalled);
    try {
        const ImportedNetwork network = import_network(to_text(source), options);
        const bool is_backbone = network.model.heads.empty();
        if (is_backbone && !images.empty()) print_warning("-images has no effect on a backbone");
        if (!is_backbone && options.fold_normalization) print_warning("-fold has no effect on a detector");
        write_network(network, files);
    } catch (const ImportStopped& stopped) {
        print_note("{}", stopped.what());
        return kInterrupted;
    }
    return kDone;
}

}  // namespace stoker
