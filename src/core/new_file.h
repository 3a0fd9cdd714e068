#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace headrace::internal {

// A file that appears at its path whole, or not at all. Until then it is `path`.partial1 or 2,
// under a lock. The lock dies with its process, so the next writer reuses what a killed one has
// left. Errors leave out the path.
class NewFile {
 public:
  // Makes the folders on the way. Null if two others are already writing this path.
  static std::unique_ptr<NewFile> begin(const std::string& path);

  // Whether `path` is what a writer is making, or what a killed one has left. No pattern matches
  // those.
  static bool is_partial(const std::string& path);

  NewFile(const NewFile&) = delete;
  NewFile& operator=(const NewFile&) = delete;
  ~NewFile();

  void append(std::string_view bytes);

  // Waits for the disk, and moves the file to its path.
  void commit();

 private:
  NewFile(std::string path, std::string partial);

  // Returns false if another writer has the partial file.
  bool claim();

  std::string path_;
  std::string partial_;
  int descriptor_;
  bool owns_partial_ = false;
};

}  // namespace headrace::internal
