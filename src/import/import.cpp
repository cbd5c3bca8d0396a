#include "stoker/import/import.h"

#include <algorithm>
#include <optional>
#include <string_view>

#include "import/file_format.h"
#include "import/onnx/importer.h"
#include "import/timm/catalog.h"
#include "import/timm/importer.h"
#include "stoker/base/console.h"
#include "stoker/base/path_finder.h"
#include "stoker/base/text.h"

namespace stoker {
namespace {

/// timm's prefix, and the address of a model's page.
constexpr std::string_view kHubPrefixes[] = {"hf-hub:", "hf_hub:", "https://huggingface.co/"};
constexpr std::string_view kFileEndings = ".safetensors .onnx .pt .pth .bin .ckpt .weights .cfg .json .zip";

/// Nothing if `source` is a path, whether or not that exists.
std::optional<std::string_view> hub_name(std::string_view source) {
    for (const std::string_view prefix : kHubPrefixes) {
        if (!source.starts_with(prefix)) continue;
        // A page's address may go on, as in /tree/main.
        source.remove_prefix(prefix.size());
        return source.substr(0, source.find('/', source.find('/') + 1));
    }
    const Path path = expand_home(source);
    const std::string_view model = source.substr(source.starts_with("timm/") ? 5 : 0);
    if (model.find_first_of("/\\") != std::string_view::npos ||
        std::ranges::count(split(kFileEndings, ' '), extension_of(path)) > 0) {
        return std::nullopt;
    }
    if (!path_exists(path)) return source;
    // A project may well have its backbone's name.
    const auto is_weights = [](const Path& file) { return extension_of(file) == ".safetensors"; };
    const bool is_namesake = is_folder(path) && timm::find_family(timm::architecture_of(model)) &&
                             std::ranges::none_of(list_folder(path), is_weights);
    return is_namesake ? std::optional(source) : std::nullopt;
}

ImportedNetwork import_source(const std::string& source, const ImportOptions& options) {
    if (source.empty()) fail("the name of the weights to import is empty");
    if (const std::optional<std::string_view> name = hub_name(source))
        return timm::import_from_hub(*name, hub::Settings::from_environment(), options);
    if (source.find("://") != std::string::npos)
        fail("{}: Stoker downloads only from the Hugging Face hub. Save the file, and give its path.",
             source);

    Path path = expand_home(source);
    if (!path_exists(path)) {
        const bool may_be_model = std::ranges::count(source, '/') == 1 && !source.starts_with('.') &&
                                  std::ranges::count(split(kFileEndings, ' '), extension_of(path)) == 0;
        fail("{}: there is no such file or folder{}", source,
             may_be_model ? fmt::format(". For a model on the Hugging Face hub, write hf-hub:{}", source)
                          : "");
    }
    if (is_folder(path)) path = timm::weights_in(path);
    return format_of(path) == FileFormat::onnx ? import_onnx(path, options)
                                               : timm::import_file(path, options);
}

}  // namespace

ImportedNetwork import_network(const std::string& source, const ImportOptions& options) {
    ImportedNetwork network = import_source(source, options);
    const Origin& origin = network.origin;
    print_note("Source: {}\nLicence: {}", origin.source,
               origin.licence.empty() ? "the source states none. The weights keep their authors' terms."
                                      : origin.licence);
    return network;
}

}  // namespace stoker
