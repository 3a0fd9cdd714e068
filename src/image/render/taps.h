// The weights that resizing uses.
#pragma once

#include <cstdint>
#include <vector>

#include "headrace/image.h"

namespace headrace::image {

inline constexpr int kWeightBits = 14;

// For each pixel of a resized line, the input pixels that it is a weighted mean of: a triangle or
// cubic filter, widened when shrinking so that every input pixel counts.
struct Taps {
  // For pixels [first, first + count) of a line of `from` pixels resized to `to`, in reverse
  // order if `mirrored`. A pixel's weights do not depend on which others are asked for.
  Taps(ResizeMethod method, std::int64_t from, std::int64_t to, std::int64_t first,
       std::int64_t count, bool mirrored, bool wants_shares = false);

  // The input pixels that are used.
  std::int64_t begin = 0;
  std::int64_t end = 0;

  // Weights for each output pixel, padded with zeros: 2, or a multiple of 4.
  int stride = 0;

  // These describe whole groups of 4 output pixels, of which the surplus ones have no weight.
  std::vector<std::int32_t> starts;  // Counted from `begin`.
  std::vector<std::int32_t> lengths;
  std::vector<std::int16_t> weights;  // Each pixel's sum to 2^kWeightBits.
  std::vector<float> shares;          // The same with a sum of 1, if they are wanted.
};

}  // namespace headrace::image
