// The named values of a table, as a file has them and as the user wants them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "headrace/io.h"
#include "runtime/node.h"

namespace headrace::internal {

struct Column {
  // Its path, joined with dots.
  std::string name() const;

  // Throws the error for a missing value, unless it has a default.
  const Tensor& value_if_missing() const;

  // Throws the error for a value, which `shown` describes, that its dtype cannot hold.
  [[noreturn]] void refuse(const std::string& shown) const;

  std::vector<std::string> path;  // Through nested dicts. Empty for a lone tensor.
  Shape shape{};
  std::optional<DType> dtype{};  // Chosen columns all have one.
  std::string problem{};         // Why it cannot be read, unless it is given a dtype.
  std::string doubt{};           // What to warn of, unless it is given a dtype.
  bool inferred = true;          // Whether the dtype is a guess.
  std::optional<Tensor> fallback{};
  std::size_t source = 0;        // Its index among those that it was chosen from.
  std::size_t wanted_depth = 0;  // How much of its path the user gave, in asking for it.
  std::optional<TensorSpec> format1_spec{};  // What release 0.1 made of it, if that was otherwise.
};

// In io::Defaults, it stands for the columns that have none of their own.
inline constexpr char kEveryColumn[] = "*";

// The names in `defaults`, but for that one.
std::vector<std::string> columns_named_in(const io::Defaults& defaults);

// The columns that are `wanted`, or all, in the order of an element's tensors. A name stands for
// all within it, and may differ in case if that is not ambiguous.
std::vector<Column> choose_columns(std::vector<Column> found,
                                   const std::vector<std::string>& wanted, const io::DTypes& dtypes,
                                   const io::Defaults& defaults, DType floats = DType::kFloat64);

// For chosen columns.
Spec spec_of(std::span<const Column> columns);
std::string identity_of(std::span<const Column> columns);
Format1Form format1_form_of(std::vector<Column> columns);

// Infers a dtype from a sample of values.
class Tally {
 public:
  void add_bool() { ++bools_; }
  void add_text() { ++texts_; }
  void add_number(double value, bool is_integer);

  std::int64_t numbers() const { return numbers_; }
  std::int64_t texts() const { return texts_; }
  std::int64_t total() const { return bools_ + texts_ + numbers_; }

  // A few stray values do not turn a column of numbers into text: their rows are errors.
  bool prevails(std::int64_t count) const { return 10 * count > 9 * total(); }

  // Sets the dtype, unless there were no values.
  void describe(Column& column) const;

 private:
  std::int64_t bools_ = 0;
  std::int64_t texts_ = 0;
  std::int64_t numbers_ = 0;
  bool fractions_ = false;
  // Whether any is too large for float32 to tell it from the next whole number.
  bool large_ = false;
};

}  // namespace headrace::internal
