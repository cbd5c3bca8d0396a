#include <algorithm>
#include <cmath>

#include "engine/small_network.h"
#include "stoker/backend/devices.h"
#include "stoker/engine/predictor.h"
#include "support/relative_error.h"
#include "support/support.h"

namespace stoker::test {
namespace {

constexpr const char* kBlock =
    "[conv]\nfilters=8\nbatch_normalize=1\nactivation=leaky\n"
    "[conv]\nfilters=8\ngroups=8\nsize=3\npad=1\nbatch_normalize=1\nactivation=leaky\n"
    "[conv]\nfilters=8\nbatch_normalize=1\nactivation=linear\n[shortcut]\nfrom=0\n[route]\nlayers=-1,0\n";

template <typename Op>
ptrdiff_t count(const Program& program) {
    return std::ranges::count_if(program.steps,
                                 [](const Step& step) { return std::holds_alternative<Op>(step.operation); });
}

Network network_on(Backend& backend, bool training) {
    return {backend, small_model(kBlock), {{.images = 2, .training = training}}};
}

}  // namespace

TEST_CASE("layers emit plain steps, and a back end without fusions keeps all but the copies") {
    const Model model = small_model(kBlock);
    const Program plain = emit_program(model, {.images = 2, .training = true});
    CHECK(count<op::Convolve>(plain) == 4 + 4 + 3);
    CHECK(count<op::Statistics>(plain) == 3);
    CHECK(count<op::Normalize>(plain) == 4);
    CHECK(count<op::Convert>(plain) == 2 + 2);  // into the route, and to and from the head

    const auto backend = make_reference_backend();
    const Network network = network_on(*backend, true);
    CHECK(count<op::Convolve>(network.program()) == count<op::Convolve>(plain));
    CHECK(count<op::Normalize>(network.program()) == count<op::Normalize>(plain));
    CHECK(count<op::Convert>(network.program()) == 1 + 1);  // layer 0 out of the route, and from the head
}

TEST_CASE("the CPU runs a depthwise block in one step for each layer and direction") {
    const auto backend = make_cpu_backend({.threads = 1});
    const Network training = network_on(*backend, true);
    CHECK(count<op::Convolve>(training.program()) == 4);
    CHECK(count<op::ConvolveBackward>(training.program()) == 4);
    CHECK(count<op::Statistics>(training.program()) + count<op::NormalizeBackward>(training.program()) == 0);
    CHECK(count<op::Normalize>(training.program()) == 3);  // only a convolution reads layer 1
    CHECK_CONTAINS(format_program(training.program()),
                   "all deltas 3x3/1,1 padding 1 dilation 1 groups 8, through leaky");

    const Network inference = network_on(*backend, false);
    CHECK(count<op::ConvolvePacked>(inference.program()) == 2);  // the shortcut and the route read layer 0
    CHECK(inference.program().steps.size() == 2 + 1);
    CHECK_CONTAINS(format_program(inference.program()), "chain of 3x3/1 depthwise, 1x1/1, shortcut");
}

TEST_CASE("chains keep the widest tensors unwritten, and their result depends on neither threads nor batch") {
    const auto layer = [](int filters, const char* keys) {
        return fmt::format("[conv]\nfilters={}\npad=1\nactivation=leaky\n{}\n", filters, keys);
    };
    // The first depthwise layer could take the 1x1 after it, which would leave 96 channels between two
    // chains.
    const Model model = small_model(layer(32, "size=3") + layer(32, "size=3") + "[shortcut]\nfrom=0\n" +
                                    layer(32, "size=3\ngroups=32") + layer(96, "") +
                                    layer(96, "size=5\ngroups=96") + layer(32, "") + "[shortcut]\nfrom=2\n")
                            .resized(24, 16);
    std::vector<float> pixels(2 * model.input_shape().count());
    Random random(1);
    std::ranges::generate(pixels, [&] { return random.uniform(); });
    const auto last_image = [&](Backend& backend, int batch, DataType type = DataType::f32) {
        Predictor predictor(backend, model, {.batch = batch, .type = type});
        predictor.set_parameters(initial_parameters(model, 1));
        const HeadOutput head =
            predictor.predict(std::span(pixels).last(batch * model.input_shape().count()))[0];
        return std::vector(head.image(batch - 1), head.image(batch));
    };

    const auto alone = make_cpu_backend({.threads = 1, .convolutions = CpuConvolutions::own});
    const std::string program = format_program(Network(*alone, model, {}).program());
    CHECK_CONTAINS(program, "packed weights, and add");
    CHECK_CONTAINS(program, "chain of 1x1/1, 5x5/1 depthwise, 1x1/1, shortcut");

    const std::vector<float> expected = last_image(*make_reference_backend(), 1),
                             found = last_image(*alone, 1);
    CHECK(relative_error(found, expected) < 1e-5);
    CHECK(relative_error(last_image(*alone, 1, DataType::bf16), expected) < 2e-2);
    for (const int threads : {2, 7}) {
        const auto backend = make_cpu_backend({.threads = threads});
        for (const int batch : {1, 2}) CHECK((last_image(*backend, batch) == found));
    }
}

}  // namespace stoker::test
