#include "cli/command.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <charconv>

#include "cli/foreign_flags.h"
#include "stoker/base/console.h"
#include "stoker/base/file_system.h"
#include "stoker/base/path_finder.h"
#include "stoker/base/paths.h"
#include "stoker/base/text.h"
#include "stoker/cli/console.h"

namespace stoker {
namespace {

struct Flag {
    std::string name;
    bool takes_value = false;
    /// Set if the verb has no use for it. It is then in neither the help nor suggestions.
    const ForeignFlag* foreign = nullptr;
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
        if (i > 0 && arguments[i] == arguments[i - 1]) break;  // One argument takes all the rest.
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
    std::vector<Path>* last_words = nullptr;           ///< Of the argument that takes any number.
    std::string replaceable_argument, replacing_flag;  ///< See argument_or_flag().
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
        const std::string name = normalized_name(written);
        for (const std::string_view wanted : {std::string_view(name), usual_flag_name(name)}) {
            const auto flag = std::ranges::find_if(
                flags, [&](const Flag& known) { return normalized_name(known.name) == wanted; });
            if (flag != flags.end()) return &*flag;
        }
        return nullptr;
    }

    [[noreturn]] void refuse_flag(const std::string& written) const {
        std::vector<std::string> names;
        for (const Flag& flag : flags) {
            if (flag.foreign == nullptr) names.push_back(flag.name);
        }
        const auto meant =
            nearest_word(written.substr(std::min(written.find_first_not_of('-'), written.size())), names);
        throw UsageError(fmt::format("{} has no flag {}. {}", app.get_name(), written,
                                     meant ? fmt::format("Did you mean -{}?", *meant) : "-help lists them."));
    }

    void add_foreign_flags() {
        using enum ForeignFlag::Scope;
        for (const ForeignFlag& flag : foreign_flags()) {
            const bool is_in_scope =
                flag.scope == all_verbs ||
                (flag.scope == export_verb ? call.name == "export" : call.takes_darknet_flags);
            if (is_in_scope && find_flag(flag.name) == nullptr)
                flags.push_back({std::string(flag.name), flag.takes_value, &flag});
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
        if (last_words != nullptr)
            std::ranges::remove_copy_if(*last_words, std::back_inserter(files), is_folder);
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

    /// The maintained fork takes a flag without its dash, too. `next` is the word after it, if any.
    bool is_bare_flag(const std::string& word, std::string_view next) const {
        if (!call.takes_darknet_flags || word.size() < 2) return false;
        const Flag* flag = find_flag(word);
        return flag != nullptr && (!flag->takes_value || parse_number(next)) && !path_exists(to_path(word));
    }

    /// Takes the argument away if its flag is given and no word is plainly meant for it. As in the maintained
    /// fork, a file such as obj.names needs no -names before it.
    void settle_replaceable_argument(std::vector<std::string>& translated, std::vector<std::string>& given) {
        const auto names = std::ranges::find_if(
            given, [](const std::string& word) { return extension_of(to_path(word)) == ".names"; });
        if (names != given.end() && find_flag("names") != nullptr) {
            translated.push_back("--names=" + *names);
            given.erase(names);
        }
        const bool has_flag = std::ranges::any_of(translated, [&](const std::string& word) {
            return word.substr(0, word.find('=')) == "--" + replacing_flag;
        });
        if (replaceable_argument.empty() || !has_flag ||
            std::ranges::count(given, replaceable_argument, argument_for) > 0)
            return;
        std::erase(arguments, replaceable_argument);
        app.remove_option(app.get_option(replaceable_argument));
    }

    /// The words as CLI11 wants them: flags in its spelling, then the arguments, and all in reverse.
    std::vector<std::string> translate(std::vector<const ForeignFlag*>& idle) {
        std::vector<std::string> translated, given;
        for (auto word = call.words.cbegin(); word != call.words.cend(); ++word) {
            if (!looks_like_flag(*word) &&
                !is_bare_flag(*word, word + 1 == call.words.cend() ? "" : word[1])) {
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
            if (flag->foreign == nullptr) {
                translated.insert(translated.end(), spelled.begin(), spelled.end());
            } else if (flag->foreign->is_refused) {
                throw UsageError(
                    fmt::format("`{}` cannot do -{}: {}", call.name, flag->name, flag->foreign->remark));
            } else {
                idle.push_back(flag->foreign);
            }
        }
        if (std::ranges::count(translated, "--help") > 0) return {"--help"};
        if (call.takes_darknet_flags) settle_replaceable_argument(translated, given);
        std::vector<std::string> places = arguments;
        if (last_words != nullptr && places.size() < given.size())
            places.resize(given.size(), arguments.back());
        for (size_t place = 0; std::string & word : in_declared_order(given, places)) {
            if (last_words == nullptr || ++place < arguments.size()) {
                translated.push_back(std::move(word));
            } else if (!word.empty()) {
                last_words->push_back(to_path(word));
            }
        }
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

void Command::argument_or_flag(const std::string& name, Path& value, const std::string& flag,
                               const std::string& help) {
    argument(name, value, help);
    state_->replaceable_argument = name;
    state_->replacing_flag = flag;
}

void Command::arguments(const std::string& name, std::vector<Path>& values, const std::string& help) {
    state_->arguments.push_back(name);
    state_->last_words = &values;
    // Only for the help: translate() takes the words itself, as CLI11 would read a name such as [a,b] as two.
    state_->app.add_option(name)->description(help)->type_name("")->expected(0, -1);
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
    common_switch("verbose", "Say more; also -trace and -show_details");
    common_switch("dont_show", "Accepted, as is -noshow; this verb opens no window");
    common_switch("nocolour", "Accepted, as is -nocolor; output has no colour");
    state.add_foreign_flags();

    std::vector<const ForeignFlag*> idle;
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
    for (const ForeignFlag* flag : idle)
        print_warning("-{} has no effect on `{}`{}{}", flag->name, state.call.name,
                      flag->remark.empty() ? "" : ". ", flag->remark);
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
