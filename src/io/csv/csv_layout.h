// Finding the table in a CSV file: its delimiter, its header, and where its rows start.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "io/csv/csv_cells.h"
#include "io/csv/csv_header.h"

namespace headrace::internal {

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

// The path and the header of each of `files` that has one. An empty name becomes its column's
// number. Damaged files are left out.
std::vector<std::pair<std::string, CsvHeader>> csv_headers(const Files& files,
                                                           const io::CsvOptions& options);

}  // namespace headrace::internal
