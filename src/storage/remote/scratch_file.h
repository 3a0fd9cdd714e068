// A local file with no name, for what is too large to hold in memory.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace headrace::internal {

// It lies in $TMPDIR, and goes with this object or this process. Any thread may read it.
class ScratchFile {
 public:
  ScratchFile();
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile();

  void append(std::string_view bytes);
  std::int64_t size() const { return size_; }

  // As many of those bytes as there are.
  std::string read(std::int64_t offset, std::int64_t count) const;

  // A path that opens it, in this process.
  std::string path() const;

 private:
  int descriptor_;
  std::int64_t size_ = 0;
};

}  // namespace headrace::internal
