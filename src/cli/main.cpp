#include <algorithm>

#include "cli/verbs.h"
#include "stoker/base/console.h"
#include "stoker/base/process.h"
#include "stoker/base/text.h"
#include "stoker/cli/console.h"

namespace stoker {
namespace {

struct Verb {
    const char* name;
    const char* arguments;
    const char* summary;
    int (*run)(Command&);
    bool takes_darknet_flags = false;
};

constexpr Verb kVerbs[] = {
    {"detector init", "FOLDER", "Make a project from labelled images", run_init},
    {"detector check", "DATA CFG [WEIGHTS]", "Find what is wrong in a project's files", run_check},
    {"detector calc_anchors", "DATA", "Fit anchors to the training boxes", run_calc_anchors, true},
    {"detector train", "DATA CFG [WEIGHTS]", "Train a detector; a folder alone is enough", run_train, true},
    {"detector map", "DATA CFG WEIGHTS", "Measure the mean average precision", run_map, true},
    {"detector test", "DATA CFG WEIGHTS [IMAGES]", "Detect objects in pictures, folders and lists", run_test,
     true},
    {"detector demo", "DATA CFG WEIGHTS [SOURCE]", "Detect objects in a video, a camera or a stream",
     run_demo, true},
    {"detector valid", "DATA CFG WEIGHTS", "Write result files for Pascal VOC's or COCO's tools", run_valid,
     true},
    {"detector recall", "DATA CFG WEIGHTS", "Count the objects that get any box at all", run_recall, true},
    {"detector calibrate", "DATA CFG WEIGHTS", "Prepare weights for -quantized, which detects in INT8",
     run_calibrate, true},
    {"detector bench", "DATA CFG", "Measure the loader and the training step, and name the limit", run_bench},
    {"detect", "CFG WEIGHTS [IMAGES]", "`detector test` with COCO's classes", run_detect, true},
    {"import", "SOURCE OUT", "Turn a timm backbone or an ONNX detector into a cfg and weights", run_import},
    {"export", "CFG WEIGHTS OUT", "Write a detector as ONNX", run_export},
    {"partial", "CFG WEIGHTS OUT N", "Save the first N layers as a backbone", run_partial},
    {"selftest", "", "Check a device against plain reference code", run_selftest},
    {"version", "", "Show the version, libraries and devices", run_version},
};

void print_help(Stream stream) {
    std::string text = "Stoker trains YOLO detectors from Darknet's files and commands.\n\n";
    for (const Verb& verb : kVerbs)
        text += fmt::format("  darknet {:42} {}\n", fmt::format("{} {}", verb.name, verb.arguments),
                            verb.summary);
    write_text(stream, text + "\nAdd -help to a command to see its flags.\n");
}

const Verb* find_verb(const std::string& name) {
    const auto* verb = std::ranges::find(kVerbs, normalized_name(name),
                                         [](const Verb& known) { return normalized_name(known.name); });
    return verb == std::end(kVerbs) ? nullptr : verb;
}

/// Removes and returns the next word of the verb. Flags may stand before it, as in `detector -map train`,
/// and a word that follows one is taken for its value unless it makes a verb.
std::optional<std::string> take_verb_word(std::vector<std::string>& words, const std::string& so_far) {
    const auto is_flag = [](const std::string& word) { return word.starts_with('-'); };
    auto chosen = std::ranges::find_if_not(words, is_flag);
    for (auto word = chosen; word != words.end(); ++word) {
        if (is_flag(*word)) continue;
        const std::string name = normalized_name(so_far + *word);
        if (name == "detector" || name == "help" || find_verb(name) != nullptr)
            chosen = word;
        else if (word != words.begin() && is_flag(word[-1]))
            continue;
        break;
    }
    if (chosen == words.end()) return std::nullopt;
    std::string taken = *chosen;
    words.erase(chosen);
    return taken;
}

[[noreturn]] void refuse_verb(const std::string& name) {
    std::vector<std::string> names;
    for (const Verb& verb : kVerbs) names.emplace_back(verb.name);
    const Verb* longer = find_verb("detector " + name);
    const auto meant =
        longer != nullptr ? std::optional<std::string>(longer->name) : nearest_word(name, names);
    throw UsageError(fmt::format("there is no command `{}`.{} `darknet help` lists them.", name,
                                 meant ? fmt::format(" Did you mean `{}`?", *meant) : ""));
}

int dispatch(std::vector<std::string> words) {
    // A script that was saved on Windows leaves a CR at the end of its lines.
    if (!words.empty() && words.back().ends_with('\r')) {
        words.back().pop_back();
        if (words.back().empty()) words.pop_back();
    }
    if (words.size() == 1 && normalized_name(words[0]) == "version") words[0] = "version";
    std::optional<std::string> word = take_verb_word(words, "");
    if (word && normalized_name(*word) == "help") {
        words.emplace_back("-help");
        word = take_verb_word(words, "");
    }
    const std::string group = word && normalized_name(*word) == "detector" ? "detector " : "";
    if (!group.empty()) word = take_verb_word(words, group);
    if (!word) {
        const bool asked =
            std::ranges::count(words, "help", normalized_name) + std::ranges::count(words, "-h") > 0;
        print_help(asked ? Stream::out : Stream::err);
        return asked ? kDone : kWrongUsage;
    }

    const Verb* verb = find_verb(group + *word);
    if (verb == nullptr) refuse_verb(group + *word);
    Command command({verb->name, verb->summary, *word, std::move(words), verb->takes_darknet_flags});
    const int status = verb->run(command);
    // Training's result is its checkpoints; for the other verbs it is what they print.
    if (verb->run != run_train && output_was_lost()) fail("standard output could not be written");
    return status;
}

int report(const char* message, ExitStatus status) {
    write_text(Stream::err, std::string("error: ") + message + '\n');
    return status;
}

}  // namespace
}  // namespace stoker

int main(int argc, char** argv) {
    using namespace stoker;
    try {
        use_console();
        return dispatch(program_arguments(argc, argv));
    } catch (const HelpShown&) {
        return kDone;
    } catch (const UsageError& error) {
        return report(error.what(), kWrongUsage);
    } catch (const std::bad_alloc&) {
        return report("out of memory", kFault);
    } catch (const std::exception& error) {
        return report(error.what(), kFault);
    }
}
