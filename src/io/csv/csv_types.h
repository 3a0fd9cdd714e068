// What the text of a CSV cell stands for.
#pragma once

#include <string>
#include <string_view>

#include "headrace/io.h"
#include "io/columns/columns.h"

namespace headrace::internal {

// Whether a cell in a column of numbers has no value: it is empty, or one of `options.missing`.
bool is_missing(std::string_view cell, const io::CsvOptions& options);

// Whether a cell is digits that a number would not keep, as in "007".
bool has_leading_zero(std::string_view cell);

// Infers a column's dtype from a sample of its cells.
class CellTally {
 public:
  void add(std::string_view cell, const io::CsvOptions& options);
  void describe(Column& column) const;

 private:
  Tally tally_;
  bool codes_ = false;       // Digits that are no int64, or that one would not keep.
  std::int64_t commas_ = 0;  // Cells that would be numbers, but for their commas.
  std::string comma_example_;
  std::int64_t dressed_ = 0;  // Numbers with a unit, and the errors of spreadsheets.
  std::string dressed_example_;
  std::string text_example_;
};

}  // namespace headrace::internal
