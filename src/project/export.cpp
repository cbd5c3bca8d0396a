#include "stoker/project/export.h"

#include <utility>
#include <vector>

#include "stoker/base/console.h"
#include "stoker/check/score.h"
#include "stoker/detect/class_names.h"
#include "stoker/model/calibration.h"
#include "stoker/model/weights.h"
#include "stoker/train/saved_names.h"

namespace stoker {
namespace {

Model at_size(const Model& model, Size size) {
    try {
        return model.resized(size.width, size.height);
    } catch (const Error& error) {
        fail("{}\nThe layers do not fit an input of {}x{}. Give multiples of the network's largest stride.",
             error.what(), size.width, size.height);
    }
}

std::vector<std::string> find_names(const ExportRequest& request, const Model& model) {
    if (!request.names.empty()) return read_names_file(request.names, model);
    SavedNames saved = find_saved_names(request.weights, model.classes);
    if (saved.names.empty()) {
        print_note("The file will not name its classes. -names FILE gives them.");
    } else if (saved.is_guess) {
        print_note(
            "The classes are assumed to be those of {}, going by their number. -names FILE gives others.",
            saved.source);
    } else {
        print_note("The classes are those of {}.", saved.source);
    }
    return std::move(saved.names);
}

}  // namespace

ExportedDetector export_detector(const ExportRequest& request) {
    const Model trained = read_detector(request.cfg, {CfgUse::detection});
    Model model = request.size ? at_size(trained, *request.size) : trained;
    model.net.augment.letter_box |= request.letter_box;
    Diagnostics diagnostics;
    warn_of_raw_weights(request.weights, model, diagnostics);
    if (model.net.augment.tile && request.form.takes_pixels) {
        diagnostics.warn(
            {model.file},
            "it detects in tiles, and the exported model cuts none. Give that one tile at a time: {}x{} "
            "pixels of the photo at a scale of {}.",
            model.net.width, model.net.height, model.net.augment.tile_scale);
    }
    diagnostics.report();

    const Parameters parameters = read_complete_weights(request.weights, trained, ExtraBytes::refuse);
    const Calibration calibration =
        request.form.is_int8() ? read_calibration(request.weights, trained, parameters) : Calibration();
    return {export_onnx(model, parameters, {request.form, find_names(request, model), &calibration}),
            model.input_shape()};
}

}  // namespace stoker
