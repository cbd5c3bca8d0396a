#pragma once

#include <cstddef>

#include "stoker/eval/pass.h"

// From a network's claims to the detections that a DetectionRule asks for.

namespace stoker {

/// Whether the model's heads find an object more than once.
bool repeats_objects(const Model& model);

/// Removes the skipped classes and, if the claims `may_repeat` an object, the repeats. Leaves each class in
/// the order of ranks_before(). The threshold is not applied.
void select_claims(Detections& found, const Model& model, const DetectionRule& rule, bool may_repeat);

/// Drops all but the `most` surest claims. The others keep their order.
void keep_surest(Detections& found, size_t most);

}  // namespace stoker
