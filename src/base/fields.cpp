#include "stoker/base/fields.h"

#include <algorithm>

#include "stoker/base/text.h"

namespace stoker {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

bool is_quote(char letter) {
    return letter == '"' || letter == '\'';
}

size_t separator_length(std::string_view text) {
    const char letter = text[0];
    if (letter >= '0' && letter <= '9') return 0;
    return std::string_view(";|[](){}\"'").find(letter) != kNowhere ? 1 : blank_length(text);
}

/// Calls `action(word, quoted)` for what lies between the separators other than commas, until it says false.
template <typename Action>
void for_each_word(std::string_view row, const Action& action) {
    bool quoted = false;
    for (size_t at = 0; at < row.size();) {
        if (const size_t length = separator_length(row.substr(at)); length > 0) {
            quoted ^= is_quote(row[at]);
            at += length;
            continue;
        }
        const size_t start = at;
        while (at < row.size() && separator_length(row.substr(at)) == 0) ++at;
        // Python's np.float32(0.5) and tensor(0.5).
        const std::string_view word = row.substr(start, at - start);
        const bool is_call = at < row.size() && row[at] == '(' &&
                             (word.starts_with("np.") || word == "tensor" || word == "array");
        if (!is_call && !action(word, quoted)) return;
    }
}

std::string_view without_outer_commas(std::string_view word) {
    while (word.starts_with(',')) word.remove_prefix(1);
    while (word.ends_with(',')) word.remove_suffix(1);
    return word;
}

enum class DecimalCommas { nowhere, in_quotes, everywhere };

/// A comma marks decimals only if something else separates the numbers, and nothing else marks decimals.
DecimalCommas find_decimal_commas(std::string_view row) {
    if (row.find(',') == kNowhere || row.find('.') != kNowhere) return DecimalCommas::nowhere;
    if (row.find("\",") != kNowhere || row.find(",\"") != kNowhere) return DecimalCommas::in_quotes;
    size_t words = 0;
    bool at_most_one_each = true;
    for_each_word(row, [&](std::string_view word, bool) {
        word = without_outer_commas(word);
        words += word.empty() ? 0 : 1;
        return at_most_one_each = std::ranges::count(word, ',') <= 1;
    });
    return words > 1 && at_most_one_each ? DecimalCommas::everywhere : DecimalCommas::nowhere;
}

std::optional<double> parse_spelling(std::string_view word) {
    if (const auto plain = parse_number(word)) return plain;
    constexpr std::string_view kMinus = "\xe2\x88\x92";
    std::string text;
    while (!word.empty()) {
        const bool minus = word.starts_with(kMinus);
        text += minus ? '-' : word[0] == ',' ? '.' : word[0];
        word.remove_prefix(minus ? kMinus.size() : 1);
    }
    const bool percent = text.ends_with('%');
    if (percent) text.pop_back();
    const std::optional<double> number = parse_number(text);
    return number && percent ? *number / 100 : number;
}

}  // namespace

size_t blank_length(std::string_view text) {
    if (text.empty()) return 0;
    const char first = text[0];
    if (first == ' ' || (first >= '\t' && first <= '\r') || first == '\x1a') return 1;
    if (static_cast<unsigned char>(first) < 0x80) return 0;
    for (const std::string_view blank :
         {"\xc2\xa0", "\xef\xbb\xbf", "\xe2\x80\x89", "\xe2\x80\x8b", "\xe2\x80\x8e", "\xe2\x80\xaa",
          "\xe2\x80\xac", "\xe2\x80\xaf", "\xe3\x80\x80"}) {
        if (text.starts_with(blank)) return blank.size();
    }
    return 0;
}

std::string_view trim(std::string_view text) {
    while (const size_t length = blank_length(text)) text.remove_prefix(length);
    for (size_t length = 1; length <= std::min<size_t>(text.size(), 3); ++length) {
        if (blank_length(text.substr(text.size() - length)) != length) continue;
        text.remove_suffix(length);
        length = 0;
    }
    return text;
}

std::string without_blanks(std::string_view text) {
    std::string packed;
    while (!text.empty()) {
        const size_t length = blank_length(text);
        if (length == 0) packed += text[0];
        text.remove_prefix(std::max<size_t>(length, 1));
    }
    return packed;
}

std::string unquote(std::string_view cell) {
    cell = trim(cell);
    while (cell.ends_with(',') || cell.ends_with(';')) cell = trim(cell.substr(0, cell.size() - 1));
    constexpr std::string_view kOpening = "\xe2\x80\x9c", kClosing = "\xe2\x80\x9d";
    if (cell.size() >= 6 && cell.starts_with(kOpening) && cell.ends_with(kClosing))
        return std::string(trim(cell.substr(3, cell.size() - 6)));
    if (cell.size() < 2 || !is_quote(cell.front()) || cell.back() != cell.front()) return std::string(cell);

    const char quote = cell.front();
    cell = trim(cell.substr(1, cell.size() - 2));
    std::string value;
    for (size_t i = 0; i < cell.size(); ++i) {
        value += cell[i];
        if (cell[i] == quote && i + 1 < cell.size() && cell[i + 1] == quote) ++i;  // CSV doubles them.
    }
    return value;
}

std::string parse_numbers(std::string_view row, std::vector<double>& numbers) {
    numbers.clear();
    const DecimalCommas commas = find_decimal_commas(row);
    std::string_view refused;
    for_each_word(row, [&](std::string_view word, bool quoted) {
        const bool decimal =
            commas == DecimalCommas::everywhere || (commas == DecimalCommas::in_quotes && quoted);
        // After a blank, ",5" may be a half or a five.
        if (word.size() > 1 && word[0] == ',' && commas == DecimalCommas::everywhere) {
            refused = word;
            return false;
        }
        word = without_outer_commas(word);
        while (!word.empty()) {
            const std::string_view item = word.substr(0, decimal ? kNowhere : word.find(','));
            const std::optional<double> number = parse_spelling(item);
            if (!number) {
                refused = item.empty() ? ",," : item;
                return false;
            }
            numbers.push_back(*number);
            word.remove_prefix(std::min(word.size(), item.size() + 1));
        }
        return true;
    });
    return std::string(refused);
}

}  // namespace stoker
