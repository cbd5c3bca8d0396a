#include <pugixml.hpp>

#include <algorithm>

#include "data/voc.h"
#include "stoker/base/fields.h"
#include "stoker/base/text.h"
#include "stoker/base/text_reader.h"

namespace stoker {
namespace {

/// Turns offsets that never fall into line numbers.
class LineCounter {
public:
    explicit LineCounter(std::string_view text) : text_(text) {}

    int line_at(ptrdiff_t offset) {
        const size_t end = std::clamp<size_t>(std::max<ptrdiff_t>(offset, 0), counted_, text_.size());
        line_ += static_cast<int>(std::count(text_.data() + counted_, text_.data() + end, '\n'));
        counted_ = end;
        return line_;
    }

private:
    std::string_view text_;
    size_t counted_ = 0;
    int line_ = 1;
};

struct DepthCheck final : pugi::xml_tree_walker {
    bool for_each(pugi::xml_node& node) override {
        last = node;
        return depth() < kMaxNesting;
    }

    pugi::xml_node last;
};

std::string_view text_of(pugi::xml_node parent, const char* name) {
    return trim(parent.child(name).text().get());
}

/// An element holds one number, so a comma in it is a decimal mark.
std::optional<double> number_of(pugi::xml_node parent, const char* name) {
    std::string text = without_blanks(text_of(parent, name));
    std::ranges::replace(text, ',', '.');
    return parse_number(text);
}

VocObject read_object(pugi::xml_node node, int line) {
    VocObject object{.name = std::string(text_of(node, "name")), .line = line};
    object.difficult =
        number_of(node, "difficult").value_or(0) != 0 || lower_case(text_of(node, "difficult")) == "true";
    if (object.name.empty()) object.fault = "the object has no <name>";
    const pugi::xml_node box = node.child("bndbox");
    const std::array names = {"xmin", "ymin", "xmax", "ymax"};
    for (size_t i = 0; i < names.size(); ++i) {
        const std::optional<double> value = number_of(box, names[i]);
        if (!value) {
            object.fault = fmt::format("the object has no <bndbox> with a number in <{}>", names[i]);
            break;
        }
        object.corners[i] = *value;
    }
    return object;
}

}  // namespace

VocFile parse_voc(std::string_view text, const std::string& file) {
    const std::string utf8 = to_valid_utf8(text);
    LineCounter lines(utf8);
    pugi::xml_document document;
    // The library expands no entity of a file's own, and opens no other file.
    const pugi::xml_parse_result result =
        document.load_buffer(utf8.data(), utf8.size(), pugi::parse_default, pugi::encoding_utf8);
    if (!result)
        fail("{}:{}: the XML is damaged: {}", file, lines.line_at(result.offset), result.description());
    if (DepthCheck check; !document.traverse(check))
        fail("{}:{}: it is nested past the limit of {}", file, lines.line_at(check.last.offset_debug()),
             kMaxNesting);
    const pugi::xml_node root = document.child("annotation");
    if (!root) fail("{}: it is not Pascal VOC, which starts with <annotation>", file);

    VocFile voc{.image_name = std::string(text_of(root, "filename"))};
    const double width = number_of(root.child("size"), "width").value_or(0);
    const double height = number_of(root.child("size"), "height").value_or(0);
    if (std::min(width, height) >= 1 && std::max(width, height) < 1e9)
        voc.size = {static_cast<int>(width), static_cast<int>(height)};
    for (const pugi::xml_node object : root.children("object"))
        voc.objects.push_back(read_object(object, lines.line_at(object.offset_debug())));
    return voc;
}

}  // namespace stoker
