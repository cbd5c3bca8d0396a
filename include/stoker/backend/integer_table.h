#pragma once

#include <functional>
#include <string>
#include <vector>

#include "stoker/backend/integer_operations.h"

namespace stoker {

class CaseRun;

/// A row of the operation table for INT8. Its bytes must equal the reference's exactly.
struct IntegerCase {
    std::string name;
    std::function<void(CaseRun&, IntegerOperations&)> run;
    /// Part of the check of a few milliseconds that precedes each use.
    bool quick = false;
};

const std::vector<IntegerCase>& integer_table();

/// As check_operation(), for operations that work on the host's memory.
std::string check_integers(const IntegerCase& row, IntegerOperations& integers);

}  // namespace stoker
