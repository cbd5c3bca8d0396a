#include "cli/darknet.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstring>
#include <thread>

#include "stoker/base/error.h"
#include "stoker/base/text.h"

namespace stoker::test {

DarknetProcess::DarknetProcess(const Arguments& arguments, const Path& folder, std::string_view input,
                               const Arguments& launcher) {
    const Path in = streams_.write("in", input), out = streams_.write("out", ""),
               err = streams_.write("err", "");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, in.c_str(), O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, out.c_str(), O_WRONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, err.c_str(), O_WRONLY, 0);
    posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());

    Arguments words = arguments;
    words.insert(words.begin(), STOKER_EXECUTABLE);
    words.insert(words.begin(), launcher.begin(), launcher.end());
    std::vector<char*> argv(words.size() + 1);
    for (size_t i = 0; i < words.size(); ++i) argv[i] = words[i].data();
    const int error = posix_spawnp(&id_, argv[0], &actions, nullptr, argv.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0) fail("cannot start {}: {}", words[0], std::strerror(error));
}

DarknetProcess::~DarknetProcess() {
    send_signal(SIGKILL);
    has_ended(true);
}

bool DarknetProcess::has_ended(bool wait) {
    int status = 0;
    if (id_ != 0 && waitpid(id_, &status, wait ? 0 : WNOHANG) == id_) {
        id_ = 0;
        status_ = WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
    }
    return id_ == 0;
}

bool DarknetProcess::wait_for_output(std::string_view text) {
    return wait_for("out", text);
}

bool DarknetProcess::wait_for_error(std::string_view text) {
    return wait_for("err", text);
}

bool DarknetProcess::wait_for(const char* stream, std::string_view text) {
    while (true) {
        const bool ended = has_ended(false);
        if (read_file(streams_ / stream).find(text) != std::string::npos) return true;
        if (ended) return false;
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
}

void DarknetProcess::send_signal(int signal) const {
    if (id_ != 0) kill(id_, signal);
}

Outcome DarknetProcess::finish() {
    REQUIRE(has_ended(true));
    return {status_, read_file(streams_ / "out"), read_file(streams_ / "err")};
}

std::string darknet_executable() {
    return STOKER_EXECUTABLE;
}

Outcome run_darknet(const Arguments& arguments, const Path& folder, std::string_view input) {
    return DarknetProcess(arguments, folder, input).finish();
}

Outcome run_darknet_ok(const Arguments& arguments, const Path& folder, std::string_view input) {
    Outcome outcome = run_darknet(arguments, folder, input);
    REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
    return outcome;
}

double number_after(std::string_view text, std::string_view label) {
    const size_t place = text.rfind(label);
    REQUIRE_MESSAGE(place != std::string_view::npos, "no '", label, "' in: ", text);
    const NumberPrefix number = parse_number_prefix(trim(text.substr(place + label.size())));
    REQUIRE_MESSAGE(number.length > 0, "no number after '", label, "' in: ", text);
    return number.value;
}

std::string shared_file(std::string_view relative) {
    return to_text(shared_path(relative));
}

std::string source_file(std::string_view relative) {
    return to_text(source_path(relative));
}

}  // namespace stoker::test
