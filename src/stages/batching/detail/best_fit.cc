#include "stages/batching/detail/best_fit.h"

#include <algorithm>
#include <bit>

namespace headrace::internal {

// This is the subset-sum problem, with a bit for each sum that can be made. It stops at the first
// exact fit, which a few dozen sizes nearly always have.
std::vector<std::size_t> best_fit(std::span<const std::int64_t> sizes, std::int64_t room) {
  std::vector<std::uint64_t> sums(room / 64 + 1);
  std::vector<std::size_t> last_of(room + 1);  // For each sum, the index that first made it.
  sums[0] = 1;
  std::int64_t best = 0;
  for (std::size_t index = 0; index < sizes.size() && best < room; ++index) {
    const std::int64_t words = sizes[index] / 64;
    const std::int64_t bits = sizes[index] % 64;
    // From the top down, so that no size is added to a sum that has it already.
    for (std::int64_t word = std::ssize(sums) - 1; word >= words; --word) {
      std::uint64_t shifted = sums[word - words] << bits;
      if (bits > 0 && word > words) shifted |= sums[word - words - 1] >> (64 - bits);
      for (std::uint64_t fresh = shifted & ~sums[word]; fresh != 0; fresh &= fresh - 1) {
        const std::int64_t sum = 64 * word + std::countr_zero(fresh);
        if (sum > room) break;
        last_of[sum] = index;
        best = std::max(best, sum);
      }
      sums[word] |= shifted;
    }
  }
  std::vector<std::size_t> chosen;
  for (; best > 0; best -= sizes[chosen.back()]) chosen.push_back(last_of[best]);
  std::ranges::reverse(chosen);
  return chosen;
}

}  // namespace headrace::internal
