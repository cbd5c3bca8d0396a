#include "cli/bench_report.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "stoker/base/text.h"

namespace stoker {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kJsonVersion = 1;

std::string table_row(const char* name, const LoaderMeasurement& run) {
    const StageSeconds& stages = run.per_image;
    return fmt::format("{:12}{:8}{:10.1f}{:8.2f}{:8.2f}{:9.2f}{:7.0f}%\n", name, run.threads,
                       run.images_per_second(), 1e3 * stages.read, 1e3 * (stages.decode + stages.unpack),
                       1e3 * stages.augment, 100 * run.hit_rate);
}

std::string loader_table(const BenchReport& report) {
    std::string text =
        fmt::format("{:32}{:^23}\n{:12}{:>8}{:>10}{:>8}{:>8}{:>9}{:>8}\n", "", "ms for an image", "Loader",
                    "threads", "images/s", "read", "decode", "augment", "hits");
    for (const LoaderMeasurement& run : report.cold) text += table_row("cold", run);
    text += table_row("first pass", report.first_pass);
    for (const LoaderMeasurement& run : report.warm) text += table_row("warm", run);
    if (report.on_device) text += table_row("on the GPU", *report.on_device);
    return text;
}

std::string scaling_table(const BenchReport& report, const ComputeBench& compute) {
    if (compute.replicas() == 1) return "";
    std::string text = "\nReplicas  images/s  speed-up  data wait  whole run\n";
    for (const auto& [replicas, together] : compute.scaling) {
        text += fmt::format("{:8}{:10.1f}{:10.2f}{:10.1f}%  {}\n", replicas, together.images_per_second(),
                            together.images_per_second() / compute.scaling[0].together.images_per_second(),
                            100 * together.waited_share, format_duration(report.run_seconds(together)));
    }
    return text + '\n';
}

Json scaling_json(const BenchReport& report, const ComputeBench& compute) {
    Json rows = Json::array();
    for (const auto& [replicas, together] : compute.scaling) {
        rows.push_back({{"replicas", replicas},
                        {"images_per_second", together.images_per_second()},
                        {"run_seconds", report.run_seconds(together)}});
    }
    return rows;
}

std::string painters_line(const ComputeBench& compute) {
    if (!compute.on_device) return "";
    return fmt::format(
        "That is with the loader on the {}. On the host: {:.1f} images/s, waiting {:.1f}%. On the GPU: "
        "{:.1f} images/s, "
        "waiting {:.1f}%.\n",
        compute.device_paints ? "GPU" : "host", compute.on_host.images_per_second(),
        100 * compute.on_host.waited_share, compute.on_device->images_per_second(),
        100 * compute.on_device->waited_share);
}

std::string conclusions(const BenchReport& report, const ComputeBench& compute) {
    std::string text = fmt::format(
        "Compute alone: {:.1f} images/s on {}\nTogether: {:.1f} images/s, waiting for data {:.1f}% of the "
        "time\n",
        compute.alone, compute.device, compute.together().images_per_second(),
        100 * compute.together().waited_share);
    text += painters_line(compute) + scaling_table(report, compute);
    text += report.loader_is_limit()
                ? fmt::format("The limit is the loader. {}\n", report.chosen_loader().verdict.advice)
                : fmt::format("The limit is compute: the loader is {:.1f} times as fast.\n",
                              report.chosen_loader().images_per_second() / compute.demand());
    return text + fmt::format("The whole run of {} iterations would take {}, without mAP checks.\n",
                              report.max_batches, format_duration(report.run_seconds(compute.together())));
}

Json json_of(const LoaderMeasurement& run) {
    const StageSeconds& stages = run.per_image;
    return {{"threads", run.threads},
            {"images", run.images},
            {"images_per_second", run.images_per_second()},
            {"hit_rate", run.hit_rate},
            {"waited_share", run.waited_share},
            {"seconds_per_image",
             {{"read", stages.read},
              {"decode", stages.decode},
              {"unpack", stages.unpack},
              {"augment", stages.augment}}}};
}

Json json_of(const std::vector<LoaderMeasurement>& runs) {
    Json list = Json::array();
    for (const LoaderMeasurement& run : runs) list.push_back(json_of(run));
    return list;
}

}  // namespace

double BenchReport::loader_cores_needed() const {
    // Threads beyond the cores only wait for the disk.
    return target_rate() / loader().images_per_second() * std::min(loader().threads, usable_cores());
}

double BenchReport::run_seconds(const LoaderMeasurement& together) const {
    const double rate = together.images_per_second();
    const double all = static_cast<double>(max_batches) * batch;
    const double first = std::min(all, static_cast<double>(images));
    return first / std::min(rate, first_pass.images_per_second()) + (all - first) / rate;
}

std::string format_bench_text(const BenchReport& report) {
    std::string text =
        fmt::format("Measured on {} of {} images, at {} x {} in batches of {}\nCache: {}\n\n{}\n",
                    report.images_used, report.images, report.input.width, report.input.height, report.batch,
                    report.cache.text(), loader_table(report));
    text += fmt::format("A device that takes {:.0f} images/s would wait {:.1f}% of the time.\n",
                        report.paced.images_per_second(), 100 * report.paced.waited_share);
    text += report.compute ? conclusions(report, *report.compute) : report.loader().verdict.advice + '\n';
    if (report.target_rate() > 0) {
        text += fmt::format("For {:.1f} images/s the loader needs {:.2f} cores like these.\n",
                            report.target_rate(), report.loader_cores_needed());
    }
    return report.profile ? text + format_profile_text(*report.profile) : text;
}

std::string format_bench_json(const BenchReport& report) {
    Json json{{"version", kJsonVersion},
              {"images", report.images},
              {"images_used", report.images_used},
              {"width", report.input.width},
              {"height", report.input.height},
              {"batch", report.batch},
              {"cache",
               {{"images", report.cache.images},
                {"used_bytes", report.cache.used_bytes},
                {"budget_bytes", report.cache.budget_bytes}}},
              {"cold", json_of(report.cold)},
              {"first_pass", json_of(report.first_pass)},
              {"second_pass", json_of(report.second_pass)},
              {"warm", json_of(report.warm)},
              {"paced", json_of(report.paced)},
              {"loader_images_per_second", report.loader().images_per_second()},
              {"loader_limit", name_of(report.loader().verdict.cause)}};
    if (report.on_device) json["warm_on_gpu"] = json_of(*report.on_device);
    if (report.compute && report.compute->on_device) {
        json["loader_device"] = report.compute->device_paints ? "cuda" : "cpu";
        json["together_on_cpu"] = json_of(report.compute->on_host);
        json["together_on_gpu"] = json_of(*report.compute->on_device);
    }
    if (report.compute) {
        json["device"] = report.compute->device;
        json["compute_images_per_second"] = report.compute->alone;
        json["together"] = json_of(report.compute->together());
        json["limit"] = report.loader_is_limit() ? "loader" : "compute";
        json["run_seconds"] = report.run_seconds(report.compute->together());
        json["scaling"] = scaling_json(report, *report.compute);
    }
    if (report.target_rate() > 0) {
        json["target_images_per_second"] = report.target_rate();
        json["loader_cores_needed"] = report.loader_cores_needed();
    }
    if (report.profile) json["profile"] = Json::parse(format_profile_json(*report.profile));
    return json.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace stoker
