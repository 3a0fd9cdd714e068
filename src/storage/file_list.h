// The files that a source reads, or whose paths it gives.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/tensor.h"
#include "storage/file.h"
#include "storage/found_files.h"

namespace headrace::internal {

// Immutable. It knows a file by its size and its name below the folder that all share, so that a
// checkpoint survives moving the data.
class FileList {
 public:
  // `paths` is a vector of strings, and `versions` has an entry for each.
  FileList(Tensor paths, const std::vector<FileVersion>& versions, bool gives_paths);

  // For a source whose elements hold the paths.
  explicit FileList(const FoundFiles& files);

  const Tensor& as_tensor() const { return paths_; }
  std::span<const std::string_view> paths() const { return paths_.values<std::string_view>(); }

  // Whether elements hold the paths, rather than what the files hold.
  bool gives_paths() const { return gives_paths_; }

  // The folder that the files share, with its slash, or nothing.
  std::string_view root() const { return paths().front().substr(0, root_size_); }

  // A hash of every file's name and size, in order.
  std::uint64_t fingerprint() const;

  // The same for one file.
  std::uint64_t mark(std::size_t index) const;

 private:
  Tensor paths_;
  std::vector<std::int64_t> sizes_;
  std::size_t root_size_;
  bool gives_paths_;
};

}  // namespace headrace::internal
