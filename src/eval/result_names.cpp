#include "stoker/eval/result_names.h"

#include <algorithm>
#include <set>

#include "stoker/base/error.h"
#include "stoker/base/file_system.h"
#include "stoker/base/paths.h"
#include "stoker/base/text.h"
#include "stoker/base/unicode.h"
#include "stoker/config/set_files.h"
#include "stoker/data/label_writer.h"

namespace stoker {
namespace {

/// The names on the way to it, without its drive.
std::vector<std::string> steps_to(const Path& whole) {
    std::vector<std::string> steps;
    for (const Path& step : whole.relative_path()) steps.push_back(to_text(step));
    return steps;
}

size_t shared_depth(std::span<const Path> files, std::span<const Path> folders) {
    std::vector<std::string> shared = steps_to(files[0].parent_path());
    const auto meet = [&](const Path& folder) {
        shared.erase(std::ranges::mismatch(shared, steps_to(folder)).in1, shared.end());
    };
    for (const Path& file : files) meet(file.parent_path());
    for (const Path& folder : folders) meet(whole_folder(folder));
    return shared.size();
}

/// It is not hidden, and not in one of the subfolders that have other uses.
std::string name_below(Path file, size_t depth) {
    const std::vector<std::string> steps = steps_to(file.replace_extension());
    std::string name;
    for (size_t i = depth; i < steps.size(); ++i) {
        const std::string lower = lower_case(steps[i]);
        const bool is_folder = i + 1 < steps.size();
        const bool is_reserved =
            i == depth && is_folder && (lower == kCropsSubfolder || lower == LabelledSet::kSubfolder);
        if (is_reserved || lower.starts_with('.')) name += '_';
        name += steps[i];
        if (is_folder) name += '/';
    }
    return name;
}

std::string key_of(const Path& folder) {
    return comparable_name(real_path(folder) / "");
}

/// A drawn picture could replace a photo there, and the next run or a training would take it for one.
void refuse_shared_folders(const Path& folder, std::span<const Path> files,
                           std::span<const std::string> names) {
    std::set<Path> read, written;
    for (const Path& file : files) read.insert((is_link(file) ? real_path(file) : file).parent_path());
    for (const std::string& name : names) written.insert((folder / to_path(name)).parent_path());
    std::set<std::string> written_keys;
    for (const Path& place : written) written_keys.insert(key_of(place));
    const std::string crops = key_of(folder / kCropsSubfolder),
                      labels = key_of(folder / LabelledSet::kSubfolder);
    for (const Path& place : read) {
        const std::string key = key_of(place);
        if (!written_keys.contains(key) && !key.starts_with(crops) && !key.starts_with(labels)) continue;
        throw UsageError(fmt::format(
            "results for {} would be written among the pictures in {}. Give them a folder of their own.",
            to_text(folder), to_text(place)));
    }
}

}  // namespace

std::vector<std::string> ResultNames::assign(const PictureList& pictures) {
    if (pictures.files.empty()) return {};
    std::vector<Path> files;
    files.reserve(pictures.files.size());
    for (const std::string& file : pictures.files) files.push_back(whole_path(expand_home(file)));
    const size_t depth = shared_depth(files, pictures.folders);
    std::vector<std::string> names;
    for (const Path& file : files) {
        const std::string plain = name_below(file, depth);
        std::string name = plain;
        for (int serial = 2; !taken_.insert(fold_name(name)).second; ++serial)
            name = fmt::format("{}-{}", plain, serial);
        names.push_back(std::move(name));
    }
    refuse_shared_folders(folder_, files, names);
    return names;
}

}  // namespace stoker
