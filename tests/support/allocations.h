// Linking this replaces the program's operator new.
#pragma once

#include <cstdint>

namespace headrace::testing {

// Its calls so far, on all threads.
std::int64_t allocations();

// Makes the call after the next `successes` throw, on whichever thread. -1 lets them all succeed.
void fail_allocation_after(std::int64_t successes);

// What malloc has handed out and not had back, for operator new or otherwise.
std::int64_t heap_bytes();

}  // namespace headrace::testing
