// Choosing the columns of JSON Lines files from a sample of their lines.
#pragma once

#include <string>
#include <vector>

#include "headrace/io.h"
#include "io/columns/columns.h"

namespace headrace::internal {

// Goes by the start of the first file that has lines. For a wanted column that has no value there,
// it looks further.
std::vector<Column> sample_json_columns(const std::vector<std::string>& paths,
                                        const io::JsonlOptions& options);

}  // namespace headrace::internal
