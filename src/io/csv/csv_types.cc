#include "io/csv/csv_types.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "io/columns/values.h"

namespace headrace::internal {
namespace {

bool consists_of(std::string_view text, std::string_view characters) {
  return text.find_first_not_of(characters) == std::string_view::npos;
}

bool is_spreadsheet_error(std::string_view cell) {
  constexpr std::string_view kErrors[] = {"#DIV/0!", "#VALUE!", "#REF!",  "#NAME?", "#NUM!",
                                          "#NULL!",  "#SPILL!", "#CALC!", "#ERROR!"};
  return std::ranges::count(kErrors, cell) > 0 || cell.starts_with("Err:5") ||
         (cell.size() > 2 && consists_of(cell, "#"));
}

// As in "$1,234.50", "12 %", "1 234,5" with a no-break space, or an accountant's "(5.00)".
bool is_dressed_number(std::string_view cell) {
  const bool bracketed = cell.starts_with('(') && cell.ends_with(')');
  std::string bare(bracketed ? cell.substr(1, cell.size() - 2) : cell);
  const int signs = absl::StrReplaceAll({{"$", ""},
                                         {"€", ""},
                                         {"£", ""},
                                         {"¥", ""},
                                         {"₹", ""},
                                         {"₩", ""},
                                         {"₽", ""},
                                         {"%", ""},
                                         {"−", "-"},
                                         {"\u00A0", ""},
                                         {"\u202F", ""}},
                                        &bare);
  if (signs == 0 && !bracketed) return false;
  absl::StrReplaceAll({{",", ""}, {"'", ""}, {" ", ""}}, &bare);
  double number = 0;
  return parse_number(bare, DType::kFloat64, '.', &number);
}

}  // namespace

MissingMarks::MissingMarks(const io::CsvOptions& options)
    : marks_(options.missing.value_or(
          std::vector<std::string>{"NA", "N/A", "#N/A", "null", "none", "?", "-"})),
      decimal_(options.decimal) {
  for (const std::string& mark : marks_) {
    const auto reads_as = [&](DType dtype, void* value) {
      return parse_number(mark, dtype, '.', value) || parse_number(mark, dtype, decimal_, value);
    };
    if (double number = 0; reads_as(DType::kFloat64, &number)) numbers_.push_back(number);
    if (float number = 0; reads_as(DType::kFloat32, &number)) floats_.push_back(number);
    bool flag = false;
    may_be_values_ |= !numbers_.empty() || reads_as(DType::kBool, &flag);
  }
}

bool MissingMarks::contains(std::string_view cell) const {
  cell = trimmed(cell);
  const auto matches = [&](std::string_view mark) { return equal_but_for_case(cell, mark); };
  if (cell.empty() || std::ranges::any_of(marks_, matches)) return true;
  // Long integers that differ may be one float, and do not count as equal.
  double value = 0;
  return !numbers_.empty() && parse_number(cell, DType::kFloat64, decimal_, &value) &&
         may_be(value) && (std::abs(value) < 0x1p53 || !consists_of(cell, "+-0123456789"));
}

bool has_leading_zero(std::string_view cell) {
  cell = trimmed(cell);
  return cell.size() > 1 && cell[0] == '0' && absl::ascii_isdigit(cell[1]);
}

void CellTally::add(std::string_view cell, char decimal) {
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
    if ((is_spreadsheet_error(cell) || is_dressed_number(cell)) && dressed_++ == 0)
      dressed_example_ = cell;
    if (decimal == ',' || cell.find(',') == std::string_view::npos ||
        !consists_of(cell, "+-0123456789.,eE"))
      return;
    if (commas_++ == 0) comma_example_ = cell;
  }
}

void CellTally::describe(Column& column) const {
  tally_.describe(column);
  const bool is_text = column.dtype == DType::kText;
  if (is_text && !text_example_.empty() && 2 * tally_.numbers() >= tally_.total()) {
    column.doubt = absl::StrCat("has numbers, but also ", excerpt(text_example_),
                                ", so it is read as strings; say which is meant with dtypes");
  }
  if (codes_ && column.dtype == DType::kInt64) column.dtype = DType::kText;
  if (is_text && dressed_ > 0 && tally_.prevails(dressed_ + commas_ + tally_.numbers())) {
    column.problem = absl::StrCat(
        "looks like numbers, but has ", excerpt(dressed_example_),
        "; save it with plain numbers, or make it str in dtypes and convert it in a map");
  }
  if (commas_ == 0 || !tally_.prevails(commas_ + tally_.numbers())) return;
  column.problem = absl::StrCat("has ", excerpt(comma_example_),
                                ", whose comma could mark decimals or thousands; for decimals set "
                                "decimal to \",\", and otherwise read it as a string with dtypes");
}

}  // namespace headrace::internal
