#include "stoker/onnx/export.h"

#include "cli/verbs.h"
#include "stoker/base/console.h"
#include "stoker/base/file_system.h"
#include "stoker/base/path_finder.h"
#include "stoker/base/text.h"
#include "stoker/model/weights.h"

namespace stoker {

int run_export(Command& command) {
    Path cfg, weights, output;
    command.argument("CFG", cfg, "The detector");
    command.argument("WEIGHTS", weights, "Its weights");
    command.argument("OUT", output, "The ONNX file to write");
    command.parse();

    const std::string ending = extension_of(output);
    if (ending == ".cfg" || ending == ".weights" || same_file(output, cfg) || same_file(output, weights)) {
        throw UsageError(
            fmt::format("OUT is the file to write, and {} looks like an input. Name one that ends in .onnx.",
                        to_text(output)));
    }
    const Model model = read_detector(cfg);
    const std::string file = export_onnx(model, read_complete_weights(weights, model));
    write_file(output, file);
    print_note(
        "Wrote {} ({}). It takes `images`, batch x {} x {} x {}, and gives `boxes` and `scores` before NMS.",
        to_text(output), format_bytes(file.size()), model.net.channels, model.net.height, model.net.width);
    return kDone;
}

}  // namespace stoker
