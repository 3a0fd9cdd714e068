// Finding the table in a CSV file: its delimiter, its header, and where its rows start.
#pragma once

#include <string>
#include <vector>

#include "io/csv/csv_cells.h"

namespace headrace::internal {

struct CsvLayout {
  Dialect dialect;
  Place start;
  std::vector<std::string> names;  // None if the file has no rows.
  std::string doubt{};             // About a guess that the file does not bear out.
  std::size_t header_cells = 0;    // With those at its end that have no name.
};

// Does not move `input`. Throws if the file could be read in more than one way.
CsvLayout find_layout(Input& input, const io::CsvOptions& options, SizeLimit limit);

// The names of the columns in the first of `files` that has any. Unlike an element's, they are in
// the file's order.
std::vector<std::string> csv_names(const Files& files, const io::CsvOptions& options);

}  // namespace headrace::internal
