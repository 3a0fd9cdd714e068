#pragma once

#include <cstdint>

namespace headrace::testing {

// Calls of operator new so far, on all threads. Linking this replaces the program's operator new.
std::int64_t allocations();

}  // namespace headrace::testing
