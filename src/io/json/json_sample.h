// Choosing the columns of JSON Lines files from a sample of their lines.
#pragma once

#include <string>
#include <vector>

#include "headrace/io.h"
#include "io/columns/columns.h"
#include "io/json/json_schema.h"

namespace headrace::internal {

struct JsonColumns {
  std::vector<Column> chosen;
  // Keys such as "t" and "T" that a line had both of, so neither stands for the other.
  KeySet twins;
};

// Goes by the start of the first file that has lines. For a wanted column that has no value there,
// it looks further.
JsonColumns sample_json_columns(const std::vector<std::string>& paths,
                                const io::JsonlOptions& options);

}  // namespace headrace::internal
