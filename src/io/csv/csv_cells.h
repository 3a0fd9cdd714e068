// Dividing CSV text into rows, and a row into cells. A quotation mark only quotes at the start of a
// cell, and inside one it is written twice.
#pragma once

#include <string>
#include <string_view>

#include "io/records/lines.h"

namespace headrace::internal {

// How one file's rows are written.
struct Dialect {
  Extent measure(std::string_view text) const;
  bool is_blank(std::string_view row) const;

  char delimiter = ',';
  char newline = '\n';
  bool quotes = true;
  bool doubts_quotes = false;  // Whether a quoted cell that looks like several rows is refused.
  bool padded = false;         // Whether spaces around a cell are only there for the eye.
  bool keeps_blanks = false;   // Whether a row of only delimiters counts.
  bool one_column = false;     // If so, such a row is an empty line.
};

struct Cell {
  std::string unescaped() const;

  std::string_view text;  // Without the quotation marks around it.
  bool escaped = false;   // Whether it has doubled ones.
};

class Cells {
 public:
  // `row` has no line ending.
  Cells(std::string_view row, const Dialect& dialect) : rest_(row), dialect_(dialect) {}

  bool done() const { return done_; }

  // The rest of the row, from the next cell on.
  std::string_view rest() const { return rest_; }

  // Requires !done(). Throws if something follows a closing quotation mark.
  Cell next();

  // If the next cell is `size` bytes long, passes over it. Returns whether it was.
  bool pass(std::size_t size) {
    if (size < rest_.size() && rest_[size] != dialect_.delimiter) return false;
    done_ = size == rest_.size();
    rest_.remove_prefix(done_ ? size : size + 1);
    return true;
  }

 private:
  std::size_t after_spaces(std::size_t at) const;

  std::string_view rest_;
  const Dialect& dialect_;
  bool done_ = false;
};

}  // namespace headrace::internal
