#include "stoker/train/memory_fit.h"

#include "stoker/backend/devices.h"
#include "support/support.h"

namespace stoker::test {

TEST_CASE("a batch that no machine holds keeps its size and gets more subdivisions") {
    const auto backend = make_cpu_backend();
    Diagnostics diagnostics;
    const Model huge = parse_model(
        "[net]\nbatch=16384\nwidth=64\nheight=64\nchannels=3\n[conv]\nfilters=8192\n[conv]\nfilters=25\n["
        "yolo]\nanchors=9,9",
        "a.cfg", diagnostics);
    REQUIRE_FALSE(diagnostics.has_errors());

    Model model = huge;
    const std::string refusal = error_of([&] { fit_to_memory(*backend, model, {.strict = true}); });
    CHECK_CONTAINS(refusal, "a.cfg:2: with subdivisions=1, training needs over");
    CHECK_CONTAINS(refusal, "Set subdivisions=");

    model = huge;
    const size_t needed = fit_to_memory(*backend, model, {});
    CHECK(model.net.batch() == 16384);
    CHECK(model.net.subdivisions > 1);
    CHECK(needed == Replica::memory_needed(*backend, model, {}));
}

}  // namespace stoker::test
