#pragma once

#include "cli/verbs.h"
#include "support/support.h"

namespace stoker::test {

using Words = std::vector<std::string>;

struct Printed {
    int status = 0;
    /// Both streams, and then the message of an Error.
    std::string text;
};

/// Runs one of the executable's verbs in this process, and so on the stand-in.
Printed run_verb(int (*verb)(Command&), Words words);

/// Eight pictures of a box, and the trial's network.
class Project {
public:
    explicit Project(int max_batches = 16, bool multi_scale = false);

    Printed run(int (*verb)(Command&), Words words) const;
    Printed train(Words words) const { return run(run_train, std::move(words)); }

    const Path& cfg() const { return cfg_; }
    Path path(std::string_view file) const { return folder_ / file; }
    bool has(std::string_view file) const { return exists(path(file)); }

private:
    TempFolder folder_;
    Path data_, cfg_;
};

/// Of each step of a run that must have succeeded.
std::vector<double> losses_of(const Printed& run);

}  // namespace stoker::test
