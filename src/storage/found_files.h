// Paths with their versions, packed closely, since there may be many millions.
#pragma once

#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/file_system.h"
#include "headrace/tensor.h"

namespace headrace::internal {

class FoundFiles {
 public:
  // Adds the path that joins `folder` and `name`. Its version may be unknown until measure().
  void add(std::string_view folder, std::string_view name, const FileVersion& version = {});
  void append(FoundFiles other);

  // Also drops any path that is there twice.
  void sort();

  // Asks for the versions that are unknown, many at a time. Any later write will change them.
  // Throws if a remote file is missing.
  void measure();

  std::size_t size() const { return files_.size(); }
  std::vector<std::string> paths() const;
  std::vector<FileVersion> versions() const;
  std::vector<std::int64_t> sizes() const;

  // The paths as a vector of text, with no copy of them.
  Tensor as_text() const;

 private:
  struct Entry {
    std::string_view path;
    FileVersion version;
  };

  std::deque<Entry> files_;
  std::vector<Tensor> pages_;  // Of the paths' bytes.
  std::span<char> room_;       // What is left of a page.
};

}  // namespace headrace::internal
