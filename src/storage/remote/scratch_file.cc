#include "storage/remote/scratch_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "core/errors.h"

namespace headrace::internal {
namespace {

int open_scratch() {
  std::string path = std::filesystem::temp_directory_path() / "headrace-XXXXXX";
  const int descriptor = mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0) fail_system(errno, "cannot make a temporary file in $TMPDIR");
  unlink(path.c_str());
  return descriptor;
}

}  // namespace

ScratchFile::ScratchFile() : descriptor_(open_scratch()) {}

ScratchFile::~ScratchFile() { close(descriptor_); }

void ScratchFile::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = pwrite(descriptor_, bytes.data(), bytes.size(), size_);
    if (count < 0) fail_system(errno, "cannot write a temporary file in $TMPDIR");
    bytes.remove_prefix(count);
    size_ += count;
  }
}

std::string ScratchFile::read(std::int64_t offset, std::int64_t count) const {
  std::string bytes(std::clamp<std::int64_t>(size_ - offset, 0, count), 0);
  if (pread(descriptor_, bytes.data(), bytes.size(), offset) != std::ssize(bytes))
    fail_system(errno, "cannot read a temporary file");
  return bytes;
}

std::string ScratchFile::path() const { return absl::StrCat("/proc/self/fd/", descriptor_); }

}  // namespace headrace::internal
