// Files as users saved them. The expectations are those of shared/cfgs/users/EXPECTED.md.

#include <algorithm>

#include "config/findings.h"
#include "stoker/base/text.h"
#include "stoker/config/data_file.h"
#include "stoker/model/model.h"
#include "support/support.h"
#include "support/system.h"

namespace stoker::test {
namespace {

struct Expectation {
    const char* file;
    std::vector<const char*> parts;  ///< None for a file that loads in silence.
};

Path user_file(const char* name) {
    return shared_path("cfgs/users") / name;
}

void check_findings(const Diagnostics& diagnostics, const Expectation& expected) {
    INFO(std::string(expected.file));
    const std::string findings = list_findings(diagnostics);
    if (expected.parts.empty()) CHECK(findings == "");
    for (const char* part : expected.parts) CHECK_CONTAINS(findings, part);
    const auto is_error = [](std::string_view part) { return part.starts_with("error"); };
    CHECK(diagnostics.has_errors() == std::ranges::any_of(expected.parts, is_error));
}

}  // namespace

TEST_CASE("users' cfgs load, warn or fail with line and fix") {
    if (!have_shared()) return;
    const Expectation expectations[] = {
        {"glued-comments.cfg", {}},
        {"comment-after-value.cfg", {}},
        {"crlf.cfg", {}},
        {"made-bom.cfg", {}},
        {"glued-size-218.cfg", {"warning 8: width=218", "192 or 224"}},
        {"size-300.cfg",
         {"warning 9: height=300", "288 or 320", "step 20000 is never", "step 30000 is never"}},
        {"double-comma-scales.cfg",
         {"warning 21", "scales=.1,10.0,.1,.1", "rate 0 from iteration 40000", "height=540"}},
        {"more-scales-than-steps.cfg",
         {"warning 23: 3 scales for 2 steps", "at 9600 the rate is multiplied by 10"}},
        {"steps-out-of-order.cfg",
         {"warning 22: steps is not increasing", "warning 124: [yolo] anchors are in pixels"}},
        {"step-beyond-max-batches.cfg", {"warning 22: step 126000 is never"}},
        {"float-steps-uneven-batch.cfg",
         {"warning 3: subdivisions=24 does not divide batch=64, so the batch is 48"}},
        {"subdivisions-above-batch.cfg", {"subdivisions=16 does not divide batch=8, so the batch is 16"}},
        {"subdivision-typo.cfg",
         {"warning 3", "Did you mean subdivisions? As it is, subdivisions=1 is used"}},
        {"duplicate-batch.cfg", {"warning 6", "comment out line 3", "warning 7", "comment out line 4"}},
        {"more-anchors-than-num.cfg", {"warning 219: anchors has 9 pairs, but num=6"}},
        {"fewer-anchors-than-num.cfg",
         {"error 134: classes=80 here, but 1 on line 176", "error 127", "filters=18", "mean num=6"}},
        {"filters-not-updated.cfg", {"error 603", "error 689", "error 776", "Set filters=21"}},
        {"filters-region.cfg", {"error 224", "filters=40"}},
        {"fork-only-key.cfg", {}},
        {"classes-one-head-missed.cfg", {"error 970", "set classes=11"}},
        {"mask-and-negative-max-batches.cfg",
         {"error 20: max_batches=-4000", "error 603", "error 776", "filters=6", "filters=18"}},
        {"text-before-net.cfg", {"error 1: text before", "lines 1 to 29", "[conv_lstm] is not supported"}},
        {"no-net-header.cfg", {"error 5", "add [net]"}},
        {"made-conflict-markers.cfg", {"error 8: an unresolved merge conflict"}},
    };
    for (const Expectation& expected : expectations) {
        Diagnostics diagnostics;
        parse_model(read_text(user_file(expected.file)), expected.file, diagnostics);
        check_findings(diagnostics, expected);
    }
    CHECK(std::ranges::any_of(read_model(user_file("comment-after-value.cfg")).layers,
                              [](const Layer& layer) { return layer.training.stop_backward == 1; }));
    CHECK(format_layer_table(read_model(user_file("made-bom.cfg"))) ==
          format_layer_table(read_model(shared_path("cfgs/upstream/yolov4-tiny-custom.cfg"))));
    CHECK(read_model(user_file("glued-comments.cfg")).classes == 1);
    CHECK(read_model(user_file("float-steps-uneven-batch.cfg")).net.schedule.steps ==
          std::vector{17600, 19800});
}

TEST_CASE("users' .data files load, warn or fail with line and fix") {
    if (!have_shared()) return;
    const Expectation on_reading[] = {
        {"crlf-extra-key.data", {"warning 4: the unknown key test is unused"}},
        {"no-valid.data", {}},
        {"colab-spaces.data", {}},
        {"colab-escaped-space.data", {"error 5: backup", "remove the backslash"}},
        {"colab-quotes.data", {"error 5: backup", "quotes"}},
        {"tilde-paths.data", {}},
        {"capital-key.data", {"warning 2", "Did you mean train? As it is, train=data/train.txt is used"}},
        {"conflict-markers.data", {"warning 10: merge conflict markers"}},
    };
    for (const Expectation& expected : on_reading) {
        Diagnostics diagnostics;
        const Path backup =
            read_data_file(user_file(expected.file), diagnostics).backup.output_folder(diagnostics);
        check_findings(diagnostics, expected);
        CHECK(to_text(backup).find('~') == std::string::npos);
    }

    Diagnostics diagnostics;
    read_data_file(user_file("windows-backslashes.data"), diagnostics).names.find(diagnostics);
    check_findings(diagnostics, {"windows-backslashes.data",
                                 {"error 5: names=C:", kOnWindows ? "was not found" : "a Windows path"}});
}

}  // namespace stoker::test
