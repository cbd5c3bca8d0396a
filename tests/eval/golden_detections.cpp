#include "eval/golden_detections.h"

#include <algorithm>

#include "stoker/base/text.h"
#include "support/support.h"

namespace stoker::test {
namespace {

std::vector<std::string> lines_of(std::string_view file) {
    const std::string text = read_text(shared_path(file));
    const std::vector<std::string_view> lines = split(trim(text), '\n');
    return {lines.begin(), lines.end()};
}

int index_of(const Box& box, std::vector<Box>& boxes) {
    const auto same = std::find_if(boxes.begin(), boxes.end(), [&](const Box& other) {
        return box.x == other.x && box.y == other.y && box.w == other.w && box.h == other.h;
    });
    const int index = static_cast<int>(same - boxes.begin());
    if (same == boxes.end()) boxes.push_back(box);
    return index;
}

}  // namespace

std::vector<Detections> golden_detections(float threshold) {
    std::vector<Detections> images(coco_files().size(),
                                   {.by_class = std::vector<std::vector<Detection>>(coco_names().size())});
    for (const auto& row : read_table(shared_path("golden/coco-val-sample/detections-0.005.txt"))) {
        const float score = std::stof(row[2]);
        if (score <= threshold) continue;
        Detections& found = images.at(std::stoul(row[0]));
        const Box box{std::stof(row[3]), std::stof(row[4]), std::stof(row[5]), std::stof(row[6])};
        found.by_class.at(std::stoul(row[1])).push_back({index_of(box, found.boxes), score});
    }
    for (Detections& found : images) {
        for (auto& ranked : found.by_class) std::sort(ranked.begin(), ranked.end(), ranks_before);
    }
    return images;
}

std::vector<std::string> coco_names() {
    return lines_of("datasets/coco-val-sample/coco.names");
}

std::vector<std::string> coco_files() {
    return lines_of("datasets/coco-val-sample/valid.txt");
}

std::string golden_text(std::string_view name) {
    return read_file(shared_path("golden/coco-val-sample") / name);
}

}  // namespace stoker::test
