#pragma once

#include <cstdint>
#include <memory>

#include "core/arithmetic.h"
#include "runtime/node.h"

namespace headrace::internal {

// Counts its input in runs of `run` elements, and keeps the runs first, first + step, and so on.
struct Stride {
  std::int64_t first;
  std::int64_t step;
  std::int64_t run = 1;

  std::int64_t input_position(std::int64_t position) const {
    const auto kept_run = [&](std::int64_t n) {
      return saturating_add(first, saturating_multiply(n, step));
    };
    if (run == 1) return kept_run(position);  // Dividing would cost more than gathering a row.
    return saturating_add(saturating_multiply(kept_run(position / run), run), position % run);
  }

  // How many of the first `size` input elements are kept.
  std::int64_t kept_of(std::int64_t size) const {
    const std::int64_t whole = size / run - first;
    if (whole < 0) return 0;
    return divide_up(whole, step) * run + (whole % step == 0 ? size % run : 0);
  }
};

std::shared_ptr<const OrderStage> stride_stage(const Stride& stride);

}  // namespace headrace::internal
