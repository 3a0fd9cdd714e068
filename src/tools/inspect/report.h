// What `headrace inspect` prints.
#pragma once

#include <cstdint>
#include <ostream>
#include <string>

#include "tools/inspect/open.h"

namespace headrace::inspect {

// A file's text must not drive the terminal.
std::string printable(const std::string& text);

// Reads all of `part`, and writes its count, its fields, its first `shown` records and its first
// errors. Returns how many records were bad.
std::int64_t report(const std::string& path, const Part& part, std::int64_t shown,
                    std::ostream& out);

}  // namespace headrace::inspect
