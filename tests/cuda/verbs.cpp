#include "cuda/verbs.h"

#include <fcntl.h>
#include <unistd.h>

#include "support/support.h"

namespace stoker::test {
namespace {

/// Sends what is written to a stream to the end of a file.
class Redirection {
public:
    Redirection(int stream, const Path& file) : stream_(stream), original_(dup(stream)) {
        std::fflush(nullptr);
        const int target = open(file.c_str(), O_WRONLY | O_APPEND);
        dup2(target, stream);
        close(target);
    }
    Redirection(const Redirection&) = delete;
    ~Redirection() {
        dup2(original_, stream_);
        close(original_);
    }

private:
    int stream_, original_;
};

}  // namespace

Printed run_verb(int (*verb)(Command&), std::vector<std::string> words) {
    const TempFolder folder;
    const Path log = folder.write("log", "");
    int status = kFault;
    const std::string error = error_of([&] {
        const Redirection out(STDOUT_FILENO, log), err(STDERR_FILENO, log);
        Command command({"verb", "", "verb", std::move(words)});
        status = verb(command);
    });
    return {status, read_file(log) + error};
}

}  // namespace stoker::test
