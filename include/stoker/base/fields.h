#pragma once

#include <string>
#include <string_view>
#include <vector>

// The parts of a line, as spreadsheets, numpy and regional settings write them.

namespace stoker {

/// The bytes of the blank that `text` starts with, or 0. Besides ASCII's, blanks are the no-break space and
/// what copying and joining files leaves behind: byte-order, zero-width and direction marks, and Ctrl-Z.
size_t blank_length(std::string_view text);
std::string without_blanks(std::string_view text);

/// One value, as a cell of a table: trimmed, and without its quotes and any empty cells after it.
std::string unquote(std::string_view cell);

/// Reads a row of numbers. Blanks, semicolons, commas, quotes and brackets separate them, and a comma is a
/// decimal mark where the row shows that it is one. Returns the first word that is no number, or nothing.
std::string parse_numbers(std::string_view row, std::vector<double>& numbers);

}  // namespace stoker
