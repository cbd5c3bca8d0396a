#include <algorithm>

#include "stoker/base/text.h"
#include "train/run_cost.h"
#include "train/time_budget.h"
#include "train/tiny_project.h"

namespace stoker::test {
namespace {

/// A run on a made-up clock.
struct Simulation {
    double budget = 600, step = 0.1;
    int length = 6000;
    CheckCosts checks;
    double check_seconds = 0;
    double slowdown = 1;  ///< In the second half.

    /// The seconds at its end.
    double run() {
        double now = 5;
        TimeBudget time(
            budget, [&] { return now; }, 0, 0);
        for (int iteration = 0; iteration < length;) {
            length = time.length(iteration, length, checks);
            REQUIRE(length > iteration);
            now += ++iteration == 1 ? 20 : step * (now > budget / 2 ? slowdown : 1);
            if (checks.interval == 0 || (iteration % checks.interval != 0 && iteration < length)) continue;
            now += checks.seconds = check_seconds;
            time.skip(check_seconds);
        }
        return now;
    }
};

}  // namespace

TEST_CASE("a timed run ends just inside its budget") {
    for (Simulation run :
         {Simulation{}, Simulation{.length = 100}, Simulation{.length = 100'000'000}, Simulation{.step = 3},
          Simulation{.slowdown = 2}, Simulation{.slowdown = 0.5},
          Simulation{.checks = {.interval = 100, .batches = 60}, .check_seconds = 4},
          Simulation{.checks = {.interval = 100'000, .batches = 600}, .check_seconds = 25}}) {
        const double end = run.run();
        CHECK(end <= 600);
        CHECK(end > 580);
    }
}

TEST_CASE("slow steps while the cache fills do not shorten a timed run") {
    double now = 0;
    TimeBudget time(
        600, [&] { return now; }, 0, 0);
    int length = 5800, shortest = length;
    for (int iteration = 0; iteration < length; ++iteration) {
        length = time.length(iteration, length, {});
        shortest = std::min(shortest, length);
        now += iteration < 40 ? 0.3 : 0.1;
    }
    CHECK(now <= 600);
    CHECK(now > 580);
    CHECK(shortest > 0.9 * length);
}

TEST_CASE("a timed run foresees that its steps grow dearer, and thaws its backbone once") {
    const TinyProject project("width=320\nheight=320\nsize_start=0.5\nbackbone=2\nfrozen_start=0.2");
    Model model = read_model(project.path() / "net.v2.cfg");
    for (const int first_guess : {500, 10'000'000}) {
        RunSchedule schedule;
        const RunCost cost(model, schedule);
        double now = 0;
        TimeBudget time(
            600, [&] { return now; }, 0, 0,
            [&](int from, int to, int length) { return cost.between(from, to, length); });
        int& length = model.net.schedule.max_batches = first_guess;
        int frozen = 0, whole = 0, early_length = 0;
        for (int iteration = 0; iteration < length; ++iteration) {
            length = time.length(iteration, length, {});
            if (now < 30) early_length = length;
            schedule.thaw_if_due(model.net, iteration);
            const bool is_frozen = schedule.values(model.net, iteration + 1, 0).backbone_frozen;
            if (is_frozen) REQUIRE(frozen++ == iteration);
            const int side = SizeSchedule{{320, 320}, model.net.augment, 0, length}.at(iteration).width;
            whole += side == 320 ? 1 : 0;
            // Unlike the estimate, a step has a fixed cost too.
            now += 0.01 + 0.2 * side * side / (320 * 320) * (is_frozen ? 0.35 : 1);
        }
        CHECK(now <= 600);
        CHECK(now > 580);
        CHECK(1.0 * whole / length == doctest::Approx(0.3).epsilon(0.03));
        CHECK(1.0 * frozen / length == doctest::Approx(0.2).epsilon(0.08));
        CHECK(early_length < 1.1 * length);
    }
}

TEST_CASE("-time takes the place of max_batches, for the whole of a resumed run") {
    const TinyProject project("max_batches=100000000\npolicy=sgdr\nmosaic=1\nmosaic_off=0.5");
    project.train_ok({"-time", "2s", "-stop_at", "3"});
    const Outcome run = project.train_ok({"-time", "2s", "-resume", "-map"});
    CHECK(number_after(run.out, "avg loss, ") < 1e-4);
    CHECK(run.out.rfind("mean_average_precision") > run.out.rfind("avg loss"));
    const uint64_t seen = project.seen("final");
    CHECK_CONTAINS(project.train_ok({"-time", "2s", "-resume"}).err, "nothing to resume");
    CHECK_CONTAINS(project.train({"-time", "2s", "out/net_last.weights"}).err, "Raise that limit");

    project.set_cfg("max_batches=2");
    project.train_ok({"-time", "0m3s", "-resume"});
    CHECK(project.seen("final") > seen);
}

TEST_CASE("-time brings the first mAP check forward with the burn-in") {
    const TinyProject project("max_batches=2000000000\nburn_in=1000000");
    DarknetProcess process(TinyProject::command({"-time", "30s", "-map"}), project.path());
    REQUIRE(process.wait_for_output("mean_average_precision"));
    process.send(Event::interrupt);
    CHECK(process.finish().status == 130);  // so that check was not the last
}

TEST_CASE("-time is shown as it was given") {
    CHECK_CONTAINS(TinyProject().train_ok({"-time", "100s", "-stop_at", "1"}).out, "Time:      100 s,");
}

TEST_CASE("-time needs a unit") {
    const TinyProject project;
    for (const char* time : {"30", "1h30", "m", "0s", "1x", "1e300d", "nans"}) {
        const Outcome run = project.train({"-time", time});
        CHECK(run.status == 2);
        CHECK_CONTAINS(run.err, "such as 90s");
    }
}

TEST_CASE("-patience ends the run that many checks after its peak, across a resume too") {
    const TinyProject project(fmt::format("max_batches=100000\nlearning_rate=0.01\n{}", kModernNet),
                              kModernHead);
    const Outcome run = project.train_ok({"-patience", "2"});
    std::vector<double> maps;
    for (const std::string_view line : split(run.out, '\n')) {
        if (line.starts_with(" mean_average_precision")) maps.push_back(number_after(line, "= "));
    }
    REQUIRE(maps.size() > 2);
    CHECK(std::ranges::max_element(maps) == maps.end() - 3);
    CHECK(project.seen("final") == maps.size() * 100 * 4);
    CHECK(project.seen("best") == (maps.size() - 2) * 100 * 4);
    CHECK_CONTAINS(project.train_ok({"-patience", "2", "-resume"}).err, "nothing to resume");

    const uint32_t expected = project.checksum("final");
    project.remove_checkpoints();
    project.train_ok({"-patience", "2", "-stop_at", std::to_string(100 * maps.size() - 50)});
    project.train_ok({"-patience", "2", "-stop_at", std::to_string(100 * maps.size()), "-resume"});
    project.train_ok({"-patience", "2", "-resume"});
    CHECK(project.checksum("final") == expected);

    // With more patience, the check that ended the run is not counted again.
    project.train_ok({"-patience", "3", "-resume"});
    CHECK(project.seen("final") > maps.size() * 100 * 4);
}

TEST_CASE("a run that is resumed with less time than it has had writes its result") {
    const TinyProject project("max_batches=100000000");
    project.train_ok({"-time", "1h", "-stop_at", "3"});
    project.train_ok({"-time", "0.0001s", "-resume"});
    CHECK(project.seen("final") == 4 * 4);
}

TEST_CASE("a timed run keeps its clock when it is resumed with another batch") {
    const TinyProject project("max_batches=100000000");
    project.train_ok({"-time", "1h", "-stop_at", "30"});
    project.set_cfg("batch=2\nmax_batches=40");
    CHECK_CONTAINS(project.train_ok({"-time", "1h", "-stop_at", "61", "-resume"}).err, "another batch");
    CHECK(project.seen("last") == 61 * 2);
}

TEST_CASE("-time decides when ema_alpha begins, and how often numbered checkpoints come") {
    const TinyProject project("max_batches=2000\nema_alpha=0.99\nbatch=2", "", "savelast=1000");
    for (const bool timed : {false, true}) {
        project.train_ok(timed ? Arguments{"-stop_at", "1000", "-time", "10h"}
                               : Arguments{"-stop_at", "1000"});
        CHECK(project.files().contains("net_ema.weights") != timed);
        CHECK(project.files().contains("net_1000.weights") != timed);
        project.remove_checkpoints();
    }
}

TEST_CASE("-patience forgets a peak that a harder measure puts out of reach") {
    const TinyProject project(fmt::format("max_batches=100000\nlearning_rate=0.01\n{}", kModernNet),
                              kModernHead);
    const Outcome easy = project.train_ok({"-map", "-iou_thresh", "0.05", "-stop_at", "100"});
    REQUIRE(number_after(easy.out, "mean_average_precision (mAP@0.05) = ") > 0);
    project.train_ok({"-patience", "1", "-iou_thresh", "0.999", "-stop_at", "201", "-resume"});
    CHECK(project.seen("last") == 201 * 4);
}

TEST_CASE("Ctrl-C at the end of a run does not lose its last check") {
    const TinyProject project("max_batches=2");
    std::string list;
    for (int i = 0; i < 2000; ++i) list += fmt::format("{}.ppm\n", i % 12);
    write_file(project.path() / "set/all.txt", list);
    DarknetProcess process(TinyProject::command({"-map"}), project.path());
    REQUIRE(process.wait_for_output("\n 2: "));
    process.send(Event::interrupt);
    CHECK_CONTAINS(process.finish().out, "mean_average_precision");
    CHECK(project.checksum("best") == project.checksum("final"));
}

TEST_CASE("a run that is extended does not repeat its last check") {
    const TinyProject project("max_batches=3");
    project.train_ok({"-map"});
    project.set_cfg("max_batches=6");
    const std::string out = project.train_ok({"-map", "-resume"}).out;
    CHECK(out.find(" mean_average_precision") > out.rfind("avg loss"));
}

}  // namespace stoker::test
