#include "core/encoding/table.h"

#include <algorithm>

#include "absl/strings/ascii.h"

namespace headrace::internal {
namespace {

std::size_t letters_in(const std::string& utf8) {
  return std::ranges::count_if(utf8, [](char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace

std::string format_table(const std::vector<TableRow>& rows, const std::string& numeric) {
  std::vector<std::size_t> widths(numeric.size());
  for (const TableRow& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], letters_in(row[i]));
  }
  std::string text;
  for (const TableRow& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - letters_in(row[i]), ' ');
      line += (numeric[i] == 'n' ? padding + row[i] : row[i] + padding) + "  ";
    }
    absl::StripTrailingAsciiWhitespace(&line);
    text += line + '\n';
  }
  return text;
}

}  // namespace headrace::internal
