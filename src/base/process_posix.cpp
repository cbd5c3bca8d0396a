#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <thread>

#include "base/platform.h"
#include "stoker/base/per_thread.h"
#include "stoker/base/process.h"

namespace stoker {

std::vector<std::string> program_arguments(int argc, char** argv) {
    return {argv + std::min(argc, 1), argv + argc};
}

std::optional<std::string> environment_variable(const char* name) {
    const char* value = std::getenv(name);
    return value != nullptr ? std::optional<std::string>(value) : std::nullopt;
}

std::string shell_word(std::string_view text) {
    const auto is_plain = [](char c) {
        return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
               std::string_view("/._-").find(c) != std::string_view::npos;
    };
    if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
    std::string word = "'";
    for (const char c : text) word += c == '\'' ? std::string(R"('\'')") : std::string(1, c);
    return word + '\'';
}

std::string command_to_enter(const Path& folder) {
    return "cd " + shell_word(to_text(folder));
}

int machine_cores() {
    return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

void keep_until_thread_ends(std::shared_ptr<void> object) {
    thread_local std::vector<std::shared_ptr<void>> kept;
    kept.push_back(std::move(object));
}

int platform::process_id() {
    return getpid();
}

std::optional<Path> platform::home_folder() {
    const std::optional<std::string> home = environment_variable("HOME");
    return home ? std::optional(to_path(*home)) : std::nullopt;
}

}  // namespace stoker
