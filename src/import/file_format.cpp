#include "import/file_format.h"

#include <cstdio>
#include <string>
#include <string_view>

#include "stoker/base/error.h"
#include "stoker/base/file_system.h"
#include "stoker/base/path_finder.h"
#include "stoker/base/text.h"

namespace stoker {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kPickle =
    "a PyTorch checkpoint, which only Python can read safely. Export a detector as ONNX, or take a timm "
    "model's model.safetensors";
constexpr std::string_view kArchive = "a compressed archive. Unpack it first";

/// Empty if the bytes are not those of a file that people take for weights.
std::string_view describe_foreign(std::string_view start, const std::string& ending) {
    if (start.starts_with("PK\3\4")) return ending == ".zip" ? kArchive : kPickle;
    if (start.size() > 1 && start[0] == '\x80' && start[1] >= 2 && start[1] <= 5) return kPickle;
    if (start.starts_with("\x1f\x8b")) return kArchive;
    if (start.starts_with("version https://git-lfs")) {
        return "a Git LFS pointer, which only stands for the weights. Run `git lfs pull`, or download the "
               "file "
               "itself";
    }
    if (start.starts_with("\xef\xbb\xbf")) start.remove_prefix(3);
    const size_t first = start.find_first_not_of(" \t\r\n");
    if (first != std::string_view::npos && start[first] == '<' && start.find('\0') == std::string_view::npos)
        return "a web page. Download the file again, by the page's download button";
    if (ending == ".weights" || ending == ".cfg") return "a Darknet file, which every verb takes as it is";
    return {};
}

}  // namespace

FileFormat format_of(const Path& file) {
    const std::string name = to_text(file), ending = extension_of(file);
    const FileInfo info = file_info(file);
    if (info.kind == FileKind::stream) fail("{}: it is a pipe or a device. Save it as a file first.", name);
    const File stream = open_for_reading(file);
    if (info.bytes == 0) fail("{}: it is empty. Download it again.", name);
    if (info.bytes > kLargestImport) {
        fail("{}: it has {}, and Stoker imports at most {}", name, format_bytes(info.bytes),
             format_bytes(kLargestImport));
    }
    std::string start(64, '\0');
    start.resize(std::fread(start.data(), 1, start.size(), stream.get()));

    // First, since the length of its header may look like another format's mark.
    if (start.size() > 8 && start.compare(4, 5, "\0\0\0\0{"sv) == 0) return FileFormat::safetensors;
    if (const std::string_view foreign = describe_foreign(start, ending); !foreign.empty())
        fail("{}: it is {}.", name, foreign);
    if (ending == ".safetensors") return FileFormat::safetensors;
    if (ending == ".onnx") return FileFormat::onnx;
    fail("{}: Stoker imports .safetensors and .onnx files, and this is neither", name);
}

}  // namespace stoker
