#include "io/csv_types.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "io/values.h"

namespace headrace::internal {
namespace {

bool consists_of(std::string_view text, std::string_view characters) {
  return text.find_first_not_of(characters) == std::string_view::npos;
}

}  // namespace

bool is_missing(std::string_view cell) {
  constexpr std::string_view kMarks[] = {"", "NA", "N/A", "#N/A", "null", "none", "?", "-"};
  return std::ranges::any_of(
      kMarks, [&](std::string_view mark) { return equal_but_for_case(trimmed(cell), mark); });
}

bool has_leading_zero(std::string_view cell) {
  cell = trimmed(cell);
  return cell.size() > 1 && cell[0] == '0' && absl::ascii_isdigit(cell[1]);
}

void CellTally::add(std::string_view cell, char decimal) {
  if (is_missing(cell)) return;
  cell = trimmed(cell);
  std::int64_t integer = 0;
  double number = 0;
  if (parse_number(cell, DType::kFloat64, decimal, &number)) {
    const bool whole = consists_of(cell, "+-0123456789");
    codes_ |=
        whole && (has_leading_zero(cell) || !parse_number(cell, DType::kInt64, decimal, &integer));
    tally_.add_number(number, whole);
  } else if (bool flag = false; parse_number(cell, DType::kBool, decimal, &flag)) {
    tally_.add_bool();
  } else {
    tally_.add_text();
    if (text_example_.empty()) text_example_ = cell;
    if (decimal == ',' || cell.find(',') == std::string_view::npos ||
        !consists_of(cell, "+-0123456789.,eE"))
      return;
    if (commas_++ == 0) comma_example_ = cell;
  }
}

void CellTally::describe(Column& column) const {
  column.dtype = tally_.dtype();
  if (column.dtype == DType::kBytes && !text_example_.empty() &&
      2 * tally_.numbers() >= tally_.total()) {
    column.doubt = absl::StrCat("has numbers, but also ", excerpt(text_example_),
                                ", so it is read as strings; say which is meant with dtypes");
  }
  if (codes_ && column.dtype == DType::kInt64) column.dtype = DType::kBytes;
  if (commas_ == 0 || !tally_.prevails(commas_ + tally_.numbers())) return;
  column.problem = absl::StrCat("has ", excerpt(comma_example_),
                                ", whose comma could mark decimals or thousands; for decimals set "
                                "decimal to \",\", and otherwise read it as a string with dtypes");
}

}  // namespace headrace::internal
