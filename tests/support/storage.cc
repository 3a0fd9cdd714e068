#include "tests/support/storage.h"

#include <sys/types.h>

#include <atomic>
#include <cerrno>

namespace headrace::testing {
namespace {

std::atomic<const std::function<int(Storage::Call)>*> current = nullptr;

bool fails(Storage::Call call) {
  const auto* hook = current.load();
  const int error = hook != nullptr ? (*hook)(call) : 0;
  if (error != 0) errno = error;
  return error != 0;
}

}  // namespace

Storage::Storage(std::function<int(Call)> hook) : hook_(std::move(hook)) { current = &hook_; }
Storage::~Storage() { current = nullptr; }

// NOLINTBEGIN(readability-identifier-naming): the linker chooses these names.
extern "C" {

int __real_open(const char* path, int flags, ...);
ssize_t __real_pread(int descriptor, void* out, size_t size, off_t offset);

int __wrap_open(const char* path, int flags, mode_t mode) {
  return fails(Storage::Call::kOpen) ? -1 : __real_open(path, flags, mode);
}

ssize_t __wrap_pread(int descriptor, void* out, size_t size, off_t offset) {
  return fails(Storage::Call::kRead) ? -1 : __real_pread(descriptor, out, size, offset);
}
}
// NOLINTEND(readability-identifier-naming)

}  // namespace headrace::testing
