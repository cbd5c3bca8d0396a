#pragma once

#include "cli/verbs.h"

namespace stoker::test {

struct Printed {
    int status = 0;
    /// Both streams, and then the message of an Error.
    std::string text;
};

/// Runs one of the executable's verbs in this process, and so on the stand-in.
Printed run_verb(int (*verb)(Command&), std::vector<std::string> words);

}  // namespace stoker::test
