// What the text of a CSV cell stands for.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/io.h"
#include "io/columns/columns.h"

namespace headrace::internal {

// The cells that stand for no value in a column of numbers: empty ones, and `options.missing`.
class MissingMarks {
 public:
  explicit MissingMarks(const io::CsvOptions& options);

  bool contains(std::string_view cell) const;

  // Whether a cell that reads as a number or a bool may be a mark all the same, as -999 may.
  bool may_be_values() const { return may_be_values_; }

  // Whether a cell that reads as `value` may be a mark. It is far quicker than contains().
  bool may_be(double value) const { return std::ranges::count(numbers_, value) > 0; }
  bool may_be(float value) const { return std::ranges::count(floats_, value) > 0; }

 private:
  std::vector<std::string> marks_;
  std::vector<double> numbers_;  // So that "-999" also marks "-999.0".
  std::vector<float> floats_;    // The same marks, as a float32 column reads them.
  char decimal_;
  bool may_be_values_ = false;
};

// Whether a cell is digits that a number would not keep, as in "007".
bool has_leading_zero(std::string_view cell);

// Infers a column's dtype from a sample of its cells.
class CellTally {
 public:
  void add(std::string_view cell, char decimal);  // The cell is not a missing one.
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
