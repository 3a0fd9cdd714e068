// Large entries on disk that the processes of a host share, with no daemon.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace headrace::internal {

// Each entry is a file that is named by a hash of its key, has a checksum, and appears whole. A
// damaged entry counts as absent, and a failure to write is passed over. Locks go with the process
// that holds them. Thread-safe, and safe in a forked child.
//
// A full cache takes nothing new, until entries have gone unused for a day. Epochs go through the
// data in a circle, so dropping the oldest entry would always drop the next one to be wanted.
class DiskCache {
 public:
  DiskCache(std::string folder, std::int64_t max_bytes);

  std::optional<std::string> get(std::string_view key) const;
  void put(std::string_view key, std::string_view value) const;

  // The entry, for which one of the processes that want it calls `make`. Nothing, and no call, if
  // it is absent and there is no room for its `size` bytes.
  std::optional<std::string> get_or_make(std::string_view key, std::int64_t size,
                                         const std::function<std::string()>& make) const;

 private:
  class Turn;
  struct Name;

  std::optional<std::string> read(const Name& name) const;
  void write(const Name& name, std::string_view value) const;

  // Adds to the bytes in use, and returns true, unless that would pass the limit.
  bool reserve(std::int64_t bytes) const;

  // Deletes the entries that have gone unused, and returns the bytes of the others.
  std::int64_t sweep() const;

  std::string folder_;
  std::int64_t max_bytes_;
};

}  // namespace headrace::internal
