#include <algorithm>
#include <chrono>
#include <climits>
#include <nlohmann/json.hpp>
#include <thread>

#include "monitor/chart.h"
#include "monitor/runs.h"
#include "stoker/base/text.h"
#include "stoker/image/codec.h"

namespace stoker::test {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

/// Throws unless every line is whole and valid.
std::vector<Json> records_of(const Path& path, std::string_view event) {
    const std::string text = read_file(path);
    REQUIRE(text.ends_with('\n'));
    std::vector<Json> records;
    for (const std::string_view line : split(std::string_view(text).substr(0, text.size() - 1), '\n')) {
        Json record = Json::parse(line);
        if (record.at("version") == 1 && record.at("event") == std::string(event))
            records.push_back(std::move(record));
    }
    return records;
}

void check_steps(const Path& path, int first, int last) {
    std::vector<int> found, wanted;
    for (const Json& record : records_of(path, "step")) found.push_back(record.at("iteration"));
    for (int iteration = first; iteration <= last; ++iteration) wanted.push_back(iteration);
    CHECK(found == wanted);
}

/// The smallest rectangle around the pixels of one colour within `area`.
Rect extent_of(const Image& image, Colour colour, const Rect& area) {
    int left = INT_MAX, top = INT_MAX, right = -1, bottom = -1;
    for (int y = area.y; y < area.y + area.height; ++y) {
        for (int x = area.x; x < area.x + area.width; ++x) {
            if (!std::equal(colour.begin(), colour.end(), image.view().at(x, y))) continue;
            left = std::min(left, x);
            top = std::min(top, y);
            right = std::max(right, x);
            bottom = std::max(bottom, y);
        }
    }
    return right < 0 ? Rect{} : Rect{left, top, right - left + 1, bottom - top + 1};
}

}  // namespace

TEST_CASE("a metrics line holds every figure, and null for those that are not finite") {
    const TempFolder folder;
    MonitorOptions options = options_in(folder);
    options.name = "a \"b\" \xC3\xA9";
    {
        Monitor monitor(options, 0, "");
        monitor.add(StepRecord{1, 64, 6, 7, 1, 2, 3, 0.001F, 9, 128, 0.1, 0.3, 0.05, 5'000'000'000, 11});
        monitor.add(StepRecord{.iteration = 2, .loss = NAN, .gradient_norm = INFINITY});
        monitor.add(ValidationRecord{2, 0.25, NAN});
    }
    const std::vector<Json> steps = records_of(options.metrics_file, "step");
    REQUIRE(steps.size() == 2);
    CHECK(steps[0] == Json::parse(R"({"version": 1, "event": "step", "iteration": 1, "images": 64, "loss": 6,
        "average_loss": 7, "box_loss": 1, "object_loss": 2, "class_loss": 3, "learning_rate": 0.001,
        "gradient_norm": 9, "images_per_second": 128, "data_seconds": 0.1, "compute_seconds": 0.3,
        "averaging_seconds": 0.05, "host_bytes": 5000000000, "device_bytes": 11})"));
    CHECK(steps[1].at("loss").is_null());
    CHECK(steps[1].at("gradient_norm").is_null());
    CHECK(records_of(options.metrics_file, "validation").at(0).at("map") == 0.25);
    CHECK(records_of(options.metrics_file, "start").at(0).at("name") == options.name);
}

TEST_CASE("a resumed run ends with the chart and the metrics of an unbroken one") {
    const TempFolder unbroken;
    {
        Monitor monitor(options_in(unbroken), 0, "");
        run(monitor, 1, 300);
    }
    const TempFolder folder;
    const MonitorOptions options = options_in(folder);
    std::string saved;
    {
        Monitor monitor(options, 0, "");
        run(monitor, 1, 199);
        monitor.add(step_at(200));
        saved = monitor.history();  // a checkpoint comes before its mAP
        run(monitor, 200, 230);
    }
    write_file(options.metrics_file, read_file(options.metrics_file) + R"({"version":1,"event":"st)");
    SUBCASE("from the checkpoint") {}
    SUBCASE("from the metrics alone") {
        saved.clear();
    }
    SUBCASE("from a damaged checkpoint") {
        saved.resize(saved.size() / 2);
    }
    {
        Monitor monitor(options, 200, saved);
        run(monitor, 201, 300);
    }
    check_steps(options.metrics_file, 1, 300);
    check_steps(folder / "metrics.abandoned.jsonl", 201, 230);
    CHECK(records_of(options.metrics_file, "validation").size() == 3);
    CHECK((read_file(folder / "chart.png") == read_file(unbroken / "chart.png")));
    CHECK((read_file(folder / "chart.png") == read_file(folder / "chart_tiny.png")));
}

TEST_CASE("a checkpoint carries the chart to a folder without metrics, and a rewind repeats no line") {
    const TempFolder first, second;
    Monitor monitor(options_in(first), 0, "");
    run(monitor, 1, 120);
    {
        Monitor resumed(options_in(second), 120, monitor.history());
        run(resumed, 121, 210);
        resumed.rewind(150);
        run(resumed, 151, 160);
        run(monitor, 121, 160);
        CHECK(resumed.history() == monitor.history());
    }
    check_steps(second / "metrics.jsonl", 121, 160);
}

TEST_CASE("the metrics of other runs are kept") {
    const TempFolder folder;
    MonitorOptions options = options_in(folder);
    const auto train = [&](int first, int last) {
        Monitor monitor(options, first - 1, "");
        run(monitor, first, last);
    };
    train(1, 3);
    train(1, 5);
    options.name = "other";
    train(3, 4);
    check_steps(folder / "metrics.1.jsonl", 1, 3);
    check_steps(folder / "metrics.2.jsonl", 1, 5);
    check_steps(folder / "metrics.jsonl", 3, 4);
    {
        Monitor running(options, 4, "");
        train(1, 2);
        run(running, 5, 6);
    }
    check_steps(folder / "metrics.3.jsonl", 1, 2);
    check_steps(folder / "metrics.jsonl", 3, 6);
}

TEST_CASE("the chart appears at iteration 100, while the run goes on") {
    const TempFolder folder;
    Monitor monitor(options_in(folder), 0, "");
    for (int iteration = 1; iteration <= 100; ++iteration) monitor.add(step_at(iteration));
    for (int tries = 0; tries < 2000 && !fs::exists(folder / "chart.png"); ++tries) {
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    CHECK(load_image(folder / "chart.png").original == Size{1200, 1000});
}

TEST_CASE("files that cannot be written do not stop a run") {
    const TempFolder folder;
    fs::create_directory(folder / "metrics.jsonl");
    fs::create_directory(folder / "chart.png");
    {
        Monitor monitor(options_in(folder), 0, "");
        run(monitor, 1, 5);
    }
    CHECK(fs::is_regular_file(folder / "chart_tiny.png"));
}

TEST_CASE("a long history stays small, and keeps its sums, its extremes and its best mAP") {
    History history;
    for (int iteration = 1; iteration <= 500'000; ++iteration) {
        StepRecord step = step_at(iteration);
        if (iteration == 123'457) step.loss = 999;
        if (iteration == 300'001) step.loss = NAN;
        history.add(step);
        if (iteration % 100 == 0)
            history.add(ValidationRecord{iteration, iteration == 77'700 ? 0.9 : 0.5, 1});
    }
    const std::string text = history.to_text();
    CHECK(text.size() < 200'000);
    const History read = History::from_text(text).value_or(History());
    CHECK(read.to_text() == text);
    const Stretch whole = coarsen(read.stretches(), INT_MAX).at(0);
    CHECK(whole.steps == 500'000);
    CHECK(whole.finite_steps == 499'999);
    CHECK(whole.highest_loss == 999);
    CHECK(whole.data_seconds == 62'500);
    CHECK(read.best_validation()->iteration == 77'700);
    CHECK(read.validations().back().iteration == 500'000);
}

TEST_CASE("the chart puts each figure where its axes say") {
    History history;
    for (int iteration = 1; iteration <= 500; ++iteration) {
        history.add(StepRecord{.iteration = iteration,
                               .loss = iteration == 250 ? NAN : 4,
                               .average_loss = 2,
                               .data_seconds = 1,
                               .compute_seconds = 3});
    }
    const Image chart = draw_chart(history, {.name = "tiny", .max_batches = 1000});
    const Rect loss_plot{84, 205, 1068, 555};
    const Rect average = extent_of(chart, {31, 102, 214}, loss_plot);
    CHECK(std::abs(average.y - (210 + 550 / 2)) <= 2);
    CHECK(std::abs(average.width - 1068 / 2) <= 3);
    CHECK(std::abs(extent_of(chart, {218, 44, 56}, loss_plot).x + 3 - (84 + 1068 / 4)) <= 2);
    CHECK(std::abs(extent_of(chart, {243, 160, 52}, {84, 840, 1068, 100}).height - 25) <= 1);
}

TEST_CASE("any figures can be drawn") {
    const std::array<float, 8> values{0, -1, 1e-30F, 3e38F, NAN, INFINITY, 1, 500};
    for (uint64_t seed = 0; seed < 12; ++seed) {
        Random random(seed);
        const auto any = [&] { return values[random.below(values.size())]; };
        History history;
        const int spacing = seed % 3 == 0 ? INT_MAX / 12 : 1;
        for (int step = 1; step <= static_cast<int>(seed); ++step) {
            history.add(
                StepRecord{step * spacing, 0, any(), any(), 0, 0, 0, 0, 0, any(), any(), any(), any()});
            if (random.coin()) history.add(ValidationRecord{step * spacing, any(), any()});
        }
        const MonitorOptions options{.name = std::string(seed * seed, 'W'),
                                     .max_batches = random.between(0, 20),
                                     .max_chart_loss = any()};
        CHECK_FALSE(extent_of(draw_chart(history, options), {170, 177, 189}, {0, 0, 1200, 1000}).empty());
    }
}

}  // namespace stoker::test
