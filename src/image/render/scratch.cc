#include "image/render/scratch.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "absl/base/config.h"

namespace headrace::image {
namespace {

// AddressSanitizer sees the ends of a block only if the block is new, and of just the size needed.
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
constexpr std::size_t kLargestKept = 0;
#else
constexpr std::size_t kLargestKept = 2 << 20;
#endif

// A block that is in use, or has yet to be made, has no memory here.
thread_local std::array<Scratch::Block, 6> spare_blocks;

}  // namespace

Scratch::Scratch(std::size_t bytes) {
  if (bytes <= kLargestKept) {
    Block* best = nullptr;
    for (Block& spare : spare_blocks) {
      if (spare.memory != nullptr && spare.size >= bytes &&
          (best == nullptr || spare.size < best->size))
        best = &spare;
    }
    if (best != nullptr) {
      std::swap(block_, *best);
      return;
    }
    bytes = std::bit_ceil(bytes);
  }
  block_ = {internal::allocate_host(bytes), bytes};
}

Scratch& Scratch::operator=(Scratch&& other) noexcept {
  std::swap(block_, other.block_);
  return *this;
}

Scratch::~Scratch() {
  if (block_.memory == nullptr || block_.size > kLargestKept) return;
  Block& smallest = *std::ranges::min_element(spare_blocks, {}, &Block::size);
  if (smallest.size < block_.size) std::swap(smallest, block_);
}

}  // namespace headrace::image
