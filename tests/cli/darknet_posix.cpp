#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "cli/darknet.h"
#include "stoker/base/error.h"

namespace stoker::test {

static_assert(Outcome::kKilled == -SIGKILL);

void DarknetProcess::start(Arguments words, const Path& folder) {
    const Path in = streams_ / "in", out = streams_ / "out", err = streams_ / "err";
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, in.c_str(), O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, out.c_str(), O_WRONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, err.c_str(), O_WRONLY, 0);
    posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());

    std::vector<char*> argv(words.size() + 1);
    for (size_t i = 0; i < words.size(); ++i) argv[i] = words[i].data();
    const auto inherited = std::signal(SIGHUP, SIG_DFL);  // under nohup it would be ignored
    const int error = posix_spawnp(&id_, argv[0], &actions, nullptr, argv.data(), environ);
    std::signal(SIGHUP, inherited);
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0) fail("cannot start {}: {}", words[0], std::strerror(error));
}

bool DarknetProcess::has_ended(bool wait) {
    int status = 0;
    if (id_ != 0 && waitpid(id_, &status, wait ? 0 : WNOHANG) == id_) {
        id_ = 0;
        status_ = WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
    }
    return id_ == 0;
}

void DarknetProcess::send(Event event) const {
    if (id_ == 0) return;
    kill(id_, event == Event::interrupt   ? SIGINT
              : event == Event::terminate ? SIGTERM
              : event == Event::hang_up   ? SIGHUP
                                          : SIGKILL);
}

}  // namespace stoker::test
