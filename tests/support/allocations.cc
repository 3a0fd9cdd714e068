#include "tests/support/allocations.h"

#include <malloc.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <new>

namespace {
std::atomic<std::int64_t> count = 0;
std::atomic<std::int64_t> failing = -1;
}  // namespace

void* operator new(std::size_t size) {
  if (count.fetch_add(1, std::memory_order_relaxed) == failing.load(std::memory_order_relaxed))
    throw std::bad_alloc();
  if (void* memory = std::malloc(std::max<std::size_t>(size, 1))) return memory;
  throw std::bad_alloc();
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }

namespace headrace::testing {

std::int64_t allocations() { return count.load(); }

void fail_allocation_after(std::int64_t successes) {
  failing = successes < 0 ? -1 : count + successes;
}

std::int64_t heap_bytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<std::int64_t>(heap.uordblks + heap.hblkhd);
}

}  // namespace headrace::testing
