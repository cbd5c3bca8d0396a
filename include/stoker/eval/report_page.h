#pragma once

#include "stoker/data/dataset.h"
#include "stoker/eval/coco.h"
#include "stoker/eval/map.h"
#include "stoker/eval/mistakes.h"

namespace stoker {

struct ReportSources {
    std::string weights, cfg, list;  ///< As the user named them.
    const Dataset& images;
    std::span<const std::string> names;
    const MapAccumulator& scores;
    const Mistakes& mistakes;
    std::optional<CocoResult> coco;
};

/// One HTML page that has no script and refers to no other file. It reads the worst images again.
std::string format_report_page(const ReportSources& sources);

}  // namespace stoker
