#include "image/jpeg_huffman.h"

#include <algorithm>

namespace stoker::jpeg {

bool HuffmanTable::build(std::span<const uint8_t, 17> counts, std::span<const uint8_t, 256> symbols) {
    std::ranges::copy(symbols, symbols_.begin());
    codes_.fill({});
    uint32_t code = 0, index = 0;
    for (uint8_t length = 1; length <= 16; ++length) {
        code *= 2;
        code_ends_[length] = code + counts[length];
        symbol_ends_[length] = index + counts[length];
        if (code_ends_[length] > 1U << length || symbol_ends_[length] > symbols.size()) return false;
        for (; code < code_ends_[length]; ++code, ++index) {
            if (length > kLookAhead) continue;
            const unsigned spare = kLookAhead - length;
            std::fill_n(codes_.begin() + (code << spare), 1U << spare, Code{length, symbols[index]});
        }
    }
    for (uint32_t window = 0; window < leaps_.size(); ++window) leaps_[window] = find_leap(window);
    return true;
}

HuffmanTable::Code HuffmanTable::find_long_code(uint32_t window) const {
    for (uint8_t length = kLookAhead + 1; length <= 16; ++length) {
        const uint32_t code = window >> (16 - length);
        if (code < code_ends_[length])
            return {length, symbols_[symbol_ends_[length] - (code_ends_[length] - code)]};
    }
    return {};
}

// Only the codes have to lie within the window: the last one's value may reach beyond it.
HuffmanTable::Leap HuffmanTable::find_leap(uint32_t window) const {
    constexpr int kSixteenZeros = 0xF0;
    unsigned bits = 0, coefficients = 0;
    bool ends_block = false;
    while (bits < kLookAhead && !ends_block) {
        const Code code = codes_[(window << bits) % codes_.size()];
        const unsigned value_bits = code.symbol % 16, step = code.symbol / 16 + 1;
        if (code.bits == 0 || bits + code.bits > kLookAhead || coefficients + step >= 64) break;
        bits += code.bits + value_bits;
        ends_block = value_bits == 0 && code.symbol != kSixteenZeros;
        if (!ends_block) coefficients += step;
    }
    return {static_cast<uint8_t>(bits), static_cast<uint8_t>(bits > 0 ? coefficients : 64),
            static_cast<uint8_t>(ends_block)};
}

}  // namespace stoker::jpeg
