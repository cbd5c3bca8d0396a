#pragma once

#include <memory>
#include <vector>

#include "stoker/backend/integer_operations.h"
#include "stoker/base/system.h"

namespace stoker {

enum class IntegerSet { baseline, avx2, avx2_vnni, avx512_vnni };

struct IntegerPath {
    IntegerSet set = IntegerSet::baseline;
    /// oneDNN sums the wide layers. That is exact only with VNNI or AMX.
    bool with_library = false;
};

/// Those that this CPU has at that level, from the fastest.
std::vector<IntegerPath> integer_paths(VectorLevel level, bool with_library);

std::unique_ptr<IntegerOperations> make_cpu_integers(int threads, IntegerPath path);

/// The first that passes the quick rows of the integer table. It warns of those before, and throws if none
/// does.
std::unique_ptr<IntegerOperations> choose_integers(int threads, const std::vector<IntegerPath>& paths);

}  // namespace stoker
