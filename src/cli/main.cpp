#include <algorithm>

#include "cli/verbs.h"
#include "stoker/base/console.h"
#include "stoker/base/text.h"

namespace stoker {
namespace {

struct Verb {
    const char* name;
    const char* arguments;
    const char* summary;
    int (*run)(Command&);
};

constexpr Verb kVerbs[] = {
    {"detector init", "FOLDER", "Make a project from labelled images", run_init},
    {"detector check", "DATA CFG [WEIGHTS]", "Find what is wrong in a project's files", run_check},
    {"detector calc_anchors", "DATA", "Fit anchors to the training boxes", run_calc_anchors},
    {"detector train", "DATA CFG [WEIGHTS]", "Train a detector", run_train},
    {"detector map", "DATA CFG WEIGHTS", "Measure the mean average precision", run_map},
    {"detector test", "DATA CFG WEIGHTS [IMAGE]", "Detect objects in pictures", run_test},
    {"detector bench", "DATA CFG", "Measure the loader and the training step, and name the limit", run_bench},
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

int dispatch(std::vector<std::string> words) {
    if (words.empty()) {
        print_help(Stream::err);
        return kWrongUsage;
    }
    if (words.size() == 2 && words[0] == "detector" && words[1].starts_with('-')) words.erase(words.begin());
    if (words[0] == "help" || words[0] == "-h" || words[0] == "-help" || words[0] == "--help") {
        words.erase(words.begin());
        if (words.empty()) {
            print_help(Stream::out);
            return kDone;
        }
        words.emplace_back("-help");
    }
    if (words[0] == "--version" || words[0] == "-version") words[0] = "version";
    // Darknet also takes these two before the verb.
    for (size_t turns = words.size();
         turns > 0 && words.size() > 2 && (words[0] == "-i" || words[0] == "-nogpu"); --turns) {
        std::rotate(words.begin(), words.begin() + (words[0] == "-i" ? 2 : 1), words.end());
    }

    const bool two_words = words[0] == "detector" && words.size() > 1;
    const std::string name = two_words ? words[0] + " " + words[1] : words[0];
    std::vector<std::string> names;
    for (const Verb& verb : kVerbs) {
        names.emplace_back(verb.name);
        if (name != verb.name) continue;
        Command command(name, verb.summary, {words.begin() + (two_words ? 2 : 1), words.end()});
        const int status = verb.run(command);
        // Training's result is its checkpoints; for the other verbs it is what they print.
        if (verb.run != run_train && output_was_lost()) fail("standard output could not be written");
        return status;
    }
    const auto meant = nearest_word(name, names);
    throw UsageError(fmt::format("there is no command `{}`.{} `darknet help` lists them.", name,
                                 meant ? fmt::format(" Did you mean `{}`?", *meant) : ""));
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
        return dispatch({argv + 1, argv + argc});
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
