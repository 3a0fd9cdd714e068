// Finding the table in a CSV file: its delimiter, its header, and where its rows start.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "io/csv/csv_cells.h"

namespace headrace::internal {

// The top of a file.
struct CsvHeader {
  std::string title;  // The first of the lines that were taken for a title, if any were.
  std::string text;   // The row of names.
  std::vector<std::string> names;  // The file's own.
};

struct CsvLayout {
  Dialect dialect;
  Place start;
  std::vector<std::string> names;  // None if the file has no rows.
  std::string doubt{};             // About a guess that the file does not bear out.
  std::size_t header_cells = 0;    // With those at its end that have no name.
  CsvHeader header{};
  bool has_rows = false;  // Apart from the header.
};

// Does not move `input`. Throws if the file could be read in more than one way.
CsvLayout find_layout(Input& input, const io::CsvOptions& options, SizeLimit limit);

// For columns that go by position: throws if a file's header shows that they are not the first's.
void check_against_first(const CsvHeader& header, const CsvHeader& first,
                         const io::CsvOptions& options);

// The path and the header of each of `files` that has one. An empty name becomes its column's
// number. Damaged files are left out.
std::vector<std::pair<std::string, CsvHeader>> csv_headers(const Files& files,
                                                           const io::CsvOptions& options);

}  // namespace headrace::internal
