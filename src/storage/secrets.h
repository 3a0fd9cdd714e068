// Keeps the login and the query of a URL out of a dataset's paths, and so out of its elements,
// checkpoints and caches. Only the request itself has them. Thread-safe.
#pragma once

#include <string>

namespace headrace::internal {

// A name for `url` with neither. If the query has more than a signature, the name ends in "#" and a
// hash of that. So a URL that is signed again keeps its name, and two objects never share one.
std::string conceal(const std::string& url);

// The URL that `name` was last given for, or else `name`.
std::string reveal(const std::string& name);

}  // namespace headrace::internal
