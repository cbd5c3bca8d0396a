#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "stoker/base/files.h"

namespace stoker {

/// A .safetensors file: a length, a JSON table of tensors, and their bytes. Only the table is kept in memory.
class SafetensorsFile {
public:
    struct Entry {
        std::string type;  ///< Such as "F32".
        std::vector<uint64_t> shape;
        uint64_t begin = 0, end = 0;  ///< In the bytes after the table.
    };

    /// Throws an Error unless the table accounts for every byte. Messages call the file `name`.
    SafetensorsFile(const Path& path, std::string name);

    const std::string& name() const { return name_; }
    const std::map<std::string, Entry>& entries() const { return entries_; }

    /// Throws an Error if there is no such tensor.
    const Entry& entry(const std::string& tensor) const;
    /// Throws an Error unless it is of F32, F16 or BF16.
    std::vector<float> read(const std::string& tensor) const;

private:
    void read_table(const std::string& text);
    void check_layout(uint64_t data_bytes) const;
    template <typename Stored>
    std::vector<Stored> read_stored(const std::string& tensor) const;

    std::string name_;
    File file_;
    uint64_t data_start_ = 0;
    std::map<std::string, Entry> entries_;
};

}  // namespace stoker
