#pragma once

#include "monitor/history.h"
#include "stoker/image/image.h"

namespace stoker {

/// The run's latest figures above three plots: the loss, the mAP if there is any, and the time spent waiting.
Image draw_chart(const History& history, const MonitorOptions& options);

}  // namespace stoker
