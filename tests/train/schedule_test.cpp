#include "stoker/train/schedule.h"

#include <algorithm>

#include "support/support.h"
#include "train/progress.h"

namespace stoker::test {
namespace {

NetSettings settings(std::string keys) {
    std::ranges::replace(keys, ';', '\n');
    Diagnostics diagnostics;
    const std::vector<Section> sections =
        parse_cfg("[net]\nwidth=32\nheight=32\nchannels=3\n" + keys, "a.cfg", diagnostics);
    SectionReader net(sections[0], diagnostics);
    NetSettings result = read_net_settings(net);
    REQUIRE(diagnostics.findings().empty());
    return result;
}

}  // namespace

TEST_CASE("every policy gives Darknet's learning rates") {
    if (!have_shared()) return;
    const int iterations[] = {1, 50, 99, 100, 200, 201, 299, 300, 600, 601, 999};
    const auto rows = read_table(shared_path("golden/learning-rates.txt"));
    REQUIRE(rows.size() == 7);
    for (const auto& row : rows) {
        const NetSettings net =
            settings(fmt::format("learning_rate=0.01;burn_in=100;max_batches=1000;policy={};{}", row[0],
                                 row[1] == "-" ? "" : row[1]));
        for (size_t i = 0; i < std::size(iterations); ++i) {
            INFO(row[0], " at ", iterations[i]);
            CHECK(std::abs(learning_rate(net.schedule, iterations[i], 0) / std::stod(row[2 + i]) - 1) < 1e-4);
        }
    }
}

TEST_CASE("the random policy has the mean of a uniform number's power") {
    const NetSettings net = settings("learning_rate=1;policy=random;power=3");
    double sum = 0;
    for (int t = 1; t <= 10000; ++t) sum += learning_rate(net.schedule, t, 7);
    CHECK(std::abs(sum / 10000 - 0.25) < 0.01);
}

TEST_CASE("on several replicas the burn-in keeps its number of steps, up to a quarter of the run") {
    const NetSettings net = settings("learning_rate=1;burn_in=1000;max_batches=20000");
    const auto rate = [&](int replicas, int t) {
        const auto scale = static_cast<float>(replicas);
        return RunSchedule().continued(net, 0, replicas, scale).values(net, t, 0).learning_rate;
    };
    CHECK(rate(1, 500) == 0.0625F);
    CHECK(rate(4, 2000) == 0.25F * 2.5F);
    CHECK(rate(4, 4000) == 4);
    CHECK(rate(8, 4992) < 8);
    CHECK(rate(8, 5000) == 8);
    // A run that has warmed up on one goes on from its rate.
    CHECK(RunSchedule().continued(net, 1000, 8, 8).values(net, 1008, 0).learning_rate ==
          doctest::Approx(1).epsilon(0.01));
}

TEST_CASE("the weight average starts half-way, or at a later resume, and is adopted 1000 before the end") {
    const NetSettings net = settings("max_batches=6000;ema_alpha=0.99");
    const auto action = [&](int t, int first) {
        return RunSchedule().restarted(first - 1).values(net, t, 0).average;
    };
    CHECK(action(2999, 1) == AverageAction::none);
    CHECK(action(3000, 1) == AverageAction::start);
    CHECK(action(4000, 1) == AverageAction::follow);
    CHECK(action(4000, 4000) == AverageAction::start);
    CHECK(action(5000, 1) == AverageAction::adopt);
    CHECK(action(5001, 1) == AverageAction::none);
}

TEST_CASE("a schedule of another length gives the same rate at the same share of the run") {
    for (const char* policy : {"steps;steps=800,900;scales=.1,.1", "step;step=300;scale=.5", "exp;gamma=.998",
                               "poly", "sigmoid;gamma=.01;step=500", "sgdr", "sgdr;sgdr_cycle=200"}) {
        const ScheduleSettings cfg =
            settings(fmt::format("burn_in=100;max_batches=1000;policy={}", policy)).schedule;
        for (const int t : {150, 450, 850, 950}) {
            INFO(policy, " at ", t);
            const float rate = learning_rate(cfg, t, 0);
            CHECK(learning_rate(with_length(cfg, 200), t / 5, 0) / rate == doctest::Approx(1).epsilon(1e-3));
            CHECK(learning_rate(with_length(cfg, 3000), t * 3, 0) / rate == doctest::Approx(1).epsilon(1e-3));
        }
        CHECK(with_length(cfg, 200).burn_in == 20);
        CHECK(with_length(cfg, 3000).burn_in == 100);
    }
}

TEST_CASE("a last step that passes max_batches stays at the foot of the cosine") {
    const NetSettings net = settings("learning_rate=1;max_batches=1000;policy=sgdr");
    CHECK(RunSchedule().continued(net, 0, 3, 1).values(net, 1002, 0).learning_rate < 1e-4F);
}

TEST_CASE(
    "the time left is right from the second iteration, though multi-scale training starts at its largest") {
    const SizeSchedule sizes{{416, 416}, {.random = 1.4F}, 1, 5000};
    const auto seconds = [&](int finished) {
        return 1e-6 * sizes.at(finished).width * sizes.at(finished).height;
    };
    double remaining = 0;
    for (int finished = 2; finished < 5000; ++finished) remaining += seconds(finished);

    TimeLeft estimate(sizes, 0, 5000);
    estimate.add(30, sizes.at(0));
    CHECK_FALSE(estimate.seconds(4999));
    estimate.add(seconds(1), sizes.at(1));
    CHECK(std::abs(estimate.seconds(4998).value_or(0) / remaining - 1) < 0.02);
}

}  // namespace stoker::test
