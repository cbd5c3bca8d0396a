#include "import/safetensors.h"

#include <algorithm>
#include <bit>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <utility>

#include "stoker/base/error.h"
#include "stoker/base/file_system.h"
#include "stoker/base/text.h"
#include "stoker/math/half.h"

namespace stoker {
namespace {

static_assert(std::endian::native == std::endian::little, ".safetensors files are little-endian");

using Json = nlohmann::json;

/// Room for some 30,000 tensors.
constexpr uint64_t kLargestTable = 4'000'000;

/// False unless `entry[key]` is a list of whole numbers.
bool read_numbers(const Json& entry, const char* key, std::vector<uint64_t>& numbers) {
    const auto list = entry.find(key);
    if (list == entry.end() || !list->is_array()) return false;
    for (const Json& number : *list) {
        if (!number.is_number_unsigned()) return false;
        numbers.push_back(number.get<uint64_t>());
    }
    return true;
}

/// By division, which cannot overflow.
bool has_count(const std::vector<uint64_t>& shape, uint64_t count) {
    if (std::ranges::count(shape, uint64_t{0}) > 0) return count == 0;
    for (const uint64_t side : shape) {
        if (count % side != 0) return false;
        count /= side;
    }
    return count == 1;
}

template <typename Stored>
std::vector<float> widened(const std::vector<Stored>& stored) {
    std::vector<float> values(stored.size());
    std::ranges::transform(stored, values.begin(), [](Stored value) { return widen(value); });
    return values;
}

}  // namespace

SafetensorsFile::SafetensorsFile(const Path& path, std::string name)
    : name_(std::move(name)), file_(open_for_reading(path)) {
    const uint64_t file_bytes = file_info(path).bytes;
    uint64_t table_bytes = 0;
    if (std::fread(&table_bytes, sizeof table_bytes, 1, file_.get()) != 1)
        fail("{}: it is cut short, after {} bytes. Download it again.", name_, file_bytes);
    if (table_bytes > kLargestTable) {
        fail("{}: this is no safetensors file, or its header is over the limit of {}", name_,
             format_bytes(kLargestTable));
    }
    data_start_ = sizeof table_bytes + table_bytes;
    std::string table(table_bytes, '\0');
    if (data_start_ > file_bytes || std::fread(table.data(), 1, table.size(), file_.get()) != table.size())
        fail("{}: it is cut short, inside its header. Download it again.", name_);
    read_table(table);
    check_layout(file_bytes - data_start_);
}

void SafetensorsFile::read_table(const std::string& text) {
    const Json table = Json::parse(text, nullptr, false);
    if (!table.is_object()) fail("{}: this is no safetensors file, or its header is damaged", name_);
    for (auto item = table.begin(); item != table.end(); ++item) {
        if (item.key() == "__metadata__") continue;
        Entry entry;
        std::vector<uint64_t> offsets;
        const auto type = item->find("dtype");
        if (type == item->end() || !type->is_string() || !read_numbers(*item, "shape", entry.shape) ||
            !read_numbers(*item, "data_offsets", offsets) || offsets.size() != 2 || offsets[0] > offsets[1]) {
            fail("{}: its header is damaged at the tensor {}", name_, item.key());
        }
        entry.type = type->get<std::string>();
        entry.begin = offsets[0];
        entry.end = offsets[1];
        entries_.emplace(item.key(), std::move(entry));
    }
}

// The format forbids overlaps, so the tensors never take much more memory than the file has bytes.
void SafetensorsFile::check_layout(uint64_t data_bytes) const {
    std::vector<std::pair<uint64_t, uint64_t>> spans;
    spans.reserve(entries_.size());
    for (const auto& [tensor, entry] : entries_) spans.emplace_back(entry.begin, entry.end);
    std::ranges::sort(spans);
    uint64_t covered = 0;
    for (const auto& [begin, end] : spans) {
        if (begin != covered) fail("{}: its header is damaged: the tensors overlap or leave gaps", name_);
        covered = end;
    }
    if (covered > data_bytes) {
        fail("{}: it is cut short: {} bytes of its tensors are missing. Download it again.", name_,
             covered - data_bytes);
    }
    if (covered < data_bytes)
        fail("{}: {} bytes follow its last tensor. Download it again.", name_, data_bytes - covered);
}

const SafetensorsFile::Entry& SafetensorsFile::entry(const std::string& tensor) const {
    const auto found = entries_.find(tensor);
    if (found == entries_.end()) fail("{}: it lacks the tensor {}", name_, tensor);
    return found->second;
}

template <typename Stored>
std::vector<Stored> SafetensorsFile::read_stored(const std::string& tensor) const {
    const Entry& found = entry(tensor);
    const uint64_t bytes = found.end - found.begin;
    if (bytes % sizeof(Stored) != 0 || !has_count(found.shape, bytes / sizeof(Stored)))
        fail("{}: the shape of the tensor {} does not fit its {} bytes", name_, tensor, bytes);
    std::vector<Stored> values(bytes / sizeof(Stored));
    if (!values.empty() && (!seek_to(file_.get(), data_start_ + found.begin) ||
                            std::fread(values.data(), 1, bytes, file_.get()) != bytes)) {
        fail("{}: the tensor {} cannot be read", name_, tensor);
    }
    return values;
}

std::vector<float> SafetensorsFile::read(const std::string& tensor) const {
    const std::string& type = entry(tensor).type;
    if (type == "F32") return read_stored<float>(tensor);
    if (type == "F16") return widened(read_stored<Float16>(tensor));
    if (type == "BF16") return widened(read_stored<BFloat16>(tensor));
    fail("{}: the tensor {} is of {}, and Stoker reads F32, F16 and BF16", name_, tensor, type);
}

}  // namespace stoker
