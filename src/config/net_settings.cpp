#include "stoker/config/net_settings.h"

#include <algorithm>

#include "stoker/config/tile_scale.h"

namespace stoker {
namespace {

constexpr int kMaxSide = 16384;
constexpr int kMaxBatch = 65536;
constexpr Range<float> kNotNegative{0, INFINITY};
constexpr Range<float> kBelowOne{0, 0.9999999F};

int read_input_size(SectionReader& net, std::string_view key, int limit) {
    if (net.find(key) == nullptr) net.diagnostics().error(net.where(key), "[net] needs a line {}=", key);
    const int size = net.integer(key, 0, {1, limit});
    if (key != "channels" && size % 32 != 0) {
        net.diagnostics().warn(net.where(key),
                               "{}={} is not a multiple of 32, so the grids may not line up. Use {} or {}.",
                               key, size, std::max(size / 32, 1) * 32, std::max(size / 32, 1) * 32 + 32);
    }
    return size;
}

void read_batch(SectionReader& net, NetSettings& settings) {
    const int batch = net.integer("batch", 1, {1, kMaxBatch});
    settings.subdivisions = net.integer("subdivisions", 1, {1, kMaxBatch});
    settings.mini_batch = std::max(1, batch / settings.subdivisions);
    settings.batch_where = net.where("batch");
    if (settings.batch() != batch && !net.is_refused({"batch"})) {
        net.diagnostics().warn(net.where("subdivisions"),
                               "subdivisions={} does not divide batch={}, so the batch is {}",
                               settings.subdivisions, batch, settings.batch());
    }
}

void read_steps(SectionReader& net, ScheduleSettings& schedule) {
    Diagnostics& diagnostics = net.diagnostics();
    const std::vector<int>& steps = schedule.steps = net.integers("steps");
    std::vector<float>& scales = schedule.scales = net.numbers("scales");
    if (net.is_refused({"steps", "scales"})) return schedule.steps.clear();
    if (steps.empty() || scales.size() < steps.size()) {
        diagnostics.error(
            net.where(scales.empty() ? "policy" : "scales"),
            "policy=steps needs steps= and one value in scales= for each; there are {} steps and {} scales",
            steps.size(), scales.size());
        schedule.steps.clear();
        return;
    }
    if (scales.size() > steps.size()) {
        diagnostics.warn(net.where("scales"),
                         "{} scales for {} steps: only the first {} are used, so at {} the rate is "
                         "multiplied by {}",
                         scales.size(), steps.size(), steps.size(), steps[0], scales[0]);
        scales.resize(steps.size());
    }
    if (!std::ranges::is_sorted(steps)) {
        diagnostics.warn(net.where("steps"),
                         "steps is not increasing: a step applies only after all those before it");
    }
    for (size_t i = 0; i < steps.size(); ++i) {
        if (scales[i] == 0)
            diagnostics.warn(net.where("scales"), "a scale of 0 makes the rate 0 from iteration {}",
                             steps[i]);
        if (schedule.max_batches > 0 && steps[i] > schedule.max_batches) {
            diagnostics.warn(net.where("steps"), "step {} is never reached with max_batches={}", steps[i],
                             schedule.max_batches);
        }
    }
}

ScheduleSettings read_schedule(SectionReader& net) {
    ScheduleSettings s;
    s.learning_rate = net.number("learning_rate", s.learning_rate, kNotNegative);
    s.max_batches = net.integer("max_batches", 0, {0, 2'000'000'000});
    s.burn_in = net.integer("burn_in", 0, {0, INT_MAX});
    s.power = net.number("power", s.power, kNotNegative);
    s.policy = net.choice<Policy>("policy", Policy::constant,
                                  {{"constant", Policy::constant},
                                   {"steps", Policy::steps},
                                   {"step", Policy::step},
                                   {"exp", Policy::exp},
                                   {"poly", Policy::poly},
                                   {"sigmoid", Policy::sigmoid},
                                   {"random", Policy::random},
                                   {"sgdr", Policy::sgdr}});
    s.step = net.integer("step", 1, {1, INT_MAX});
    s.scale = net.number("scale", 1, kNotNegative);
    s.gamma = net.number("gamma", 1);
    s.learning_rate_min = net.number("learning_rate_min", s.learning_rate_min, kNotNegative);
    s.sgdr_cycle = net.integer("sgdr_cycle", std::max(s.max_batches, 1), {1, INT_MAX});
    s.sgdr_mult = net.integer("sgdr_mult", s.sgdr_mult, {1, 1000});
    if (s.policy == Policy::steps) read_steps(net, s);
    net.ignore({"steps", "scales"});
    return s;
}

/// Keys of our own, which Darknet passes over.
void read_modern_optimizer(SectionReader& net, OptimizerRule& rule) {
    rule.decoupled = net.choice<bool>("optimizer", false, {{"darknet", false}, {"adamw", true}});
    if (rule.decoupled) {
        rule.adam = true;
        // `decay` is left to Darknet, where one of this size would wipe out the weights.
        rule.decay = net.number("adamw_decay", 0.05F, kNotNegative);
    }
    net.ignore({"adamw_decay"});

    const float keep = net.number("weight_average", 0, kBelowOne);
    if (keep == 0) return;
    if (rule.average_keep > 0)
        net.diagnostics().warn(net.where("ema_alpha"), "ema_alpha is ignored, as weight_average is set");
    rule.average_keep = keep;
    rule.warm_average = true;
}

OptimizerRule read_optimizer(SectionReader& net) {
    OptimizerRule rule;
    rule.momentum = net.number("momentum", rule.momentum, kBelowOne);
    rule.decay = net.number("decay", rule.decay, kNotNegative);
    rule.adam = net.flag("adam");
    rule.beta1 = net.number("B1", rule.beta1, kBelowOne);
    rule.beta2 = net.number("B2", rule.beta2, kBelowOne);
    rule.epsilon = net.number("eps", rule.epsilon, {1e-30F, INFINITY});
    rule.average_keep = net.number("ema_alpha", 0, {0, 1});
    read_modern_optimizer(net, rule);
    // It cancels out under SGD. FP16 training keeps a scale of its own.
    if (net.number("loss_scale", 1) != 1 && rule.adam) {
        net.diagnostics().warn(net.where("loss_scale"),
                               "loss_scale is ignored. With adam=1 Darknet would divide the "
                               "learning rate by it; lower learning_rate for the same effect.");
    }
    return rule;
}

/// Any of these keys takes the place of Darknet's jitter and mosaic, so the others then have defaults that
/// stand in for those.
void read_affine(SectionReader& net, AugmentSettings& a) {
    a.tile = net.flag("tile");
    a.tile_scale = net.number("tile_scale", 1, kTileScales);
    a.rotate = net.number("rotate", 0, {0, 180});
    a.affine = a.tile || a.rotate > 0;
    for (const std::string_view key : {"scale_jitter", "translate", "mosaic_share"})
        a.affine = net.find(key) != nullptr || a.affine;
    if (!a.affine) return;
    a.scale_jitter = net.number("scale_jitter", 0.25F, {0, 0.9F});
    a.translate = net.number("translate", 0.1F, {0, 0.5F});
    a.mosaic_share = net.number("mosaic_share", a.mosaic && !a.tile ? 0.5F : 0, {0, 1});
    if (a.tile && a.mosaic_share > 0) {
        net.diagnostics().warn(net.where("mosaic_share"), "mosaic_share is ignored, as tile=1 is set");
        a.mosaic_share = 0;
    }
}

FineTuneSettings read_fine_tune(SectionReader& net) {
    FineTuneSettings f;
    f.backbone = net.integer("backbone", 0, {0, INT_MAX});
    f.backbone_rate = net.number("backbone_rate", 1, kNotNegative);
    f.frozen_start = net.number("frozen_start", 0, {0, 1});
    f.frozen_layers = net.integer("frozen_layers", 0, {0, INT_MAX});
    if (f.backbone > 0 || net.is_refused({"backbone"})) return f;
    const auto needs_backbone = [&](std::string_view key) {
        net.reject(key, "{} needs a line backbone=, with the number of layers that are pretrained", key);
    };
    if (f.backbone_rate != 1) needs_backbone("backbone_rate");
    if (f.frozen_start > 0) needs_backbone("frozen_start");
    return f;
}

AugmentSettings read_augment(SectionReader& net) {
    AugmentSettings a;
    a.flip = net.flag("flip", true);
    a.flip_vertical = net.flag("flip_vertical");
    a.rotate90 = net.flag("rotate90");
    a.hue = net.number("hue", 0, {-10, 10});
    a.saturation = net.number("saturation", 1, {0, 100});
    a.exposure = net.number("exposure", 1, {0, 100});
    a.blur = net.integer("blur", 0, {0, 1000});
    a.gaussian_noise = net.integer("gaussian_noise", 0, {0, INT_MAX});
    // In Darknet mixup is a mode, which the other two keys set: 2 is cutmix, 3 mosaic, and 4 both.
    const bool cutmix = net.flag("cutmix");
    const int mixup = net.integer("mixup", 0), mode = cutmix ? 2 : mixup;
    a.mosaic = net.flag("mosaic") || mode == 3 || mode == 4;
    a.mosaic_bound = net.flag("mosaic_bound");
    a.mosaic_off = net.number("mosaic_off", 0, {0, 1});
    a.mixup = mode != 0 && (mode < 2 || mode > 4);
    a.letter_box = net.flag("letter_box");
    a.resize_step = net.integer("resize_step", a.resize_step, {1, 1024});
    a.size_start = net.number("size_start", 1, {0.1F, 1});
    a.size_grown = net.number("size_grown", a.size_grown, {0, 1});
    a.rare_classes = net.number("rare_classes", 0, {0, 1});
    read_affine(net, a);
    if (cutmix)
        net.diagnostics().warn(net.where("cutmix"), "cutmix does nothing for a detector but turn mixup off");
    return a;
}

}  // namespace

NetSettings read_net_settings(SectionReader& net) {
    NetSettings settings;
    settings.width = read_input_size(net, "width", kMaxSide);
    settings.height = read_input_size(net, "height", kMaxSide);
    settings.channels = read_input_size(net, "channels", 1024);
    read_batch(net, settings);
    settings.schedule = read_schedule(net);
    settings.max_batches_where = net.where("max_batches");
    settings.optimizer = read_optimizer(net);
    settings.optimizer.images = static_cast<float>(settings.batch());
    settings.augment = read_augment(net);
    settings.head_priors = net.flag("head_priors");
    settings.fine_tune = read_fine_tune(net);
    if (net.find("thresh") != nullptr) settings.thresh = net.number("thresh", 0.25F, {0, 1});
    settings.max_chart_loss = net.number("max_chart_loss", settings.max_chart_loss, {1e-6F, INFINITY});

    net.ignore({"angle", "aspect", "min_crop", "max_crop", "label_smooth_eps", "max_epochs",
                "optimized_memory", "workspace_size_limit_MB", "use_cuda_graph", "show_receptive_field"});
    // yolo2_light's ranges for INT8. `detector calibrate` measures its own.
    net.ignore({"input_calibration"});
    // These only tune the experiments refused below.
    net.ignore({"augment_speed", "sequential_subdivisions", "seq_scales", "contrastive_jit_flip",
                "contrastive_color"});
    if (net.integer("time_steps", 1) != 1) net.refuse({"time_steps"});
    net.refuse({"track", "contrastive", "unsupervised", "adversarial_lr", "attention", "dynamic_minibatch",
                "try_fix_nan", "weights_reject_freq", "equidistant_point", "badlabels_rejection_percentage",
                "num_sigmas_reject_badlabels"});
    net.report_unknown_keys();
    return settings;
}

}  // namespace stoker
