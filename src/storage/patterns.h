// Shell patterns for files.
#pragma once

#include <string>
#include <vector>

#include "headrace/files.h"
#include "storage/found_files.h"

namespace headrace::internal {

// What is added to the name of a file for that of its stored index. No wildcard matches one.
inline constexpr std::string_view kIndexSuffix = ".hridx";

// The paths that each pattern matches, sorted within a pattern. A pattern that is the name of a
// file stands for that file, and `**` for any number of folders. Throws if a pattern, or one choice
// in its braces, matches nothing, or if a folder on the way cannot be listed.
// A web server has no listings, so there only braces count.
FoundFiles find_files(const Files& files);

// The pattern whose wildcards match only `path`.
std::string as_pattern(std::string_view path);

inline std::vector<std::string> expand(const Files& files) { return find_files(files).paths(); }

}  // namespace headrace::internal
