#include "stoker/project/export.h"

#include "cli/project_flags.h"
#include "cli/verbs.h"
#include "stoker/base/console.h"
#include "stoker/base/path_finder.h"
#include "stoker/base/text.h"

namespace stoker {
namespace {

/// The flags that shape the file.
class FormFlags {
public:
    explicit FormFlags(Command& command) : command_(command) {
        command.flag("fp16", fp16_, "Store and compute the layers in 16-bit floats");
        command.flag("int8", int8_, "In 8-bit integers, with the ranges of `detector calibrate`");
        command.flag("symmetric", symmetric_, "With -int8: without zero points, as TensorRT needs it");
        command.flag("pixels", pixels_, "Take 8-bit pictures of any size, and resize them in the model");
        command.flag("nms", with_nms_, "Give the final boxes, scores and classes");
        command.option(
            "thresh", nms_.score_above, {0, 1},
            "With -nms: the score that a detection must pass (default: the cfg's thresh, or 0.25)");
        command.option("nms_iou", nms_.threshold, {0, 1},
                       "With -nms: of boxes that overlap more than this, keep the best; 0 keeps all");
        command.flag("agnostic_nms", nms_.class_agnostic, "With -nms: do that across classes too");
        command.option("max_detections", nms_.most_detections, {1, kMostOnnxClaims},
                       "With -nms: the most for one picture");
    }

    OnnxForm form() const {
        if (fp16_ && int8_) throw UsageError("-fp16 contradicts -int8. Give one of them.");
        if (symmetric_ && !int8_) throw UsageError("-symmetric needs -int8");
        for (const char* flag : {"thresh", "nms_iou", "agnostic_nms", "max_detections"}) {
            if (!with_nms_ && command_.given(flag))
                throw UsageError(
                    fmt::format("-{} needs -nms. Without that, the file gives every box.", flag));
        }
        using enum OnnxPrecision;
        OnnxForm form{symmetric_ ? symmetric_int8 : int8_ ? int8 : fp16_ ? fp16 : fp32, pixels_};
        if (with_nms_) form.nms = nms_;
        return form;
    }

private:
    const Command& command_;
    bool fp16_ = false, int8_ = false, symmetric_ = false, pixels_ = false, with_nms_ = false;
    OnnxNms nms_;
};

void refuse_other_formats(const Path& output) {
    // Digits alone, as in yolo-fastest-1.1, name no format.
    const std::string ending = extension_of(output);
    if (ending == ".onnx" || ending.find_first_not_of(".0123456789") == std::string::npos ||
        is_stream(output))
        return;
    throw UsageError(
        fmt::format("`export` writes only ONNX, and not {}. Give {}, and convert that with the tools of "
                    "the other format.",
                    ending, to_text(Path(output).replace_extension(".onnx"))));
}

}  // namespace

int run_export(Command& command) {
    ExportRequest request;
    Path output;
    std::string size;
    command.argument("CFG", request.cfg, "The detector");
    command.argument("WEIGHTS", request.weights, "Its weights");
    command.output_argument(output, "The ONNX file to write", FileType::onnx);
    command.option("size", size, "N|WxH", "The network's input size (default: the cfg's)");
    command.option("names", request.names,
                   "A .names or .data file, for the metadata (default: one beside the weights)");
    command.flag("letter_box", request.letter_box, "Keep a picture's aspect ratio, whatever the cfg says");
    FormFlags flags(command);
    command.parse();

    request.form = flags.form();
    if (request.form.nms && parse_number(to_text(output)))  // as `detector test` takes it
        throw UsageError(fmt::format("-nms takes no number here. Write -nms -nms_iou {}.", to_text(output)));
    refuse_other_formats(output);
    if (!size.empty()) request.size = parse_size_flag(size);

    const auto [file, input] = export_detector(request);
    outputs().write(output, file);
    print_note(
        "Wrote {} ({}). It takes {}, and gives {}.", to_text(output), format_bytes(file.size()),
        request.form.takes_pixels
            ? fmt::format("`pixels`, batch x height x width x {} bytes", input.channels)
            : fmt::format("`images`, batch x {} x {} x {}", input.channels, input.height, input.width),
        request.form.nms ? "`boxes`, `scores`, `classes` and `count`" : "`boxes` and `scores` before NMS");
    return kDone;
}

}  // namespace stoker
