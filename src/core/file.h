#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "headrace/files.h"

namespace headrace::internal {

// An open regular file. Errors leave out the path, which the caller puts in their origin.
class File {
 public:
  explicit File(const std::string& path);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  // The size when it was opened.
  std::int64_t size() const { return size_; }

  // Fills `out` from `offset` on, and throws if the file ends first. Thread-safe.
  void read(std::int64_t offset, std::span<std::byte> out) const;

  // The whole file in memory, which outlives this object. Null if it is empty.
  std::shared_ptr<const char> map() const;

 private:
  int descriptor_;
  std::int64_t size_ = 0;
};

// The paths that each pattern matches, sorted within a pattern. A pattern that is the name of a
// file stands for that file. Throws if a pattern, or one choice in its braces, matches nothing.
std::vector<std::string> expand(const Files& files);

// A hash of the files' sizes, and of their names below the folder that they share, so that it
// survives moving the data.
std::uint64_t fingerprint_files(const std::vector<std::string>& paths);

}  // namespace headrace::internal
