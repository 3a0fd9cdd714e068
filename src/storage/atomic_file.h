// A local file that appears at its path whole, or not at all. Until then it is `path`.partial1 or
// 2, under a lock. The lock dies with its process, so the next writer reuses what a killed one has
// left.
#pragma once

#include <memory>
#include <string>

#include "headrace/file_system.h"

namespace headrace::internal {

// Makes the folders on the way. Returns null if two others are already writing this path.
std::unique_ptr<WritableFile> begin_atomic_file(const std::string& path);

// Whether `path` is what a writer is making, or what a killed one has left.
bool is_partial_file(const std::string& path);

}  // namespace headrace::internal
