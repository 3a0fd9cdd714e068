// Telling what kind of data file one is.
#pragma once

#include <string>

namespace headrace::internal {

// The name of the reader for it, by its contents or else its name. Empty if that is not known.
std::string detect_format(const std::string& path);

}  // namespace headrace::internal
