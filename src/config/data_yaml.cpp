// Ultralytics' data.yaml. Its `download` script is never run.

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "config/stand_ins.h"
#include "stoker/base/path_finder.h"
#include "stoker/base/text.h"
#include "stoker/base/text_reader.h"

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

class YamlReader {
public:
    YamlReader(const Path& path, Diagnostics& diagnostics)
        : path_(path), diagnostics_(diagnostics), data_(blank_data_file(path)) {}

    DataFile read(const YAML::Node& document) {
        if (!document.IsMap())
            fail("{}: this is no data.yaml, which has `train:`, `val:` and `names:`", name());
        for (const auto& entry : document) {
            if (!entry.first.IsScalar() || entry.second.IsNull()) continue;
            const Value value{entry.second, where(entry.first)};
            const auto [first, is_new] = keys_.try_emplace(entry.first.Scalar(), value);
            if (!is_new) {
                diagnostics_.error(value.where, "{:.60} is given on line {} too. Remove one of them.",
                                   first->first, first->second.where.line);
            }
        }
        const Value* train = find({"train"});
        const Value* valid = find({"val", "valid", "validation"});
        if (train == nullptr && valid == nullptr)
            fail("{}: there is no `train:`. Add it, with a folder of images or a list.", name());
        data_.train = train != nullptr ? read_set("train", *train) : read_set("val", *valid);
        if (train == nullptr) diagnostics_.warn({name()}, "there is no `train:`, so `val:` stands in for it");
        data_.has_valid = valid != nullptr;
        data_.valid = valid != nullptr ? read_set("val", *valid) : data_.train;
        data_.long_labels = find({"kpt_shape"}) != nullptr ? LongLabels::keypoints : LongLabels::polygons;
        if (const Value* names = find({"names"})) read_names(*names);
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

    /// Where the sets' paths may start. `path:` is often that of the machine that wrote the file.
    std::vector<Path> roots() const {
        const Path folder = path_.parent_path();
        std::vector<Path> roots;
        if (const Value* root = find({"path"}); root != nullptr && root->node.IsScalar()) {
            const PathFinder finder({folder, Path(), folder / "datasets", folder / ".." / "datasets"});
            if (auto found = finder.find(root->node.Scalar())) roots.push_back(std::move(*found));
        }
        roots.push_back(folder);
        roots.emplace_back();
        return roots;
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
        const PathFinder finder(roots()), beside({path_.parent_path()});
        DataPath set{key, parts.front(), value.where};
        for (const std::string& part : parts) {
            // Roboflow writes ../train/images for a folder that lies beside the file.
            std::optional<Path> found = part.starts_with("../") ? beside.find(part.substr(3)) : std::nullopt;
            if (!found || find({"path"}) != nullptr) {
                if (auto exact = finder.find(part)) found = std::move(exact);
            }
            if (!found) return {key, to_text(roots().front() / to_path(part)), value.where};
            set.found.push_back(std::move(*found));
        }
        return set;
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
            names[index] = to_valid_utf8(name);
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
        const std::string whole = to_valid_utf8(text);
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
