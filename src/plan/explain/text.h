// An iterator's statistics as a table with a verdict.
#pragma once

#include <string>

#include "headrace/stats.h"

namespace headrace::internal {

// What Iterator::explain() returns.
std::string explanation(const Stats& stats);

}  // namespace headrace::internal
