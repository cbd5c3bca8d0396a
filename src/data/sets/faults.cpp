#include "stoker/data/faults.h"

#include "stoker/base/text.h"
#include "stoker/base/unicode.h"

namespace stoker {
namespace {

constexpr size_t kShown = 5;
/// Past this a kind is only counted, so that a set in which everything is wrong still fits in memory.
constexpr size_t kMaxGroupBytes = 64'000'000;
constexpr auto kFirstOfLabels = static_cast<size_t>(Fault::unreadable_labels);

struct Words {
    const char* name;
    const char* title;
    const char* advice;  ///< What becomes of them, and the fix.
};

constexpr std::array<Words, static_cast<size_t>(Fault::count)> kWords{{
    {"missing_image", "missing images", "They are skipped. Correct the paths, or remove them from the set."},
    {"false_image", "images that cannot be decoded",
     "They are skipped in training, and their objects count as missed in the mAP. Replace or remove them."},
    {"cut_image", "images that are cut short",
     "Training leaves out those that have lost pixels; the mAP uses what can be decoded. Copy them again."},
    {"wrong_size", "images whose shape is not the one that their labels give",
     "Their boxes are probably misplaced. If a photo was labelled without its EXIF rotation, remove that "
     "tag; if it was cropped, label it again."},
    {"deep_image", "images of more than 8 bits a sample that do not say which value is white",
     "Each is scaled by its own values, as 8-, 10-, 12-, 14- or 16-bit, so a dark one may come out brighter "
     "than the rest. To scale all alike, set STOKER_PIXEL_RANGE to the camera's range, such as 0-4095."},
    {"in_both_sets", "images in both train and valid",
     "The mAP will be too high. Remove them from one of the two, or split anew with `darknet detector init "
     "DATA -valid 0.2`."},
    {"missing_labels", "images without a label file",
     "They count as background. An empty .txt file says that this is meant; -skip_unlabelled leaves them "
     "out."},
    {"shared_labels", "different pictures that share a label file",
     "They are left out, as the labels may be those of either. Give each a name and a label file of its "
     "own."},
    {"unreadable_labels", "label files that cannot be read", "Their images are left out."},
    {"bad_line", "entries that are no labels", "Their images are left out."},
    {"polygon", "lines that look like polygons",
     "The box around each is used. Give the set as a data.yaml to say that this is meant."},
    {"keypoints", "lines that look like a box with keypoints",
     "The box is used, and the keypoints are dropped. `kpt_shape` in a data.yaml says that this is meant."},
    {"rotated_box", "rotated boxes", "The upright box around each is used, as the network has no angle."},
    {"no_box", "points, lines and other shapes that give no box",
     "They are dropped. If one stands for an object of a class, its image is left out: draw a box there."},
    {"bad_class", "labels whose class is no whole number from 0",
     "Their images are left out. Give the class as its line in the names file, from 0."},
    {"class_past_end", "labels with a class past the end",
     "Their images are left out. Classes count from 0: correct the labels, or classes= in every head of the "
     "cfg."},
    {"unknown_class", "labels of a class that is not among the names",
     "Their objects count as background. To train on them, add the name or correct its spelling."},
    {"misspelt_class", "labels whose class looks misspelt",
     "Their images are left out. Correct the spelling, or add the name to the others."},
    {"unknown_image", "labels of an image that is not listed", "They are skipped. Export the set again."},
    {"in_pixels", "labels in pixels",
     "Their images are left out. Give the centre and the size as fractions of the image, from 0 to 1."},
    {"outside", "boxes that lie outside the image",
     "Their images are left out. Check the order of the numbers."},
    {"corner", "boxes centred on (0, 0)", "Their images are left out. Give the centre, not the corner."},
    {"overhang", "boxes that reach out of the image",
     "Training clips them. Check that they give centre and size, not corners."},
    {"no_area", "boxes with no area",
     "Training leaves their images out, but only drops a single point, as a stray click. Width and height "
     "must be above 0."},
    {"repeated_box", "repeated boxes", "Training takes each once, but mAP counts a miss. Remove the copies."},
    {"tiny_box", "objects too small for the network",
     "They will hardly be found. Raise width and height in [net], or set tile=1 there to work in tiles. "
     "If it is set, raise tile_scale."},
    {"past_max", "images with more boxes than `max`",
     "The rest are trained as background. Raise max= in the last head."},
}};

void append_cell(std::string& line, std::string_view cell, char end) {
    line += escape_controls(to_valid_utf8(cell));
    line += end;
}

}  // namespace

void FaultLog::add(Fault fault, std::string_view place, std::string_view detail) {
    Group& group = groups_[static_cast<size_t>(fault)];
    ++group.count;
    if (group.lines.size() >= kMaxGroupBytes) return;
    append_cell(group.lines, place.substr(0, 4096), '\t');
    append_cell(group.lines, kWords[static_cast<size_t>(fault)].name, '\t');
    append_cell(group.lines, detail, '\n');
}

void FaultLog::append(const FaultLog& later) {
    for (size_t kind = 0; kind < groups_.size(); ++kind) {
        groups_[kind].count += later.groups_[kind].count;
        if (groups_[kind].lines.size() < kMaxGroupBytes) groups_[kind].lines += later.groups_[kind].lines;
    }
}

void FaultLog::report(const Location& set, Diagnostics& diagnostics) const {
    for (size_t kind = 0; kind < groups_.size(); ++kind) {
        const Group& group = groups_[kind];
        if (group.count == 0) continue;
        const Words& words = kWords[kind];
        std::string message = fmt::format("{}: {}. {}", words.title, group.count, words.advice);
        std::string_view rest = group.lines;
        for (size_t shown = 0; shown < kShown && !rest.empty(); ++shown) {
            const std::string_view line = rest.substr(0, rest.find('\n'));
            const std::vector<std::string_view> cells = split(line, '\t');
            message += fmt::format("\n    {}: {}", cells[0], cells[2]);
            rest.remove_prefix(line.size() + 1);
        }
        if (group.count > kShown) message += fmt::format("\n    and {} more", group.count - kShown);
        diagnostics.add({.where = set, .message = message, .kind = words.name, .count = group.count});
    }
}

std::string FaultLog::file_list() const {
    std::string list;
    for (size_t kind = 0; kind < kFirstOfLabels; ++kind) list += groups_[kind].lines;
    return list;
}

std::string FaultLog::label_list() const {
    std::string list;
    for (size_t kind = kFirstOfLabels; kind < groups_.size(); ++kind) list += groups_[kind].lines;
    return list;
}

}  // namespace stoker
