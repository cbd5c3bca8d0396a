#include "stoker/base/text.h"

#include "stoker/base/fields.h"
#include "stoker/base/text_reader.h"
#include "support/support.h"

namespace stoker::test {
using namespace std::string_literals;

TEST_CASE("every way of saving a text gives the same text") {
    const std::string expected = "a\n\xc3\xa9\n\xf0\x9f\x98\x80";
    CHECK(normalize_text(expected) == expected);
    CHECK(normalize_text("\xef\xbb\xbf" + expected) == expected);
    CHECK(normalize_text("a\r\n\xc3\xa9\r\xf0\x9f\x98\x80") == expected);
    CHECK(normalize_text("\xff\xfe\x61\0\r\0\n\0\xe9\0\n\0\x3d\xd8\0\xde"s) == expected);
    CHECK(normalize_text("\xfe\xff\0\x61\0\n\0\xe9\0\n\xd8\x3d\xde\0"s) == expected);
}

TEST_CASE("a text is the same wherever its blocks end") {
    const std::string utf16 = "\xff\xfe\x61\0\r\0\r\0\n\0\x3d\xd8\0\xde\r\0\r\0\x62\0\r\0\r\0\r\0\x63\0"s;
    for (size_t cut = 4; cut < utf16.size(); ++cut) {
        TextDecoder decoder;
        std::string text;
        decoder.decode(utf16.substr(0, cut), text);
        decoder.decode(utf16.substr(cut), text);
        CHECK(text == "a\n\xf0\x9f\x98\x80\n\nb\n\n\nc");
    }
}

TEST_CASE("a comma is a decimal mark only where the row shows it") {
    using Row = std::vector<double>;
    for (const auto& [text, expected] : std::initializer_list<std::pair<const char*, Row>>{
             {"1,0,5", {1, 0, 5}},
             {"1 0,5", {1, 0.5}},
             {"1, 0, 5", {1, 0, 5}},
             {"1,0 0.5", {1, 0, 0.5}},
             {"\"0,5\",1,1", {0.5, 1, 1}},
             {"\"1\";0,5;;", {1, 0.5}},
             {"[np.int64(1), 50%, \xe2\x88\x92.5]", {1, 0.5, -0.5}}}) {
        Row row;
        CHECK(parse_numbers(text, row) == "");
        CHECK_MESSAGE(row == expected, std::string(text));
    }
    for (const char* text : {"1,,2", "1 nan", "1 0x10", "1 2.3.4", "1 0 ,5 ,5"}) {
        Row row;
        CHECK_MESSAGE(parse_numbers(text, row) != "", std::string(text));
    }
}

TEST_CASE("a binary file is not taken for text") {
    const TempFolder folder;
    CHECK_CONTAINS(error_of([&] { read_text(folder.write("a.weights", "\0\0\2"s)); }), "binary");
}

TEST_CASE("a number is the whole text, and finite") {
    CHECK(parse_number(".5") == 0.5);
    CHECK(parse_number("+1e-2") == 0.01);
    for (const char* text : {"", "1x", "nan", "inf", "1e999", "+-1"}) CHECK_FALSE(parse_number(text));
    CHECK(parse_number_prefix("218#416").value == 218);
    CHECK(parse_number_prefix("218#416").length == 3);
}

TEST_CASE("only a close word is suggested") {
    const std::vector<std::string> words = {"batch", "subdivisions", "train"};
    CHECK(nearest_word("subdivision", words) == "subdivisions");
    CHECK(nearest_word("TRAIN", words) == "train");
    CHECK_FALSE(nearest_word("momentum", words));
}

}  // namespace stoker::test
