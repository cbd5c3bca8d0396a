#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace stoker::jpeg {

/// Reads a scan from which the stuffed bytes have been removed. It looks up to 16 bytes ahead.
class BitReader {
public:
    explicit BitReader(const uint8_t* bytes) : next_(bytes) {}

    /// Makes at least 56 bits ready, which is enough for any code and its value.
    void refill() {
        const auto byte = [&](int i) { return uint64_t{next_[i]} << (56 - 8 * i); };
        bits_ |= (byte(0) | byte(1) | byte(2) | byte(3) | byte(4) | byte(5) | byte(6) | byte(7)) >> count_;
        next_ += (63 - count_) >> 3;
        count_ |= 56;
    }

    uint32_t peek(unsigned count) const { return static_cast<uint32_t>(bits_ >> (64 - count)); }

    void skip(unsigned count) {
        bits_ <<= count;
        count_ -= count;
    }

    /// A signed value of 1 to 15 bits, in which a leading zero means negative.
    int take_value(unsigned count) {
        const auto raw = static_cast<int>(peek(count));
        skip(count);
        return raw + (((raw >> (count - 1)) - 1) & (1 - (1 << count)));
    }

    /// The byte after the last one of which any bit was taken.
    const uint8_t* position() const { return next_ - count_ / 8; }

private:
    const uint8_t* next_;
    uint64_t bits_ = 0;
    unsigned count_ = 0;
};

class HuffmanTable {
public:
    static constexpr unsigned kLookAhead = 12;
    static constexpr int kNoSymbol = -1;

    /// Several AC coefficients that can be passed over in one step.
    struct Leap {
        uint8_t bits;
        uint8_t coefficients : 7;  ///< 64 if the first code is too long to leap over.
        uint8_t ends_block : 1;
    };

    /// `counts[n]` codes have n bits. Returns false if no such code can exist.
    bool build(std::span<const uint8_t, 17> counts, std::span<const uint8_t, 256> symbols);

    int take_symbol(BitReader& reader) const {
        Code code = codes_[reader.peek(kLookAhead)];
        if (code.bits == 0) code = find_long_code(reader.peek(16));
        reader.skip(code.bits);
        return code.bits > 0 ? code.symbol : kNoSymbol;
    }

    Leap leap_at(const BitReader& reader) const { return leaps_[reader.peek(kLookAhead)]; }

private:
    struct Code {
        uint8_t bits, symbol;
    };

    Code find_long_code(uint32_t window) const;
    Leap find_leap(uint32_t window) const;

    std::array<Code, 1 << kLookAhead> codes_{};
    std::array<Leap, 1 << kLookAhead> leaps_{};
    std::array<uint8_t, 256> symbols_{};
    std::array<uint32_t, 17> code_ends_{}, symbol_ends_{};  ///< By length.
};

}  // namespace stoker::jpeg
