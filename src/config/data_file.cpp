#include "stoker/config/data_file.h"

#include "stoker/base/text.h"
#include "stoker/config/section.h"

namespace stoker {
namespace {

/// Why a path cannot be meant as it is written; null if it may well be.
const char* misspelling(std::string_view written) {
    const bool has_drive =
        written.size() > 2 && written[1] == ':' && (written[2] == '/' || written[2] == '\\');
    if (has_drive && !to_path(written).is_absolute()) {
        return "This is a Windows path. Give a path on this machine, or a relative one.";
    }
    if (written.find("\\ ") != std::string_view::npos)
        return "A space needs no escape here: remove the backslash.";
    if (written.find('"') != std::string_view::npos) return "A path needs no quotes here: remove them.";
    return nullptr;
}

/// Darknet deletes all blanks, so some working files hold paths with stray ones.
std::optional<Path> find_existing(const DataPath& path) {
    const Path named_in = to_path(path.where.file);
    if (auto found = find_path(path.written, named_in)) return found;
    std::string packed = path.written;
    std::erase_if(packed, [](char letter) { return letter == ' ' || letter == '\t'; });
    return find_path(packed, named_in);
}

DataPath read_path(SectionReader& reader, const std::string& key, std::string_view fallback) {
    return {key, reader.text(key, fallback), reader.where(key)};
}

}  // namespace

Path DataPath::find(Diagnostics& diagnostics) const {
    if (auto found = find_existing(*this)) return *found;
    if (!given()) {
        diagnostics.error(where, "there is no line {0}=, and the default, {1}, does not exist. Add {0}=FILE.",
                          key, written);
    } else {
        const char* advice = misspelling(written);
        diagnostics.error(
            where, "{}={} was not found. {}", key, written,
            advice != nullptr
                ? advice
                : "A relative path is tried from the working directory, then from this file's folder.");
    }
    return {};
}

Path DataPath::output_folder(Diagnostics& diagnostics) const {
    if (auto found = find_existing(*this)) return *found;
    if (const char* advice = misspelling(written))
        diagnostics.error(where, "{}={}: {}", key, written, advice);
    return expand_home(written);
}

DataFile read_data_file(const Path& path, Diagnostics& diagnostics) {
    const Section section = parse_key_values(read_text(path), to_text(path), diagnostics);
    SectionReader reader(section, diagnostics);
    DataFile data;
    data.train = read_path(reader, "train", "data/train.txt");
    data.has_valid = reader.find("valid") != nullptr;
    data.valid = data.has_valid ? read_path(reader, "valid", "") : data.train;
    data.names = read_path(reader, "names", "data/names.list");
    data.backup = read_path(reader, "backup", "backup");
    if (reader.find("difficult") != nullptr) data.difficult = read_path(reader, "difficult", "");
    if (reader.find("classes") != nullptr) data.classes = reader.integer("classes", 0, {1, INT_MAX});
    data.classes_where = reader.where("classes");
    if (reader.find("saveweights") != nullptr)
        data.save_weights = reader.integer("saveweights", 1, {1, INT_MAX});
    data.save_last = reader.integer("savelast", data.save_last, {1, INT_MAX});
    reader.ignore({"results", "eval", "map", "labels", "top"});
    reader.report_unknown_keys();
    return data;
}

std::vector<std::string> read_class_names(const DataFile& data, int classes, Diagnostics& diagnostics) {
    const Path path = data.names.find(diagnostics);
    if (path.empty()) return {};
    const std::string text = read_text(path);
    std::vector<std::string> names;
    for (const std::string_view line : split(text, '\n')) {
        if (!trim(line).empty()) names.emplace_back(trim(line));
    }
    if (static_cast<int>(names.size()) != classes) {
        diagnostics.error({to_text(path), 0},
                          "{} names, but the cfg has classes={}. Give one name for each class, or "
                          "correct classes= in every head of the cfg.",
                          names.size(), classes);
    }
    return names;
}

}  // namespace stoker
