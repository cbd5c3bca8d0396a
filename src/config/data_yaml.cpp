// Ultralytics' data.yaml. Its `download` script is never run.

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "config/stand_ins.h"
#include "stoker/base/path_finder.h"
#include "stoker/base/paths.h"
#include "stoker/base/text.h"
#include "stoker/base/text_reader.h"
#include "stoker/config/set_files.h"

namespace stoker {
namespace {

/// The library takes hundreds of bytes of memory for each byte of a flow list.
constexpr size_t kMaxYamlBytes = 1'000'000;

/// Throws on deep nesting, before any tree is built.
class DepthCheck final : public YAML::EventHandler {
public:
    void OnSequenceStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t,
                         YAML::EmitterStyle::value) override {
        enter(mark);
    }
    void OnMapStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t,
                    YAML::EmitterStyle::value) override {
        enter(mark);
    }
    void OnSequenceEnd() override { --depth_; }
    void OnMapEnd() override { --depth_; }
    void OnDocumentStart(const YAML::Mark&) override {}
    void OnDocumentEnd() override {}
    void OnNull(const YAML::Mark&, YAML::anchor_t) override {}
    void OnAlias(const YAML::Mark&, YAML::anchor_t) override {}
    void OnScalar(const YAML::Mark&, const std::string&, YAML::anchor_t, const std::string&) override {}

private:
    void enter(const YAML::Mark& mark) {
        if (++depth_ > kMaxNesting)
            throw YAML::ParserException(mark, fmt::format("it is nested past the limit of {}", kMaxNesting));
    }

    int depth_ = 0;
};

/// Text that was pasted from a page has no-break spaces, which YAML takes for letters. Inside a word one
/// stays.
std::string with_plain_spaces(std::string_view text) {
    const auto space_length = [](std::string_view rest) -> size_t {
        for (const std::string_view space : {"\xc2\xa0", "\xe2\x80\x89", "\xe2\x80\xaf", "\xe3\x80\x80"}) {
            if (rest.starts_with(space)) return space.size();
        }
        return 0;
    };
    constexpr std::string_view kBefore = "\n :-,[{", kAfter = "\n :,]}#";
    std::string plain;
    while (!text.empty()) {
        const size_t length = space_length(text);
        const std::string_view rest = text.substr(std::max<size_t>(length, 1));
        const bool separates =
            length > 0 &&
            (plain.empty() || kBefore.find(plain.back()) != std::string_view::npos || rest.empty() ||
             kAfter.find(rest[0]) != std::string_view::npos || space_length(rest) > 0);
        plain += separates ? " " : text.substr(0, text.size() - rest.size());
        text = rest;
    }
    return plain;
}

class YamlReader {
public:
    YamlReader(const Path& path, Diagnostics& diagnostics)
        : path_(path), diagnostics_(diagnostics), data_(blank_data_file(path)) {}

    DataFile read(const YAML::Node& document) {
        if (!document.IsMap())
            fail("{}: this is no data.yaml, which has `train:`, `val:` and `names:`", name());
        for (const auto& entry : document) {
            if (!entry.first.IsScalar() || entry.second.IsNull()) continue;
            // In lower case, as CVAT writes the names of its subsets: Train and Validation.
            const Value value{entry.second, where(entry.first)};
            const auto [first, is_new] = keys_.try_emplace(lower_case(entry.first.Scalar()), value);
            if (!is_new) {
                diagnostics_.error(value.where, "{:.60} is given on line {} too. Remove one of them.",
                                   first->first, first->second.where.line);
            }
        }
        read_sets();
        data_.long_labels = LongLabels::polygons;
        if (const Value* shape = find({"kpt_shape"})) read_keypoint_shape(shape->node);
        if (const Value* names = find({"names"})) {
            read_names(*names);
        } else if (const Value* first = find({"0"})) {
            diagnostics_.error(first->where, "the classes must be indented under `names:`, with spaces");
        }
        if (const Value* count = find({"nc"})) read_class_count(*count);
        return std::move(data_);
    }

private:
    struct Value {
        YAML::Node node;
        Location where;
    };

    std::string name() const { return to_text(path_); }
    Location where(const YAML::Node& node) const { return {name(), std::max(node.Mark().line + 1, 1)}; }

    const Value* find(std::initializer_list<const char*> spellings) const {
        for (const char* key : spellings) {
            if (const auto entry = keys_.find(key); entry != keys_.end()) return &entry->second;
        }
        return nullptr;
    }

    void read_sets() {
        const Value* train = find({"train", "training"});
        const Value* valid = find({"val", "valid", "validation"});
        data_.has_valid = valid != nullptr;
        if (valid != nullptr) data_.valid = read_set("val", *valid);
        if (train != nullptr) {
            data_.train = read_set("train", *train);
        } else if (valid != nullptr) {
            data_.train = data_.valid;
            data_.train.findings.push_back(
                {Location{name()}, "there is no `train:`, so `val:` stands in for it"});
        } else {
            data_.train.findings.push_back(
                {Location{name()}, "there is no `train:`. Add it, with a folder of images or a list.", true});
        }
        if (valid == nullptr) data_.valid = data_.train;
    }

    /// Roboflow's Python package writes pets-2/train/images into pets-2/data.yaml.
    std::optional<Path> find_from_above(const std::string& part, DataPath& set) const {
        const std::string written = respell_path(part);
        const size_t slash = written.find('/');
        if (slash == std::string::npos || is_absolute(expand_home(written))) return std::nullopt;
        const Path folder = path_.parent_path();
        const std::string inner = written.substr(slash + 1);
        std::optional<Path> found = PathFinder({folder}).find(inner);
        if (!found || to_path(written.substr(0, slash)) == whole_folder(folder).filename()) return found;
        // The folder may have been renamed since. But trian/images is a slip, and does not mean images.
        if (!inner.ends_with("/images")) return std::nullopt;
        set.findings.push_back(
            {.where = set.where,
             .message = fmt::format("{:.500} does not exist, so {} is read in its place, which "
                                    "may be another set. Correct `{}:`.",
                                    part, to_text(*found), set.key),
             .kind = "other_folder"});
        return found;
    }

    /// Finds one folder or list of a set. It starts at `path:`, or without that at the file's folder.
    std::optional<Path> find_part(const std::string& part, DataPath& set) const {
        const Path folder = path_.parent_path();
        const PathFinder beside({folder});
        // Roboflow writes ../train/images for a folder that lies beside the file.
        std::optional<Path> own = part.starts_with("../") ? beside.find(part.substr(3)) : std::nullopt;
        const Value* key = find({"path"});
        if (key == nullptr || !key->node.IsScalar() || is_absolute(expand_home(respell_path(part)))) {
            if (!own) own = PathFinder({folder, Path()}).find(part);
            return own ? own : find_from_above(part, set);
        }

        const std::string& written = key->node.Scalar();
        const std::optional<Path> root =
            written.empty()
                ? folder
                : PathFinder({folder, Path(), folder / "datasets", folder / ".." / "datasets"}).find(written);
        if (auto found = root ? PathFinder({*root}).find(part) : std::nullopt) return found;
        if (!own) own = beside.find(part);
        // `path:` is often that of the machine that wrote the file. A folder of the same name is the set,
        // moved.
        const Path meant =
            root ? whole_folder(*root) : normal_path(to_path(respell_path(written)) / "").parent_path();
        if (own && meant.filename() == whole_folder(folder).filename()) return own;
        const std::string cause = root ? fmt::format("path: {:.500} has no {:.500}", written, part)
                                       : fmt::format("path: {:.500} does not exist", written);
        set.findings.push_back(
            {.where = key->where,
             .message = own ? fmt::format("{}, so {} is read in its place, which may be another set. Correct "
                                          "`path:`, or remove it if that is the one.",
                                          cause, to_text(*own))
                            : fmt::format(
                                  "{}, and {:.500} was not found beside this file. Correct `path:` or `{}:`.",
                                  cause, part, set.key),
             .is_error = !own,
             .kind = "other_folder"});
        return own;
    }

    DataPath read_set(const char* key, const Value& value) {
        std::vector<std::string> parts;
        if (value.node.IsScalar()) parts.push_back(value.node.Scalar());
        if (value.node.IsSequence()) {
            for (const YAML::Node& part : value.node) parts.push_back(part.IsScalar() ? part.Scalar() : "");
        }
        if (parts.empty() || std::ranges::count(parts, "") > 0) {
            diagnostics_.error(value.where, "{}: give a path, or a list of paths", key);
            return {key, "", value.where};
        }
        DataPath set{key, parts.front(), value.where};
        for (const std::string& part : parts) {
            std::optional<Path> found = find_part(part, set);
            if (!found)
                return {key, to_text(path_.parent_path() / to_path(part)), value.where, {}, set.findings};
            set.found.push_back(std::move(*found));
        }
        return set;
    }

    void read_keypoint_shape(const YAML::Node& shape) {
        data_.long_labels = LongLabels::keypoints;
        if (!shape.IsSequence() || shape.size() != 2) return;
        const int points = whole_number(shape[0]).value_or(0), each = whole_number(shape[1]).value_or(0);
        if (each <= 3 && points <= 1'000'000) data_.keypoint_numbers = points * each;
    }

    static std::optional<int> whole_number(const YAML::Node& node) {
        const std::optional<double> number = node.IsScalar() ? parse_number(node.Scalar()) : std::nullopt;
        if (!number || *number < 0 || *number > 1e9 || *number != static_cast<int>(*number))
            return std::nullopt;
        return static_cast<int>(*number);
    }

    void read_names(const Value& value) {
        if (value.node.IsScalar()) {
            data_.names = {"names", value.node.Scalar(), value.where};
            return;
        }
        std::vector<std::string> names(value.node.size());
        size_t position = 0;
        for (const auto& entry : value.node) {
            const YAML::Node item = value.node.IsMap() ? entry.second : YAML::Node(entry);
            const size_t index = value.node.IsMap() ? whole_number(entry.first).value_or(-1) : position++;
            // A class may well be called `null`.
            const std::string name = item.IsScalar() ? item.Scalar() : item.IsNull() ? "null" : "";
            if (index >= names.size() || !names[index].empty() || name.empty()) {
                diagnostics_.error(where(value.node.IsMap() ? entry.first : item),
                                   "names needs one name for each class from 0 to {}", names.size() - 1);
                return;
            }
            names[index] = name;
        }
        data_.listed_names = std::move(names);
        data_.names.where = value.where;
    }

    void read_class_count(const Value& value) {
        data_.classes = whole_number(value.node);
        data_.classes_where = value.where;
        const size_t names = data_.listed_names.size();
        if (!data_.classes) {
            diagnostics_.error(value.where, "nc must be the number of classes");
        } else if (names > 0 && names != static_cast<size_t>(*data_.classes)) {
            diagnostics_.error(value.where, "nc is {}, but names has {}. Correct one of the two.",
                               *data_.classes, names);
        }
    }

    const Path& path_;
    Diagnostics& diagnostics_;
    DataFile data_;
    std::map<std::string, Value> keys_;
};

}  // namespace

DataFile parse_data_yaml(std::string_view text, const Path& path, Diagnostics& diagnostics) {
    if (text.size() > kMaxYamlBytes)
        fail("{}: the file is longer than the limit of {}", to_text(path), format_bytes(kMaxYamlBytes));
    try {
        const std::string whole = with_plain_spaces(text);
        std::istringstream stream(whole);
        DepthCheck check;
        YAML::Parser(stream).HandleNextDocument(check);
        return YamlReader(path, diagnostics).read(YAML::Load(whole));
    } catch (const YAML::Exception& error) {
        const bool escape =
            error.msg.find("escape") != std::string::npos || error.msg.find("hex") != std::string::npos;
        fail("{}:{}: the YAML cannot be read: {}. {}", to_text(path), std::max(error.mark.line + 1, 1),
             error.msg,
             escape ? "Put a path with backslashes in single quotes."
                    : "Check the brackets and quotes, and indent with spaces.");
    }
}

}  // namespace stoker
