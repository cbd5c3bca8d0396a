#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/device_flags.h"
#include "cli/verbs.h"
#include "stoker/backend/devices.h"
#include "stoker/backend/integer_table.h"
#include "stoker/backend/operation_table.h"
#include "stoker/base/console.h"
#include "stoker/base/stopwatch.h"
#include "stoker/engine/first_use.h"
#include "stoker/engine/trial.h"

namespace stoker {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kJsonVersion = 1;
/// Each size comes often enough to be replayed.
constexpr int kTrialSizes[] = {32, 32, 32, 24, 24, 32, 24, 32};

struct Failure {
    std::string check, reason;
};

struct Findings {
    std::string precision;
    int checks = 0;
    std::vector<Failure> failures;

    void add(const std::string& check, const std::string& reason) {
        ++checks;
        if (!reason.empty()) failures.push_back({check, reason});
    }
};

Findings test_type(Backend& backend, DataType type, bool quick, const Trial& expected) {
    Findings findings{name_of(type)};
    const auto check = [&](const OperationCase& row) {
        if ((quick && !row.quick) || (row.fp32_only && type != DataType::f32)) return;
        findings.add(row.name, check_each_method(row, backend, type));
    };
    std::ranges::for_each(operation_table(), check);
    if (!quick) std::ranges::for_each(large_operation_table(), check);
    try {
        findings.add("training", compare_trials(run_trial(backend, type, kTrialSizes), expected, type));
    } catch (const Error& error) {
        findings.add("training", error.what());
    }
    return findings;
}

Findings test_integers(IntegerOperations& integers, bool quick) {
    Findings findings{"int8"};
    for (const IntegerCase& row : integer_table()) {
        if (!quick || row.quick) findings.add(row.name, check_integers(row, integers));
    }
    return findings;
}

void print_findings(const Findings& findings) {
    for (const Failure& failure : findings.failures)
        print_line("FAILED in {}: {}: {}", findings.precision, failure.check, failure.reason);
    print_line("{}: {} of {} checks passed", findings.precision, findings.checks - findings.failures.size(),
               findings.checks);
}

Json json_of(const Findings& findings) {
    Json failures = Json::array();
    for (const Failure& failure : findings.failures)
        failures.push_back({{"check", failure.check}, {"reason", failure.reason}});
    return {{"precision", findings.precision}, {"checks", findings.checks}, {"failures", failures}};
}

}  // namespace

int run_selftest(Command& command) {
    bool json = false, quick = false;
    command.flag("json", json, "Print one JSON object");
    command.flag("quick", quick, "Check each operation at one shape only");
    const DeviceFlags device(command);
    command.parse();

    const Stopwatch watch;
    const std::unique_ptr<Backend> backend = open_device(device.options());
    const std::string name = backend->info().name;
    const std::vector<DataType> types = device.all_chosen_types(*backend);
    if (!json) print_line("Checking {} against the plain reference code", name);
    const Trial expected = run_trial(*make_reference_backend(), DataType::f32, kTrialSizes);
    bool passed = true;
    Json results = Json::array();
    const auto report_on = [&](const Findings& findings) {
        passed = passed && findings.failures.empty();
        results.push_back(json_of(findings));
        if (!json) print_findings(findings);
    };
    for (const DataType type : types) report_on(test_type(*backend, type, quick, expected));
    if (IntegerOperations* integers = device.precision() ? nullptr : backend->integers()) {
        if (!json) print_line("INT8 runs on {}", integers->name());
        report_on(test_integers(*integers, quick));
    } else if (device.int8()) {
        fail("INT8 is for the CPU. Add -device cpu.");
    }
    if (json) {
        const Json report = {{"version", kJsonVersion},
                             {"device", name},
                             {"passed", passed},
                             {"seconds", watch.seconds()},
                             {"results", results}};
        print_line("{}", report.dump(-1, ' ', false, Json::error_handler_t::replace));
    } else {
        print_line("{}", passed ? "Passed." : "Failed: do not train on this device in those types.");
    }
    return passed ? kDone : kFault;
}

}  // namespace stoker
