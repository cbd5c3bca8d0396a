#pragma once

#include <array>
#include <bit>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "stoker/base/error.h"
#include "stoker/base/random.h"

namespace stoker {

static_assert(std::endian::native == std::endian::little, "our files and messages are little-endian");

/// A checksum against damage, not against malice. Files depend on its values. Its four independent lanes keep
/// up with memory.
inline uint64_t hash_bytes(std::string_view bytes, uint64_t seed = 0) {
    std::array<uint64_t, 4> lanes{seed, seed + 1, seed + 2, seed + 3};
    std::array<uint64_t, 4> words{};
    const auto absorb = [&] {
        for (size_t i = 0; i < lanes.size(); ++i)
            lanes[i] = std::rotl((lanes[i] ^ words[i]) * 0x9e3779b97f4a7c15ULL, 29);
    };
    uint64_t hash = bytes.size();
    for (; bytes.size() >= sizeof(words); bytes.remove_prefix(sizeof(words))) {
        std::memcpy(words.data(), bytes.data(), sizeof(words));
        absorb();
    }
    words = {};
    bytes.copy(reinterpret_cast<char*>(words.data()), bytes.size());
    absorb();
    for (const uint64_t lane : lanes) hash = mix_bits(hash + lane);
    return hash;
}

/// Packs plain values, and strings and vectors of them, which follow their 64-bit length.
class ByteWriter {
public:
    template <typename... Values>
    ByteWriter& operator()(const Values&... values) {
        (put(values), ...);
        return *this;
    }

    std::string bytes;

private:
    template <typename T>
    void put(const T& value) {
        if constexpr (requires { value.size(); }) {
            static_assert(std::is_trivially_copyable_v<typename T::value_type>);
            put(uint64_t{value.size()});
            if (!value.empty())
                bytes.append(reinterpret_cast<const char*>(value.data()), value.size() * sizeof(value[0]));
        } else {
            static_assert(std::is_trivially_copyable_v<T>);
            bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
        }
    }
};

/// Unpacks what a ByteWriter packed. Throws an Error if the bytes run out.
class ByteReader {
public:
    explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

    template <typename... Values>
    ByteReader& operator()(Values&... values) {
        (get(values), ...);
        return *this;
    }

    std::string_view rest() const { return rest_; }

private:
    template <typename T>
    void get(T& value) {
        if constexpr (requires { value.resize(0); }) {
            uint64_t count = 0;
            get(count);
            require(count, sizeof(value[0]));
            value.resize(count);
            take(value.data(), count * sizeof(value[0]));
        } else {
            require(1, sizeof value);
            take(&value, sizeof value);
        }
    }

    void require(uint64_t count, size_t size) const {
        if (count > rest_.size() / size) fail("it is cut short");
    }

    void take(void* target, size_t bytes) {
        if (bytes > 0) std::memcpy(target, rest_.data(), bytes);
        rest_.remove_prefix(bytes);
    }

    std::string_view rest_;
};

}  // namespace stoker
