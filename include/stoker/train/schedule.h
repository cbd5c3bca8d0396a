#pragma once

#include <cstdint>

#include "stoker/config/net_settings.h"

namespace stoker {

/// The rate of the update that ends iteration `iteration`, which counts from 1.
float learning_rate(const ScheduleSettings& schedule, int iteration, uint64_t seed);

/// `first_iteration` is the first of this run, which after a resume starts with an empty optimizer state.
StepValues step_values(const NetSettings& net, int iteration, int first_iteration, uint64_t seed);

}  // namespace stoker
