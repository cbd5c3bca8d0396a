#include "model/heads/head_keys.h"

#include "stoker/base/path_finder.h"
#include "stoker/base/text.h"

namespace stoker {
namespace {

std::vector<int> read_class_map(SectionReader& section, int classes) {
    const Entry* entry = section.find("map");
    if (entry == nullptr || section.is_refused({"classes"})) return {};
    const PathFinder finder = PathFinder::named_in(to_path(section.section().where.file));
    std::optional<Path> path = finder.find(entry->value);
    if (!path) path = finder.find(entry->spaced);
    if (!path) {
        section.diagnostics().error(section.where("map"), "map={} was not found", entry->spaced);
        return {};
    }
    const std::string text = read_text(*path);
    std::vector<int> map;
    for (const std::string_view line : split(trim(text), '\n')) {
        const double target = parse_number(trim(line)).value_or(-1);
        if (target < 0 || target >= classes) {
            section.diagnostics().error({to_text(*path), static_cast<int>(map.size()) + 1},
                                        "'{:.60}' is not a class number from 0 to {}", line, classes - 1);
            return {};
        }
        map.push_back(static_cast<int>(target));
    }
    return map;
}

}  // namespace

int read_classes(SectionReader& section, Model& model, int fallback) {
    return model.classes = section.integer("classes", fallback, {1, 100000});
}

std::vector<int> read_class_counters(SectionReader& section, int classes) {
    std::vector<int> counts = section.integers("counters_per_class");
    if (!counts.empty() && std::ssize(counts) != classes && !section.is_refused({"classes"})) {
        section.diagnostics().error(section.where("counters_per_class"), "{} counters for classes={}",
                                    counts.size(), classes);
    }
    return counts;
}

void read_network_keys(SectionReader& section, Model& model) {
    AugmentSettings& augment = model.net.augment;
    augment.jitter = section.number("jitter", 0.2F, {0, 1});
    augment.resize = section.number("resize", 1, {0.01F, 100});
    const float random = section.number("random", 0, {0, 8});
    augment.random = random == 1 ? 1.4F : random;
    if (random > 0 && random < 1) {
        section.diagnostics().error(section.where("random"), "random must be 0, 1, or a size factor above 1");
    }
    augment.max_boxes = section.integer("max", 200, {1, 100000});
}

void read_nms_and_map(SectionReader& section, Model& model) {
    model.nms_kind = section.choice<NmsKind>(
        "nms_kind", NmsKind::plain,
        {{"default", NmsKind::plain}, {"greedynms", NmsKind::greedy}, {"diounms", NmsKind::diou}});
    model.beta_nms = section.number("beta_nms", 0.6F, kNotNegative);
    if (auto map = read_class_map(section, model.classes); !map.empty()) model.class_map = std::move(map);
}

}  // namespace stoker
