// Shell patterns for files.
#pragma once

#include <string>
#include <vector>

#include "headrace/files.h"

namespace headrace::internal {

// The paths that each pattern matches, sorted within a pattern. A pattern that is the name of a
// file stands for that file, and `**` for any number of folders. Throws if a pattern, or one choice
// in its braces, matches nothing, or if a folder on the way cannot be listed.
std::vector<std::string> expand(const Files& files);

}  // namespace headrace::internal
