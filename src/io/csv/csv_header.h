// A CSV file's row of names, and comparing it with other names and other rows.
#pragma once

#include <bitset>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "io/csv/csv_cells.h"

namespace headrace::internal {

struct CsvHeader {
  std::string title;  // The first of the lines that were taken for a title, if any were.
  std::string text;   // The row of names.
  std::vector<std::string> names;  // The file's own.
};

// The cells of `row`, without the empty ones at its end. Throws if the row is malformed.
std::vector<std::string> names_in(std::string_view row, const Dialect& dialect);

// In any order and letter case.
bool has_same_names(std::vector<std::string> some, std::vector<std::string> others);

std::size_t count_numbers(const std::vector<std::string>& names, const io::CsvOptions& options);

// Given names go by position, so one that the header has elsewhere would get another's values.
// Throws if there is such a name.
void check_positions(const std::vector<std::string>& own, const std::vector<std::string>& given);

// For columns that go by position: throws if a file's header shows that they are not the first's.
void check_against_first(const CsvHeader& header, const CsvHeader& first,
                         const io::CsvOptions& options);

// Recognises a header among the rows of a file, where joining files or missing a title leaves one.
class HeaderFinder {
 public:
  enum class Match : std::uint8_t { kNone, kSameOrder, kOtherOrder };

  explicit HeaderFinder(const Dialect& dialect) : dialect_(dialect) {}

  // Looks for `names` too, unless a row of data could well equal them: a single name, or numbers.
  void add(const std::vector<std::string>& names, const io::CsvOptions& options);

  // Compares `row` with the earliest names that it has all of. Most rows cost one lookup.
  Match match(std::string_view row) const;

 private:
  struct Sought {
    std::vector<std::string> names;
    std::uint64_t weight;  // Of all the names.
  };

  // Whether `byte` stays the same however a header is quoted and spaced.
  bool is_letter(char byte) const;

  // The low byte of the first letter, in lower case.
  std::uint8_t initial_of(std::string_view text) const;

  // A sum over the letters of `text` that is the same for any order and letter case. It stops once
  // it passes `limit`, so that a long row costs no more than a short one.
  std::uint64_t weigh(std::string_view text, std::uint64_t limit) const;

  Dialect dialect_;
  std::vector<Sought> sought_;
  std::bitset<256> initials_;  // What initial_of() gives for the names.
};

}  // namespace headrace::internal
