#include "cli/command.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <charconv>

#include "stoker/base/console.h"
#include "stoker/base/text.h"

namespace stoker {
namespace {

std::string essence(std::string_view flag) {
    std::string letters = lower_case(flag);
    std::erase_if(letters, [](char letter) { return letter == '-' || letter == '_'; });
    return letters;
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

struct Command::State {
    CLI::App app;
    std::vector<std::string> words;
    std::vector<std::string> flags{"help"};

    CLI::Option* add(const std::string& name, const std::string& form, const std::string& help,
                     const std::function<void(const std::string&)>& set) {
        flags.push_back(name);
        return app.add_option_function<std::string>("--" + name, set, help)->type_name(form)->take_last();
    }

    template <typename T, typename Target>
    CLI::Option* add_number(const std::string& name, Target& value, Range<T> range, const std::string& help) {
        return add(name, std::is_integral_v<T> ? "N" : "X", help,
                   [&value, name, range](const std::string& text) {
                       value = parse_in_range("-" + name, text, range);
                   });
    }

    const std::string& known_flag(const std::string& written) const {
        const std::string wanted = written == "-h"                ? "help"
                                   : essence(written) == "noshow" ? "dontshow"
                                                                  : essence(written);
        const auto flag = std::ranges::find(flags, wanted, essence);
        if (flag != flags.end()) return *flag;
        const auto meant = nearest_word(
            std::string_view(written).substr(std::min(written.find_first_not_of('-'), written.size())),
            flags);
        throw UsageError(fmt::format("{} has no flag {}.{}", app.get_name(), written,
                                     meant ? fmt::format(" Did you mean -{}?", *meant) : ""));
    }

    /// The words as CLI11 wants them: flags in its spelling, and all in reverse.
    std::vector<std::string> translate() const {
        std::vector<std::string> translated;
        for (const std::string& word : words) {
            // `-clear 1` is a habit from tutorials; Darknet never reads the 1.
            if (word == "1" && !translated.empty() && translated.back() == "--clear") continue;
            if (word.size() < 2 || word[0] != '-' || parse_number(word)) {
                translated.push_back(word);
                continue;
            }
            const size_t equals = std::min(word.find('='), word.size());
            translated.push_back("--" + known_flag(word.substr(0, equals)) + word.substr(equals));
        }
        std::ranges::reverse(translated);
        return translated;
    }
};

Command::Command(const std::string& name, const std::string& summary, std::vector<std::string> words)
    : state_(std::make_unique<State>()) {
    state_->app.name("darknet " + name)->description(summary);
    state_->app.set_help_flag("--help", "Show this text");
    state_->app.allow_windows_style_options(false);
    state_->app.get_formatter()->column_width(36);
    state_->words = std::move(words);
}

Command::~Command() = default;

void Command::argument(const std::string& name, Path& value, const std::string& help, bool required) {
    const auto set = [&value](const std::string& text) { value = to_path(text); };
    state_->app.add_option_function<std::string>(name, set, help)->type_name("")->required(required);
}

void Command::argument(const std::string& name, int& value, Range<int> range, const std::string& help) {
    const auto set = [&value, name, range](const std::string& text) {
        value = parse_in_range(name, text, range);
    };
    state_->app.add_option_function<std::string>(name, set, help)->type_name("")->required();
}

void Command::flag(const std::string& name, bool& value, const std::string& help) {
    state_->flags.push_back(name);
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

void Command::option(const std::string& name, std::optional<uint64_t>& value, const std::string& help) {
    state_->add_number(name, value, Range<uint64_t>{0, UINT64_MAX}, help);
}

void Command::option(const std::string& name, Path& value, const std::string& help) {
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

void Command::parse() {
    try {
        state_->app.parse(state_->translate());
    } catch (const CLI::CallForHelp&) {
        write_text(Stream::out, with_single_dashes(state_->app.help()));
        throw HelpShown();
    } catch (const CLI::ParseError& error) {
        throw UsageError(
            fmt::format("{}. See `{} -help`.", with_single_dashes(error.what()), state_->app.get_name()));
    }
}

}  // namespace stoker
