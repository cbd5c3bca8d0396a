#include "engine/small_network.h"
#include "stoker/backend/devices.h"
#include "support/support.h"

namespace stoker::test {
namespace {

std::string conv(int filters, const std::string& keys = "") {
    return fmt::format("[conv]\nfilters={}\n{}\nsize=3\npad=1\nactivation=swish\n", filters, keys);
}

std::string pointwise(int filters, const std::string& keys = "batch_normalize=1") {
    return conv(filters, "size=1\n" + keys);
}

std::string depthwise(int filters, const std::string& keys = "") {
    return conv(filters, fmt::format("groups={}\nbatch_normalize=1\n{}", filters, keys));
}

/// The head's deltas are no loss's derivatives, so they are held fixed: the function is their product with
/// the head's input. Each array is nudged as a whole, which averages out the corners of leaky and max.
void check_gradients(Backend& backend, const Model& model) {
    ExposedPass pass(backend, model);
    Parameters parameters = initial_parameters(model, 1);
    Random random(2);
    for (size_t i = 0; i < model.trainable_count; ++i) parameters[i] += random.uniform(-0.2F, 0.2F);
    const ExposedPass::Result base = pass.run(parameters);
    CHECK((ExposedPass(backend, model, 0).run(parameters).parameter_deltas == base.parameter_deltas));

    const auto check_array = [&](size_t offset, size_t count) {
        constexpr float kStep = 3e-4F;
        Parameters up = parameters;
        Parameters down = parameters;
        double expected = 0;
        double squares = 0;
        for (size_t i = offset; i < offset + count; ++i) {
            const float direction = random.coin() ? 1 : -1;
            up[i] += kStep * direction;
            down[i] -= kStep * direction;
            expected += direction * base.parameter_deltas[i];
            squares += std::pow(base.parameter_deltas[i], 2);
        }
        const std::vector<float> high = pass.run(up).head_input;
        const std::vector<float> low = pass.run(down).head_input;
        double measured = 0, rounding = 0;
        for (size_t i = 0; i < high.size(); ++i) {
            const double weight =
                model.layers.back().as<AnchorLayer>()->delta_normalizer * base.head_delta[i] / (2.0 * kStep);
            measured += weight * (high[i] - low[i]);
            rounding = std::hypot(rounding, weight * high[i] * std::numeric_limits<float>::epsilon());
        }
        CHECK(squares > 0.001);
        CHECK(std::abs(measured - expected) < 0.02 * std::sqrt(squares) + 2 * rounding);
    };
    for (const Layer& layer : model.layers) {
        INFO("line ", layer.where.line);
        for (const ParameterArray& array : layer.parameters) {
            if (layer.owns_parameters() && array.is_trained()) check_array(array.offset, array.count);
        }
    }
}

}  // namespace

TEST_CASE("the backward pass agrees with finite differences") {
    std::vector<std::string> networks = {
        conv(4) + conv(6, "stride=2") + conv(4, "stride_x=2"),
        conv(8) + conv(4, "groups=2") + conv(4, "groups=4\nbatch_normalize=1"),
        conv(4) + conv(4, "dilation=2"),
        // Two convolutions that normalize one layer as they read it, of which one through a route.
        conv(4, "batch_normalize=1") + conv(4) + "[route]\nlayers=0\n" + conv(4) + "[route]\nlayers=-1,1\n",
        conv(4) + "[maxpool]\nsize=2\nstride=2\n[maxpool]\nsize=2\nstride=1\n",
        conv(4) + "[maxpool]\nsize=3\n[route]\nlayers=0\n[maxpool]\nsize=5\n[route]\nlayers=-1,-3,0\n",
        conv(4, "stride=2") + "[upsample]\nscale=0.5\n" + conv(4) + "[upsample]\nstride=-4\n",
        conv(4) + "[dropout]\nprobability=0.3\n" + conv(4) + "[shortcut]\nfrom=0\n",
        // Partial, repeated and nested routes.
        conv(8) + "[route]\nlayers=-1\ngroups=2\ngroup_id=1\n" + conv(4) + conv(4) +
            "[route]\nlayers=-1,-2,-1\n[route]\nlayers=0,-1\n",
        conv(6) + conv(12) + "[route]\nlayers=0,1\ngroups=3\ngroup_id=1\n",
        // Chains of shortcuts, with an activation, several sources, and sources wider and narrower.
        conv(4) + conv(4) + "[shortcut]\nfrom=0\n" + conv(4) + "[shortcut]\nfrom=-2,0\nactivation=mish\n",
        conv(4) + conv(4) + "[shortcut]\nfrom=0\n" + conv(4) + "[shortcut]\nfrom=-2\n" + conv(4) +
            "[shortcut]\nfrom=-2\n[route]\nlayers=-1,1\n",
        conv(3) + conv(8) + conv(5) + "[shortcut]\nfrom=0,1\n",
        // Attention: on a layer of its own, and from and into a route, with its values read beside it.
        conv(14, "stride=2") + "[attention]\nheads=2\nkey_dim=2\n",
        conv(4, "stride=2") + pointwise(4) + "[route]\nlayers=0,1\n[attention]\nkey_dim=2\n" +
            "[route]\nlayers=2\ngroups=2\ngroup_id=1\n" + depthwise(4) + "[route]\nlayers=-1,3\n",
        conv(4) + "[reorg]\nstride=2\n",
        conv(3) + "[reorg3d]\nstride=2\n" + conv(4, "stride=2") + "[route]\nlayers=0\n[reorg3d]\nstride=4\n" +
            "[route]\nlayers=-1,2\n",
        // Gates of each kind, of which one scales itself.
        conv(4) + conv(4, "activation=logistic") + "[sam]\nfrom=-2\nactivation=tanh\n[sam]\nfrom=-1\n",
        conv(4, "stride_x=2") + "[avgpool]\n" + conv(4, "activation=logistic") + "[scale_channels]\nfrom=0\n",
        conv(4) + conv(1) + "[scale_channels]\nfrom=0\nscale_wh=1\nactivation=mish\n",
        // Three users of one kernel and batch norm, in series and side by side.
        conv(4) + conv(4, "batch_normalize=1") + conv(4, "batch_normalize=1\nshare_index=1\ndilation=2") +
            "[route]\nlayers=0\n" + conv(4, "batch_normalize=1\nshare_index=-2") + "[shortcut]\nfrom=2\n",
        // Layers whose backward pass is one sweep: in a chain, from the input on, and beside other readers.
        pointwise(12) + depthwise(12) + pointwise(4, "") + depthwise(4, "stride=2\nsize=5"),
        depthwise(3) + pointwise(8) + depthwise(8) + pointwise(3) + "[shortcut]\nfrom=0\n" + pointwise(3) +
            "[shortcut]\nfrom=-2\n",
        conv(8, "batch_normalize=1") + pointwise(4) + "[route]\nlayers=0\n" + depthwise(8) +
            "[route]\nlayers=0\ngroups=2\ngroup_id=1\n" + pointwise(4) + "[route]\nlayers=-1,3,1\n",
        pointwise(8) + depthwise(8) + "[route]\nlayers=0\ngroups=2\n[route]\nlayers=-1,1\n",
        pointwise(4) + pointwise(4) + pointwise(4, "batch_normalize=1\nshare_index=1"),
        conv(4) + "[batchnorm]\n[activation]\nactivation=mish\n[route]\nlayers=-1,1\n[batchnorm]\n" +
            depthwise(8) + "[batchnorm]\n",
        conv(4) + "[local_avgpool]\nsize=3\n[local_avgpool]\nsize=3\nstride=2\npadding=1\n",
        conv(4) + "[implicit]\nfilters=4\nmean=1\n[scale_channels]\nfrom=0\n",
        conv(4, "stride_x=8") + "[implicit]\nfilters=3\natoms=8\n[route]\nlayers=0,1\n" + conv(4),
        conv(3) + conv(6) + conv(4) + "[shortcut]\nfrom=0,1\nweights_type=per_feature\nactivation=mish\n",
        conv(4) + conv(4) + "[shortcut]\nfrom=0\nweights_type=per_channel\nweights_normalization=relu\n",
        conv(3) + conv(4) + "[shortcut]\nfrom=0\nweights_type=per_channel\nweights_normalization=softmax\n",
    };
    for (int index = 0; index < kActivationCount; ++index) {
        const std::string activation = name_of(static_cast<Activation>(index));
        networks.push_back(conv(4) + conv(4, "batch_normalize=1\nactivation=" + activation));
    }
    for (const auto& backend : {make_cpu_backend({.threads = 2}), make_reference_backend()}) {
        for (const std::string& layers : networks) {
            INFO(backend->info().name, "\n", layers);
            check_gradients(*backend, small_model(layers));
        }
    }
}

}  // namespace stoker::test
