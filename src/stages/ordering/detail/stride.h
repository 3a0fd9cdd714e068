// Keeping evenly spaced elements, as skip and shard do.
#pragma once

#include <cstdint>
#include <memory>

#include "core/arithmetic.h"
#include "runtime/node.h"

namespace headrace::internal {

// Counts its input in blocks of `block` elements, and keeps the blocks first, first + step, and so
// on.
struct Stride {
  std::int64_t first;
  std::int64_t step;
  std::int64_t block = 1;

  std::int64_t input_position(std::int64_t position) const {
    const auto kept_block = [&](std::int64_t n) {
      return saturating_add(first, saturating_multiply(n, step));
    };
    if (block == 1) return kept_block(position);  // Dividing would cost more than gathering a row.
    return saturating_add(saturating_multiply(kept_block(position / block), block),
                          position % block);
  }

  // How many of the first `size` input elements are kept.
  std::int64_t kept_of(std::int64_t size) const {
    const std::int64_t whole = size / block - first;
    if (whole < 0) return 0;
    return divide_up(whole, step) * block + (whole % step == 0 ? size % block : 0);
  }
};

std::shared_ptr<const OrderStage> stride_stage(const Stride& stride);

// Ends the description of `node`, as a stage that keeps the elements of `stride`.
Dataset finish_strided(Node node, const Stride& stride);

}  // namespace headrace::internal
