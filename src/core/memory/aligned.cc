#include "core/memory/aligned.h"

#include <sys/mman.h>

#include <algorithm>

#include "core/errors.h"

namespace headrace::internal {

HostMemory allocate_host(std::size_t size) {
  // Huge pages make the first touch of a large batch several times cheaper.
  constexpr std::size_t kHugePage = std::size_t{2} << 20;
  const bool huge = size >= 2 * kHugePage;
  void* memory = nullptr;
  if (posix_memalign(&memory, huge ? kHugePage : kAlignment, std::max<std::size_t>(size, 1)) != 0) {
    fail(Code::kResourceExhausted, "cannot allocate ", size, " bytes");
  }
  if (huge) madvise(memory, size / kHugePage * kHugePage, MADV_HUGEPAGE);
  return HostMemory(static_cast<std::byte*>(memory));
}

}  // namespace headrace::internal
