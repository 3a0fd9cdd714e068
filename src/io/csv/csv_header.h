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

// Whether the two lists have the same names, in any order and letter case.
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

  // Looks for `names` too. A single name is ignored, since a value may well equal it.
  void add(const std::vector<std::string>& names);

  // Compares `row` with each added list in turn, and gives the first match. Most rows are told
  // apart by their first letter or digit.
  Match match(std::string_view row) const;

 private:
  static constexpr std::size_t kInitials = 1021;  // A prime, so that few letters share a bit.

  static std::size_t initial_of(std::string_view text);

  struct Sought {
    std::vector<std::string> names;
    std::uint64_t weight;  // Of the letters in all the names.
    bool numbered;         // As in "0,1,2". Such numbers in another order are data.
  };

  Dialect dialect_;
  std::vector<Sought> sought_;
  std::bitset<kInitials> initials_;  // Set for the first letter or digit of each name.
};

}  // namespace headrace::internal
