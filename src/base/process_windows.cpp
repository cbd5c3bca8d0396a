#include <algorithm>
#include <cctype>

#include "base/platform.h"
#include "base/win32.h"
#include "stoker/base/per_thread.h"
#include "stoker/base/process.h"

namespace stoker {
namespace {

using Kept = std::vector<std::shared_ptr<void>>;

void WINAPI release(void* kept) {
    delete static_cast<Kept*>(kept);
}

bool is_blank(char letter) {
    return letter == ' ' || letter == '\t';
}

/// Removes the first word from `line`. In the program's own name a backslash is never an escape.
std::string take_word(std::string_view& line, bool has_escapes) {
    std::string word;
    for (bool quoted = false; !line.empty() && (quoted || !is_blank(line[0]));) {
        const size_t slashes = has_escapes ? std::min(line.find_first_not_of('\\'), line.size()) : 0;
        size_t taken = 1;
        if (slashes > 0) {
            // Before a quote they count in pairs, and an odd one makes the quote a plain letter.
            const bool before_quote = line.substr(slashes).starts_with('"');
            const bool escapes_quote = before_quote && slashes % 2 == 1;
            word.append(before_quote ? slashes / 2 : slashes, '\\').append(escapes_quote ? "\"" : "");
            taken = slashes + (escapes_quote ? 1 : 0);
        } else if (has_escapes && quoted && line.starts_with("\"\"")) {
            word += '"';
            taken = 2;
        } else if (line[0] == '"') {
            quoted = !quoted;
        } else {
            word += line[0];
        }
        line.remove_prefix(taken);
    }
    return word;
}

}  // namespace

// CommandLineToArgvW() would load user32.dll, and a program that has it is not told of a shutdown.
std::vector<std::string> win32::split_command_line(std::string_view line) {
    std::vector<std::string> words;
    while (!line.empty()) {
        words.push_back(take_word(line, !words.empty()));
        while (!line.empty() && is_blank(line[0])) line.remove_prefix(1);
    }
    return words;
}

std::vector<std::string> program_arguments(int /*argc*/, char** /*argv*/) {
    std::vector<std::string> words = win32::split_command_line(win32::narrow(GetCommandLineW()));
    if (!words.empty()) words.erase(words.begin());
    return words;
}

std::optional<std::string> environment_variable(const char* name) {
    const std::wstring wide = win32::widen(name);
    if (GetEnvironmentVariableW(wide.c_str(), nullptr, 0) == 0) return std::nullopt;
    return win32::narrow(win32::ask_for_text(
        [&](wchar_t* text, DWORD size) { return GetEnvironmentVariableW(wide.c_str(), text, size); }));
}

std::string shell_word(std::string_view text) {
    const auto is_plain = [](char c) {
        return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
               std::string_view("/\\:._-").find(c) != std::string_view::npos;
    };
    if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
    std::string word(text);
    if (text.find_first_of("$`\"") == std::string_view::npos) return '"' + word + '"';
    // No quoting of these suits both shells, so this is PowerShell's.
    for (size_t at = 0; (at = word.find('\'', at)) != std::string::npos; at += 2) word.insert(at, 1, '\'');
    return '\'' + word + '\'';
}

// cmd's `cd` neither changes the drive nor enters a share.
std::string command_to_enter(const Path& folder) {
    return "pushd " + shell_word(win32::narrow(Path(folder).make_preferred().native()));
}

int machine_cores() {
    return std::max(1, static_cast<int>(GetActiveProcessorCount(ALL_PROCESSOR_GROUPS)));
}

void keep_until_thread_ends(std::shared_ptr<void> object) {
    static const DWORD slot = FlsAlloc(release);
    auto* kept = static_cast<Kept*>(FlsGetValue(slot));
    if (kept == nullptr) {
        kept = new Kept;
        FlsSetValue(slot, kept);
    }
    kept->push_back(std::move(object));
}

int platform::process_id() {
    return static_cast<int>(GetCurrentProcessId());
}

std::optional<Path> platform::home_folder() {
    const std::optional<std::string> home = environment_variable("USERPROFILE");
    return home ? std::optional(to_path(*home)) : std::nullopt;
}

}  // namespace stoker
