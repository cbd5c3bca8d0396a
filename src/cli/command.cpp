#include "cli/command.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <charconv>

#include "stoker/base/console.h"
#include "stoker/base/file_system.h"
#include "stoker/base/path_finder.h"
#include "stoker/base/paths.h"
#include "stoker/base/text.h"
#include "stoker/cli/console.h"

namespace stoker {
namespace {

/// A flag that a verb accepts, and warns of, if it has no use for it.
struct IdleFlag {
    const char* name;
    bool takes_value;
};

constexpr IdleFlag kForkFlags[] = {{"skip_classes", true}, {"save_weights", true}};
constexpr IdleFlag kDarknetFlags[] = {{"avgframes", true},
                                      {"benchmark", false},
                                      {"benchmark_layers", false},
                                      {"c", true},
                                      {"chart", true},
                                      {"clear", false},
                                      {"dontdraw_bbox", false},
                                      {"ext_output", false},
                                      {"gpus", true},
                                      {"height", true},
                                      {"hier", true},
                                      {"http_post_host", true},
                                      {"i", true},
                                      {"iou_thresh", true},
                                      {"json_file_output", true},
                                      {"json_port", true},
                                      {"letter_box", false},
                                      {"map", false},
                                      {"mAP_epochs", true},
                                      {"mjpeg_port", true},
                                      {"nogpu", false},
                                      {"num_of_clusters", true},
                                      {"out", true},
                                      {"out_filename", true},
                                      {"points", true},
                                      {"prefix", true},
                                      {"s", true},
                                      {"save_labels", false},
                                      {"show", false},
                                      {"show_imgs", false},
                                      {"thresh", true},
                                      {"time_limit_sec", true},
                                      {"width", true}};

constexpr std::pair<std::string_view, std::string_view> kAliases[] = {
    {"h", "help"}, {"noshow", "dontshow"}, {"nocolor", "nocolour"}, {"trace", "verbose"}};

struct Flag {
    std::string name;
    bool takes_value = false;
    bool is_listed = true;  ///< In the help, and in suggestions.
};

struct PathWord {
    std::string name;  ///< As the help shows it.
    const Path* value;
    std::optional<FileType> writes;
    std::string remark;  ///< For a refusal: what the output is for.
};

/// A flag that is taken for a switch swallows the next file's name, and `-out` is taken for the picture's.
void refuse_other_type(const PathWord& output, FileType wanted) {
    const FileType type = type_by_name(*output.value);
    if (type == FileType::other || type == wanted) return;
    throw UsageError(fmt::format("{} would write to {}, which is the name of {}. Give it another.{}",
                                 output.name, to_text(*output.value),
                                 type == FileType::picture ? "a picture" : "another kind of file",
                                 output.remark));
}

bool looks_like_flag(const std::string& word) {
    return word.size() > 1 && word[0] == '-' && !parse_number(word);
}

/// The argument that a file is for, by its name; empty if the name does not tell.
std::string_view argument_for(const std::string& word) {
    const std::string name = lower_case(to_text(to_path(word).filename()));
    if (name.ends_with(".data") || name.ends_with(".yaml") || name.ends_with(".yml")) return "DATA";
    if (name.ends_with(".cfg")) return "CFG";
    if (name.ends_with(".weights") || name.find(".conv.") != std::string::npos) return "WEIGHTS";
    return name.ends_with(".onnx") ? "OUT" : "";
}

/// A word that is the only one of its kind goes to its argument, and the others fill the rest in order.
std::vector<std::string> in_declared_order(std::vector<std::string> words,
                                           const std::vector<std::string>& arguments) {
    if (words.size() > arguments.size()) return words;
    // What is written may be a .weights file too, and a mix-up would overwrite what was to be read.
    const bool writes = std::ranges::count(arguments, "OUT") > 0;
    std::vector<std::optional<std::string>> placed(arguments.size());
    for (size_t i = 0; i < arguments.size(); ++i) {
        if ((writes && arguments[i] == "WEIGHTS") ||
            std::ranges::count(words, arguments[i], argument_for) != 1)
            continue;
        const auto word = std::ranges::find(words, arguments[i], argument_for);
        placed[i] = *word;
        words.erase(word);
    }
    std::vector<std::string> ordered;
    auto other = words.begin();
    for (size_t i = 0; i < placed.size(); ++i) {
        if (!placed[i] && other != words.end()) placed[i] = *other++;
        if (!placed[i]) continue;
        if (ordered.size() < i) throw CLI::RequiredError(arguments[ordered.size()]);
        ordered.push_back(placed[i].value_or(""));
    }
    return ordered;
}

/// CLI11 allows long names only after two dashes; we show them with Darknet's one.
std::string with_single_dashes(std::string text) {
    for (size_t at = 0; (at = text.find("--", at)) != std::string::npos; ++at) text.erase(at, 1);
    return text;
}

template <typename T>
T parse_in_range(const std::string& name, const std::string& text, Range<T> range) {
    T value{};
    const char* end = text.data() + text.size();
    const auto result = std::from_chars(text.data(), end, value);
    if (result.ec == std::errc() && result.ptr == end && value >= range.low && value <= range.high)
        return value;
    throw UsageError(fmt::format("{} needs a {} from {} to {}, not '{}'", name,
                                 std::is_integral_v<T> ? "whole number" : "number", range.low, range.high,
                                 text));
}

}  // namespace

std::string normalized_name(std::string_view name) {
    std::string letters = lower_case(name);
    std::erase_if(letters, [](char letter) { return letter == '-' || letter == '_'; });
    return letters;
}

struct Command::State {
    CLI::App app;
    VerbCall call;
    std::vector<Flag> flags{{"help"}};
    std::vector<std::string> arguments;
    std::vector<PathWord> paths;
    Inputs inputs;
    Path log;
    bool unused = false;

    CLI::Option* add(const std::string& name, const std::string& form, const std::string& help,
                     const std::function<void(const std::string&)>& set) {
        flags.push_back({name, true});
        return app.add_option_function<std::string>("--" + name, set, help)->type_name(form)->take_last();
    }

    template <typename T, typename Target>
    CLI::Option* add_number(const std::string& name, Target& value, Range<T> range, const std::string& help) {
        return add(name, std::is_integral_v<T> ? "N" : "X", help,
                   [&value, name, range](const std::string& text) {
                       value = parse_in_range("-" + name, text, range);
                   });
    }

    const Flag* find_flag(std::string_view written) const {
        std::string wanted = normalized_name(written);
        for (const auto& [alias, name] : kAliases) {
            if (wanted == alias) wanted = name;
        }
        const auto flag =
            std::ranges::find(flags, wanted, [](const Flag& known) { return normalized_name(known.name); });
        return flag == flags.end() ? nullptr : &*flag;
    }

    [[noreturn]] void refuse_flag(const std::string& written) const {
        std::vector<std::string> names;
        for (const Flag& flag : flags) {
            if (flag.is_listed) names.push_back(flag.name);
        }
        const auto meant =
            nearest_word(written.substr(std::min(written.find_first_not_of('-'), written.size())), names);
        throw UsageError(fmt::format("{} has no flag {}. {}", app.get_name(), written,
                                     meant ? fmt::format("Did you mean -{}?", *meant) : "-help lists them."));
    }

    void add_idle_flags(std::span<const IdleFlag> idle) {
        for (const auto& [name, takes_value] : idle) {
            if (find_flag(name) == nullptr) flags.push_back({name, takes_value, false});
        }
    }

    void gather_inputs() {
        Path data;
        std::vector<Path> files;
        for (const PathWord& path : paths) {
            if (path.name == "DATA" || path.name == "FOLDER") {
                data = *path.value;
            } else if (!path.writes && !is_folder(*path.value)) {
                files.push_back(*path.value);
            }
        }
        inputs = {data, files};
    }

    void check_outputs() const {
        std::vector<const PathWord*> checked;
        for (const PathWord& output : paths) {
            const Path& file = *output.value;
            if (!output.writes || file.empty() || is_stream(file)) continue;
            inputs.protect(file, output.name, output.remark);
            refuse_other_type(output, *output.writes);
            refuse_dangling_link(file);
            for (const PathWord* other : checked) {
                if (real_path(file) == real_path(*other->value) || same_file(file, *other->value)) {
                    throw UsageError(fmt::format("{} and {} would both write to {}. Give each its own file.",
                                                 other->name, output.name, to_text(file)));
                }
            }
            checked.push_back(&output);
        }
    }

    /// The maintained fork takes a switch without its dash, too.
    bool is_bare_switch(const std::string& word) const {
        const Flag* flag = find_flag(word);
        return call.takes_darknet_flags && flag != nullptr && !flag->takes_value && word.size() > 1 &&
               !path_exists(to_path(word));
    }

    /// The words as CLI11 wants them: flags in its spelling, then the arguments, and all in reverse.
    std::vector<std::string> translate(std::vector<std::string>& idle) const {
        std::vector<std::string> translated, given;
        for (auto word = call.words.begin(); word != call.words.end(); ++word) {
            if (!looks_like_flag(*word) && !is_bare_switch(*word)) {
                given.push_back(*word);
                continue;
            }
            const size_t equals = std::min(word->find('='), word->size());
            const Flag* flag = find_flag(word->substr(0, equals));
            if (flag == nullptr) refuse_flag(word->substr(0, equals));
            std::vector<std::string> spelled{"--" + flag->name + word->substr(equals)};
            const bool has_next = word + 1 != call.words.end() && !looks_like_flag(word[1]);
            if (flag->takes_value && equals + 1 >= word->size()) {
                if (!has_next || equals < word->size())
                    throw UsageError(fmt::format("-{} needs a value", flag->name));
                spelled.push_back(*++word);
            } else if (flag->name == "clear" && has_next && word[1] == "1") {
                ++word;  // A habit from tutorials; Darknet never reads the 1.
            }
            if (flag->is_listed) {
                translated.insert(translated.end(), spelled.begin(), spelled.end());
            } else {
                idle.push_back(flag->name);
            }
        }
        if (std::ranges::count(translated, "--help") > 0) return {"--help"};
        for (std::string& word : in_declared_order(given, arguments)) translated.push_back(std::move(word));
        std::ranges::reverse(translated);
        return translated;
    }
};

Command::Command(VerbCall call) : state_(std::make_unique<State>()) {
    state_->app.name("darknet " + call.name)->description(call.summary);
    state_->app.set_help_flag("--help", "Show this text");
    state_->app.allow_windows_style_options(false);
    state_->app.get_formatter()->column_width(36);
    state_->call = std::move(call);
}

Command::~Command() = default;

void Command::argument(const std::string& name, Path& value, const std::string& help, bool required) {
    state_->arguments.push_back(name);
    state_->paths.push_back({name, &value});
    const auto set = [&value](const std::string& text) { value = to_path(text); };
    state_->app.add_option_function<std::string>(name, set, help)->type_name("")->required(required);
}

void Command::argument(const std::string& name, int& value, Range<int> range, const std::string& help) {
    state_->arguments.push_back(name);
    const auto set = [&value, name, range](const std::string& text) {
        value = parse_in_range(name, text, range);
    };
    state_->app.add_option_function<std::string>(name, set, help)->type_name("")->required();
}

void Command::argument_or_flag(const std::string& name, Path& value, const std::string& /*flag*/,
                               const std::string& help) {
    argument(name, value, help);
}

void Command::flag(const std::string& name, bool& value, const std::string& help) {
    state_->flags.push_back({name});
    state_->app.add_flag_callback(
        "--" + name, [&value] { value = true; }, help);
}

void Command::option(const std::string& name, int& value, Range<int> range, const std::string& help) {
    state_->add_number(name, value, range, help)->default_str(fmt::format("{}", value));
}

void Command::option(const std::string& name, std::optional<int>& value, Range<int> range,
                     const std::string& help) {
    state_->add_number(name, value, range, help);
}

void Command::option(const std::string& name, float& value, Range<float> range, const std::string& help) {
    state_->add_number(name, value, range, help)->default_str(fmt::format("{}", value));
}

void Command::option(const std::string& name, std::optional<float>& value, Range<float> range,
                     const std::string& help) {
    state_->add_number(name, value, range, help);
}

void Command::option(const std::string& name, std::optional<uint64_t>& value, const std::string& help) {
    state_->add_number(name, value, Range<uint64_t>{0, UINT64_MAX}, help);
}

void Command::option(const std::string& name, Path& value, const std::string& help) {
    state_->paths.push_back({"-" + name, &value});
    state_->add(name, "PATH", help, [&value](const std::string& text) { value = expand_home(text); });
}

void Command::option(const std::string& name, std::string& value, const std::string& form,
                     const std::string& help) {
    state_->add(name, form, help, [&value](const std::string& text) { value = text; })->default_str(value);
}

void Command::choice(const std::string& name, std::string& value, const std::vector<std::string>& choices,
                     const std::string& help) {
    std::string form;
    for (const std::string& choice : choices) form += (form.empty() ? "" : "|") + choice;
    const auto set = [&value, name, choices, form](const std::string& text) {
        value = lower_case(text);
        if (std::ranges::find(choices, value) == choices.end())
            throw UsageError(fmt::format("-{} takes {}, not '{}'", name, form, text));
    };
    state_->add(name, form, help, set)->default_str(value);
}

void Command::output(const std::string& name, Path& value, const std::string& help, FileType type) {
    option(name, value, help);
    state_->paths.back().writes = type;
    state_->paths.back().remark = fmt::format("\n  -{} FILE: {}", name, help);
}

void Command::output_argument(Path& value, const std::string& help, FileType type) {
    argument("OUT", value, help);
    state_->paths.back().writes = type;
}

void Command::parse() {
    State& state = *state_;
    const auto common_switch = [&](const char* name, const char* help) {
        if (state.find_flag(name) == nullptr) flag(name, state.unused, help);
    };
    output("log", state.log, "Also append all output to this file");
    common_switch("verbose", "Say more; also -trace");
    common_switch("dont_show", "Accepted, as is -noshow; no window is ever opened");
    common_switch("nocolour", "Accepted, as is -nocolor; output has no colour");
    state.add_idle_flags(kForkFlags);
    if (state.call.takes_darknet_flags) state.add_idle_flags(kDarknetFlags);

    std::vector<std::string> idle;
    try {
        state_->app.parse(state_->translate(idle));
    } catch (const CLI::CallForHelp&) {
        write_text(Stream::out, with_single_dashes(state_->app.help()));
        throw HelpShown();
    } catch (const CLI::ParseError& error) {
        throw UsageError(
            fmt::format("{}. See `{} -help`.", with_single_dashes(error.what()), state_->app.get_name()));
    }
    state.gather_inputs();
    state.check_outputs();
    if (!state.log.empty()) {
        outputs().claim_log(state.log);
        log_console_to(state.log);
    }
    for (const std::string& name : idle) print_warning("-{} has no effect on `{}`", name, state.call.name);
}

bool Command::verbose() const {
    return state_->app.count("--verbose") > 0;
}

bool Command::given(const std::string& name) const {
    return state_->app.count("--" + name) > 0;
}

const Inputs& Command::inputs() const {
    return state_->inputs;
}

const std::string& Command::typed_verb() const {
    return state_->call.typed;
}

}  // namespace stoker
