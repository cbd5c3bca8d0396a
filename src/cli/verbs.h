#pragma once

#include "cli/command.h"

// Each verb declares its arguments, parses them, does its work and returns the exit status.

namespace stoker {

enum ExitStatus : int { kDone = 0, kFault = 1, kWrongUsage = 2, kInterrupted = 130 };

int run_train(Command& command);
int run_calc_anchors(Command& command);
int run_calibrate(Command& command);
int run_check(Command& command);
int run_export(Command& command);
int run_import(Command& command);
int run_init(Command& command);
int run_map(Command& command);
int run_test(Command& command);
int run_detect(Command& command);
int run_demo(Command& command);
int run_valid(Command& command);
int run_recall(Command& command);
int run_bench(Command& command);
int run_partial(Command& command);
int run_selftest(Command& command);
int run_version(Command& command);

}  // namespace stoker
