#include "io/csv/csv_cells.h"

#include "absl/strings/str_replace.h"
#include "io/columns/values.h"

namespace headrace::internal {
namespace {

constexpr std::size_t kNone = std::string_view::npos;

// The quotation mark that closes the one at `opening`, or kNone.
std::size_t find_closing(std::string_view text, std::size_t opening) {
  std::size_t at = text.find('"', opening + 1);
  while (at != kNone && at + 1 < text.size() && text[at + 1] == '"') at = text.find('"', at + 2);
  return at;
}

bool starts_cell(std::string_view row, std::size_t at, char delimiter) {
  while (at > 0 && row[at - 1] == ' ' && delimiter != ' ') --at;
  return at == 0 || row[at - 1] == delimiter;
}

}  // namespace

Extent Dialect::measure(std::string_view text) const {
  Extent extent;
  std::size_t end = text.find(newline);
  for (std::size_t at = 0; quotes && (at = text.substr(0, end).find('"', at)) != kNone; ++at) {
    if (!starts_cell(text, at, delimiter)) continue;
    at = find_closing(text, at);
    if (at == kNone) return {.in_quotes = true};
    for (; end < at; end = text.find(newline, end + 1)) ++extent.lines;
  }
  if (end != kNone) extent.size = end + 1;
  return extent;
}

bool Dialect::is_blank(std::string_view row) const {
  if (keeps_blanks && (one_column || row.find(delimiter) != kNone)) return false;
  return std::ranges::all_of(
      row, [&](char byte) { return byte == delimiter || byte == ' ' || byte == '\t'; });
}

std::string Cell::unescaped() const {
  const std::string copy(text);
  return escaped ? absl::StrReplaceAll(copy, {{"\"\"", "\""}}) : copy;
}

Cell Cells::next() {
  const std::string_view row = rest_;
  const std::size_t start = after_spaces(0);
  if (!dialect_.quotes || start == row.size() || row[start] != '"') {
    const std::string_view text = row.substr(0, row.find(dialect_.delimiter));
    pass(text.size());
    return {dialect_.padded ? trimmed(text) : text};
  }
  const std::size_t closing = find_closing(row, start);
  if (closing == kNone || !pass(after_spaces(closing + 1))) {
    fail(Code::kInvalidArgument, "text follows the closing quotation mark in ", excerpt(row),
         "; double the marks inside a cell or, if the file does not quote its cells, set quotes = "
         "false");
  }
  const std::string_view text = row.substr(start + 1, closing - start - 1);
  if (dialect_.doubts_quotes && text.find(dialect_.newline) != kNone &&
      text.find(dialect_.delimiter) != kNone) {
    fail(Code::kInvalidArgument, "the quoted cell ", excerpt(text),
         " could be several rows; set quotes to false if it is, or else to true");
  }
  return {text, text.find('"') != kNone};
}

std::size_t Cells::after_spaces(std::size_t at) const {
  while (at < rest_.size() && rest_[at] == ' ' && dialect_.delimiter != ' ') ++at;
  return at;
}

}  // namespace headrace::internal
