// The folder in which processes share what can always be made again: the JPEG seek index,
// indexes of records, and blocks of remote files.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#pragma GCC visibility push(default)
namespace headrace {

struct CacheDir {
  std::filesystem::path path;
  std::int64_t max_bytes = std::int64_t{32} << 30;  // Nothing is added once it holds this much.
};

// Uses that folder from now on, in place of $HEADRACE_CACHE_DIR, and makes it if need be. With an
// empty path there is none, and nothing is written. Throws if it cannot be used. Thread-safe.
void set_cache_dir(const CacheDir& dir);

// The folder in use, with its absolute path.
std::optional<CacheDir> cache_dir();

}  // namespace headrace
#pragma GCC visibility pop
