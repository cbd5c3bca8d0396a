#pragma once

#include <span>

#include "stoker/model/model.h"

namespace stoker {

/// fold_batch_norm(), on parameters where they lie.
void fold_in_place(const Model& model, std::span<float> parameters);

}  // namespace stoker
