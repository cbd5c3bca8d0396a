#pragma once

#include "backend/cpu/kernels.h"
#include "backend/cpu/kernels/vector.h"

namespace stoker::STOKER_LEVEL {

/// Calls `visit` with a value of the C++ type that stores `type`.
template <typename Visitor>
STOKER_INLINE void with_storage(DataType type, Visitor&& visit) {
    if (type == DataType::bf16) {
        visit(BFloat16{});
    } else {
        visit(float{});
    }
}

}  // namespace stoker::STOKER_LEVEL
