#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "config/findings.h"
#include "stoker/base/random.h"
#include "stoker/base/text.h"
#include "stoker/model/model.h"
#include "support/support.h"

namespace stoker::test {
namespace {

using Lines = std::vector<std::string>;

Lines lines_of(const char* cfg) {
    const std::string text = read_text(source_path(cfg));
    const std::vector<std::string_view> lines = split(text, '\n');
    return {lines.begin(), lines.end()};
}

Model parse(const Lines& lines, Diagnostics& diagnostics, const CfgOptions& options = {}) {
    return parse_model(fmt::format("{}", fmt::join(lines, "\n")), "a.cfg", diagnostics, options);
}

/// Empty for a line that sets none.
std::string key_of(const std::string& line) {
    const size_t equals = line.find('=');
    return equals == std::string::npos || line.starts_with('#') ? ""
                                                                : std::string(trim(line.substr(0, equals)));
}

TEST_CASE("a refused value is the only line that is blamed") {
    const Lines sound = lines_of("cfg/yolov4-tiny.cfg");
    Diagnostics of_sound;
    parse(sound, of_sound);
    REQUIRE(of_sound.findings().empty());
    int refused = 0;
    for (size_t i = 0; i < sound.size(); ++i) {
        if (key_of(sound[i]).empty()) continue;
        for (const char* value : {"many", "9999999999", "1,x", "-3000000"}) {
            Lines lines = sound;
            lines[i] = key_of(sound[i]) + "=" + value;
            Diagnostics diagnostics;
            parse(lines, diagnostics);
            const std::string findings = list_findings(diagnostics);
            if (findings.find("usable number") == std::string::npos &&
                findings.find("out of range") == std::string::npos &&
                findings.find("is expected") == std::string::npos &&
                findings.find("not supported") == std::string::npos)
                continue;
            ++refused;
            for (const Finding& finding : diagnostics.findings())
                CHECK_MESSAGE(finding.where.line == static_cast<int>(i) + 1, lines[i], " gives\n", findings);
            CHECK_MESSAGE(findings.find("filters=1 ") == std::string::npos, findings);
        }
    }
    CHECK(refused > 400);
}

TEST_CASE("the advice for half-edited heads, once applied, gives a sound cfg with the user's classes") {
    const Lines sound = lines_of("cfg/yolov4-tiny.cfg");
    for (uint64_t seed = 0; seed < 200; ++seed) {
        Random random(seed);
        const int classes = random.between(1, 9);
        const bool is_stated = seed % 4 != 0;
        const CfgOptions options{.stated_classes = [&] {
            return is_stated ? std::optional(ClassCount{classes, "obj.names"}) : std::nullopt;
        }};
        Lines lines = sound;
        for (std::string& line : lines) {
            if (key_of(line) == "classes" && random.below(2) == 0) line = fmt::format("classes={}", classes);
            if (line == "filters=255" && random.below(3) > 0)
                line = random.below(3) == 0 ? "filters=(classes+5)*3"
                                            : fmt::format("filters={}", 3 * (classes + 5));
        }
        Diagnostics before, after;
        parse(lines, before, options);
        for (const Finding& finding : before.findings()) {
            const std::string message = lower_case(finding.message);
            if (const size_t at = message.find("set "); at != std::string::npos)
                lines[finding.where.line - 1] =
                    message.substr(at + 4, message.find_first_of(".,", at) - at - 4);
        }
        const Model model = parse(lines, after, options);
        CHECK_MESSAGE(after.findings().empty(), list_findings(before), "and then\n", list_findings(after));
        if (is_stated && before.has_errors()) CHECK(model.classes == classes);
    }
}

TEST_CASE("a misspelt section or a lack of anchors leads to no advice that would fail") {
    const auto findings_of = [](const char* layers) {
        Diagnostics diagnostics;
        parse({"[net]\nwidth=32\nheight=32\nchannels=3", layers}, diagnostics);
        return list_findings(diagnostics);
    };
    CHECK(findings_of("[convolutionl]\nfilters=6\n[yolo]\nclasses=1\nanchors=9,9") ==
          "error 5: [convolutionl] is not supported. Did you mean [convolutional]?\n");
    CHECK_CONTAINS(findings_of("[conv]\nfilters=6\n[yolo]\nclasses=1"), "Add them.");
    CHECK_CONTAINS(findings_of("[conv]\nfilters=6\n[yolo]\nclasses=1\nnum=3\nmask=2\nanchors=9,9"),
                   "Add them.");
    CHECK_CONTAINS(findings_of("[conv]\nfilters=6\n[yolo]\nclasses=1\nnum=3\nmask=0\nanchors=9,9"),
                   "mean num=1.");
}

TEST_CASE("detection is blocked only by the keys that shape it") {
    const std::set<std::string> needed{"width",    "height",     "channels", "letter_box", "batch_normalize",
                                       "filters",  "size",       "stride",   "pad",        "groups",
                                       "group_id", "activation", "layers",   "from",       "mask",
                                       "anchors",  "classes",    "num",      "coords",     "scale_x_y",
                                       "nms_kind", "new_coords", "beta_nms", "softmax",    "reg_max"};
    std::set<std::string> blocking;
    for (const auto& entry : std::filesystem::directory_iterator(source_path("cfg"))) {
        if (entry.path().extension() != ".cfg") continue;
        const Lines sound = lines_of(to_text(entry.path()).c_str());
        std::set<std::string> tried;
        for (size_t i = 0; i < sound.size(); ++i) {
            const std::string key = key_of(sound[i]);
            if (key.empty() || !tried.insert(key).second) continue;
            Lines lines = sound;
            lines[i] = key + "=to do";
            Diagnostics diagnostics;
            parse(lines, diagnostics, {CfgUse::detection});
            CHECK_MESSAGE(diagnostics.has_errors() == needed.contains(key), key, " in ",
                          to_text(entry.path()));
            if (diagnostics.has_errors()) blocking.insert(key);
        }
    }
    CHECK(blocking.size() > 15);

    const Lines lines{
        "[net]\nwidth=32\nheight=32\nchannels=3\nletterbox=1\nadversarial_lr=1",
        "[conv]\nfilters=6\n[dropout]\ndropblock=1\n[yolo]\nclasses=1\nanchors=9,9\nmap=gone.map"};
    Diagnostics detecting, scoring;
    parse(lines, detecting, {CfgUse::detection});
    CHECK(!detecting.has_errors());
    CHECK_CONTAINS(list_findings(detecting), "Did you mean letter_box?");
    parse(lines, scoring, {CfgUse::scoring});
    CHECK_CONTAINS(list_findings(scoring), "gone.map was not found");
}

}  // namespace
}  // namespace stoker::test
