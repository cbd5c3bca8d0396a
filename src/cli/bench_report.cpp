#include "cli/bench_report.h"

#include <algorithm>

#include "stoker/base/json_text.h"
#include "stoker/base/text.h"

namespace stoker {
namespace {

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

std::string scaling_json(const BenchReport& report, const ComputeBench& compute) {
    std::string text;
    for (const auto& [replicas, together] : compute.scaling) {
        text += fmt::format(R"({}{{"replicas": {}, "images_per_second": {:.6g}, "run_seconds": {:.6g}}})",
                            text.empty() ? "" : ", ", replicas, together.images_per_second(),
                            report.run_seconds(together));
    }
    return fmt::format("[{}]", text);
}

std::string conclusions(const BenchReport& report, const ComputeBench& compute) {
    std::string text = fmt::format(
        "Compute alone: {:.1f} images/s on {}\nTogether: {:.1f} images/s, waiting for data {:.1f}% of the "
        "time\n",
        compute.alone, compute.device, compute.together().images_per_second(),
        100 * compute.together().waited_share);
    text += scaling_table(report, compute);
    text += report.loader_is_limit()
                ? fmt::format("The limit is the loader. {}\n", report.loader().verdict.advice)
                : fmt::format("The limit is compute: the loader is {:.1f} times as fast.\n",
                              report.loader().images_per_second() / compute.demand());
    return text + fmt::format("The whole run of {} iterations would take {}, without mAP checks.\n",
                              report.max_batches, format_duration(report.run_seconds(compute.together())));
}

std::string json_of(const LoaderMeasurement& run) {
    const StageSeconds& stages = run.per_image;
    return fmt::format(R"({{"threads": {}, "images": {}, "images_per_second": {:.6g}, "hit_rate": {:.6g}, )"
                       R"("waited_share": {:.6g}, "seconds_per_image": )"
                       R"({{"read": {:.6g}, "decode": {:.6g}, "unpack": {:.6g}, "augment": {:.6g}}}}})",
                       run.threads, run.images, run.images_per_second(), run.hit_rate, run.waited_share,
                       stages.read, stages.decode, stages.unpack, stages.augment);
}

std::string json_of(const std::vector<LoaderMeasurement>& runs) {
    std::string text;
    for (const LoaderMeasurement& run : runs)
        text += fmt::format("{}{}", text.empty() ? "" : ", ", json_of(run));
    return fmt::format("[{}]", text);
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
    std::string text = fmt::format(
        R"({{"version": {}, "images": {}, "images_used": {}, "width": {}, "height": {}, "batch": {}, )"
        R"("cache": {{"images": {}, "used_bytes": {}, "budget_bytes": {}}}, )",
        kJsonVersion, report.images, report.images_used, report.input.width, report.input.height,
        report.batch, report.cache.images, report.cache.used_bytes, report.cache.budget_bytes);
    text += fmt::format(R"("cold": {}, "first_pass": {}, "second_pass": {}, "warm": {}, "paced": {}, )"
                        R"("loader_images_per_second": {:.6g}, "loader_limit": "{}")",
                        json_of(report.cold), json_of(report.first_pass), json_of(report.second_pass),
                        json_of(report.warm), json_of(report.paced), report.loader().images_per_second(),
                        name_of(report.loader().verdict.cause));
    if (report.compute) {
        text += fmt::format(
            R"(, "device": {}, "compute_images_per_second": {:.6g}, "together": {}, "limit": "{}", )"
            R"("run_seconds": {:.6g}, "scaling": {})",
            json_string(report.compute->device), report.compute->alone, json_of(report.compute->together()),
            report.loader_is_limit() ? "loader" : "compute", report.run_seconds(report.compute->together()),
            scaling_json(report, *report.compute));
    }
    if (report.target_rate() > 0) {
        text += fmt::format(R"(, "target_images_per_second": {:.6g}, "loader_cores_needed": {:.6g})",
                            report.target_rate(), report.loader_cores_needed());
    }
    if (report.profile) text += R"(, "profile": )" + format_profile_json(*report.profile);
    return text + "}\n";
}

}  // namespace stoker
