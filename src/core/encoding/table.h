// Writing a table as plain text.
#pragma once

#include <string>
#include <vector>

namespace headrace::internal {

using TableRow = std::vector<std::string>;

// Lines of aligned columns. Those that `numeric` marks with an 'n' are set to the right.
std::string format_table(const std::vector<TableRow>& rows, const std::string& numeric);

}  // namespace headrace::internal
