#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "support/support.h"

namespace stoker::test {

using Arguments = std::vector<std::string>;

/// What a user or the system does to a process: a signal, or on Windows the console's event.
enum class Event {
    interrupt,  ///< Ctrl-C.
    terminate,  ///< SIGTERM, or Ctrl-Break.
    hang_up,    ///< The terminal is closed.
    kill
};

struct Outcome {
    static constexpr int kKilled = -9;

    int status = 0;  ///< The exit status, or minus the number of the signal that ended it.
    std::string out, err;
};

/// The darknet executable, started as a user would start it, but without a shell.
class DarknetProcess {
public:
    /// `folder` is its working directory, and `input` its whole standard input. A `launcher`, such as mpirun
    /// with its flags, stands before the executable.
    DarknetProcess(const Arguments& arguments, const Path& folder, std::string_view input = {},
                   const Arguments& launcher = {});
    DarknetProcess(const DarknetProcess&) = delete;
    DarknetProcess& operator=(const DarknetProcess&) = delete;
    /// Kills it, if it still runs.
    ~DarknetProcess();

    /// Waits until its standard output holds `text`. False if it ends without.
    bool wait_for_output(std::string_view text);
    bool wait_for_error(std::string_view text);
    int id() const { return id_; }
    void send(Event event) const;
    Outcome finish();

private:
    // Each system has a file for these two and for send().
    void start(Arguments words, const Path& folder);
    bool has_ended(bool wait);
    bool wait_for(const char* stream, std::string_view text);

    TempFolder streams_;
    int id_ = 0;  ///< 0 once it has ended.
    int status_ = 0;
    std::shared_ptr<void> handle_;  ///< On Windows.
};

std::string darknet_executable();

Outcome run_darknet(const Arguments& arguments, const Path& folder, std::string_view input = {});

/// As run_darknet(), and ends the test, showing the errors, unless the status is 0.
Outcome run_darknet_ok(const Arguments& arguments, const Path& folder, std::string_view input = {});

/// The number that follows the last `label` in `text`. Ends the test if there is none.
double number_after(std::string_view text, std::string_view label);

/// shared_path() and source_path(), as arguments.
std::string shared_file(std::string_view relative);
std::string source_file(std::string_view relative);

}  // namespace stoker::test
