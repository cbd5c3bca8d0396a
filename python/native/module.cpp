// stoker._core. The package's Python checks the types of arguments, and dresses the results.

#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>

#include <memory>
#include <variant>
#include <vector>

#include "arrays.h"
#include "calls.h"
#include "runs.h"
#include "stoker/base/error.h"
#include "stoker/embed/hosted_detector.h"

namespace stoker::python {
namespace {

using namespace nb::literals;

using Array = nb::ndarray<const uint8_t, nb::ndim<3>, nb::device::cpu>;

std::unique_ptr<HostedDetector> open(const Path& cfg, const Path& weights, const std::optional<Path>& names,
                                     const Hardware& hardware, int batch, std::optional<bool> tile) {
    HostedOptions options{
        cfg, weights, names.value_or(Path()), hardware.detector_options(batch), keep_message, hardware.int8};
    options.detector.tile = tile;
    std::unique_ptr<HostedDetector> detector;
    call([&] { detector = std::make_unique<HostedDetector>(options); });
    return detector;
}

/// Takes paths and arrays, and gives (the objects of each, the seconds of the forward passes).
nb::tuple detect(HostedDetector& detector, const nb::list& images, const DetectionRule& rule) {
    std::vector<Array> arrays;  // keeps their memory in place
    std::vector<std::variant<ByteArray, Path>> sources;
    for (const nb::handle image : images) {
        if (nb::isinstance<nb::str>(image)) {
            sources.emplace_back(nb::cast<Path>(image));
            continue;
        }
        const Array& array = arrays.emplace_back(nb::cast<Array>(image, false));
        const Size size{static_cast<int>(array.shape(1)), static_cast<int>(array.shape(0))};
        sources.emplace_back(ByteArray{array.data(), size, static_cast<int>(array.shape(2)), array.stride(0),
                                       array.stride(1), array.stride(2)});
    }

    HostedDetector::Result result;
    call([&] {
        std::vector<Image> rooms(sources.size());
        std::vector<Picture> pictures;
        for (size_t i = 0; i < sources.size(); ++i) {
            const auto* array = std::get_if<ByteArray>(&sources[i]);
            pictures.push_back(array != nullptr ? Picture(pixels_of(*array, rooms[i]))
                                                : Picture(std::get<Path>(sources[i])));
        }
        result = detector.detect(pictures, rule);
    });

    nb::list all;
    for (const std::vector<FoundObject>& picture : result.pictures) {
        nb::list objects;
        for (const auto& [class_id, score, left, top, right, bottom] : picture)
            objects.append(nb::make_tuple(class_id, score, left, top, right, bottom));
        all.append(objects);
    }
    return nb::make_tuple(all, result.forward_seconds);
}

void define_detector(nb::module_& module) {
    nb::class_<HostedDetector>(module, "Detector")
        .def_static("open", &open, "cfg"_a, "weights"_a, "names"_a.none(), "hardware"_a, "batch"_a,
                    "tile"_a.none())
        .def("names",
             [](const HostedDetector& detector) {
                 nb::list names;
                 for (const std::string& name : detector.names()) names.append(to_str(name));
                 return names;
             })
        .def("size",
             [](const HostedDetector& detector) {
                 return nb::make_tuple(detector.model().net.width, detector.model().net.height);
             })
        .def("threshold", [](const HostedDetector& detector) { return detector.default_rule().score_above; })
        .def("detect", [](HostedDetector& detector, const nb::list& images, float threshold,
                          float nms_threshold, bool class_agnostic) {
            return detect(detector, images, {threshold, nms_threshold, class_agnostic});
        });
}

void translate(const std::exception_ptr& fault, void* error_class) {
    try {
        std::rethrow_exception(fault);
    } catch (const UsageError& error) {
        PyErr_SetObject(PyExc_ValueError, to_str(error.what()).ptr());
    } catch (const Error& error) {
        PyErr_SetObject(static_cast<PyObject*>(error_class), to_str(error.what()).ptr());
    }
}

}  // namespace
}  // namespace stoker::python

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param)
    using namespace stoker::python;
    nb::set_leak_warnings(false);  // a daemon thread may hold a detector when the interpreter ends
    keep_messages();

    PyObject* const error_class = PyErr_NewExceptionWithDoc(
        "stoker.Error", "A file or the device is at fault. The message says which, why, and what to do.",
        PyExc_RuntimeError, nullptr);
    module.attr("Error") = nb::handle(error_class);
    nb::register_exception_translator(&translate, error_class);

    module.attr("version") = STOKER_VERSION;
    nb::class_<Hardware>(module, "Hardware").def(nb::init<const std::string&, const std::string&, int>());
    define_detector(module);
    define_runs(module);
}
