#include "import/onnx/metadata.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <string_view>

#include "stoker/base/console.h"
#include "stoker/base/text.h"
#include "stoker/base/unicode.h"
#include "stoker/config/data_file.h"
#include "stoker/config/shipped.h"

namespace stoker::onnx {
namespace {

constexpr int64_t kUsualSide = 640, kMaxSide = 16'384;

void append_utf8(std::string& text, uint32_t code) {
    const int more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    constexpr uint32_t kLeads[] = {0, 0xc0, 0xe0, 0xf0};
    text += static_cast<char>(kLeads[more] | code >> (6 * more));
    for (int i = more - 1; i >= 0; --i) text += static_cast<char>(0x80 | (code >> (6 * i) & 0x3f));
}

/// Takes what follows a backslash from `rest`. A name has one line, so control characters become spaces.
void take_escape(std::string_view& rest, std::string& name) {
    const char kind = rest[0];
    rest.remove_prefix(1);
    const std::string_view digits = rest.substr(0, kind == 'x' ? 2 : kind == 'u' ? 4 : kind == 'U' ? 8 : 0);
    if (digits.empty()) {
        name += kind == 'n' || kind == 'r' || kind == 't' ? ' ' : kind;
        return;
    }
    uint32_t code = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), code, 16);
    append_utf8(name, std::max<uint32_t>(code, ' '));
    rest.remove_prefix(digits.size());
}

/// The strings of a Python list, or the values of a dict. It stops after `most`.
std::vector<std::string> read_strings(std::string_view rest, size_t most) {
    std::vector<std::string> strings;
    while (strings.size() < most) {
        const size_t start = rest.find_first_of("'\"");
        if (start == std::string_view::npos) break;
        const char quote = rest[start];
        rest.remove_prefix(start + 1);
        std::string name;
        while (!rest.empty()) {
            const char next = rest[0];
            rest.remove_prefix(1);
            if (next == quote) break;
            if (next == '\\' && !rest.empty()) {
                take_escape(rest, name);
            } else {
                name += next;
            }
        }
        const bool is_key = trim(rest).starts_with(':');
        if (!is_key) strings.push_back(escape_controls(to_valid_utf8(trim(name))));
    }
    return strings;
}

/// "[480, 640]" is the height and the width.
int64_t trained_side(const Document& document, bool is_width) {
    const std::string size = property(document, "imgsz");
    const size_t start =
        size.find_first_of("123456789", is_width && size.find(',') != std::string::npos ? size.find(',') : 0);
    int64_t side = kUsualSide;
    if (start != std::string::npos) std::from_chars(size.data() + start, size.data() + size.size(), side);
    return side;
}

}  // namespace

std::string property(const Document& document, const std::string& key) {
    const auto found = document.properties.find(key);
    return found != document.properties.end() ? found->second : "";
}

Shape read_input_shape(const Document& document) {
    if (document.inputs.size() != 1)
        fail("it has {} inputs, and a detector has one, the image", document.inputs.size());
    const Integers& shape = document.inputs[0].shape;
    if (shape.size() != 4)
        fail("its input has {} axes, and not a batch, channels, rows and columns", shape.size());
    if (shape[1] == 2 || shape[1] > 3) {
        fail(
            "its input is {}, and Stoker needs 1 or 3 channels before the rows and columns, as PyTorch "
            "exports them",
            fmt::join(shape, "x"));
    }
    const int64_t height = shape[2] > 0 ? shape[2] : trained_side(document, false);
    const int64_t width = shape[3] > 0 ? shape[3] : trained_side(document, true);
    if (std::max(height, width) > kMaxSide)
        fail("its input of {}x{} is past the limit of {} a side", width, height, kMaxSide);
    return {shape[1] == 1 ? 1 : 3, static_cast<int>(height), static_cast<int>(width)};
}

std::vector<std::string> read_class_names(const Document& document, int classes, const std::string& file) {
    std::vector<std::string> names =
        read_strings(property(document, "names"), static_cast<size_t>(classes) + 1);
    const std::vector<std::string> coco = parse_class_names(shipped_file("data/coco.names").value_or(""), 0);
    if (std::ssize(names) != classes) {
        const bool as_coco = std::ssize(coco) == classes;
        print_note("{} does not name its {} classes, so {}.", file, classes,
                   as_coco ? "COCO's are assumed" : "they are numbered");
        names.assign(classes, "");
        if (as_coco) names = coco;
    }
    for (size_t i = 0; i < names.size(); ++i) {
        if (names[i].empty()) names[i] = fmt::format("class{}", i);
    }
    return names;
}

}  // namespace stoker::onnx
