#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>

#include "stoker/base/file_system.h"

namespace stoker {

enum class ByteOrder { big, little };

/// The content of an image file: in memory, or read piece by piece as it is asked for.
class FileBytes {
public:
    explicit FileBytes(std::string_view bytes) : size_(bytes.size()), window_(bytes) {}
    FileBytes(std::FILE* file, uint64_t size) : file_(file), size_(size) {}
    FileBytes(const FileBytes&) = delete;

    uint64_t size() const { return size_; }
    bool in_memory() const { return file_ == nullptr; }

    /// Shorter where the file ends. Valid until the next call.
    std::string_view part(uint64_t offset, uint64_t length) {
        if (offset >= size_) return {};
        length = std::min(length, size_ - offset);
        if (offset < start_ || offset + length > start_ + window_.size()) read(offset, length);
        return window_.substr(offset - start_, length);
    }

    /// 0 beyond the end.
    uint64_t number(uint64_t offset, size_t length, ByteOrder order = ByteOrder::big) {
        const std::string_view digits = part(offset, length);
        if (digits.size() < length) return 0;
        uint64_t value = 0;
        for (size_t i = 0; i < length; ++i)
            value = value << 8 | static_cast<uint8_t>(digits[order == ByteOrder::big ? i : length - 1 - i]);
        return value;
    }

private:
    static constexpr uint64_t kLeastRead = 4096;

    void read(uint64_t offset, uint64_t length) {
        buffer_.resize(std::min(std::max(length, kLeastRead), size_ - offset));
        const bool there = seek_to(file_, offset);
        start_ = offset;
        window_ = {buffer_.data(), there ? std::fread(buffer_.data(), 1, buffer_.size(), file_) : 0};
    }

    std::FILE* file_ = nullptr;
    uint64_t size_, start_ = 0;
    std::string_view window_;
    std::string buffer_;
};

}  // namespace stoker
