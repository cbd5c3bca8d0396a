#include "stoker/base/text.h"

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
