// Host memory that is aligned for SIMD.
#pragma once

#include <cstddef>
#include <cstdlib>
#include <memory>

namespace headrace::internal {

// Enough for any SIMD load, and a whole cache line.
inline constexpr std::size_t kAlignment = 64;

struct FreeHost {
  void operator()(std::byte* memory) const { std::free(memory); }
};
using HostMemory = std::unique_ptr<std::byte[], FreeHost>;

// Aligned, unfilled memory. Throws an Error if there is not enough.
HostMemory allocate_host(std::size_t size);

}  // namespace headrace::internal
