// The arithmetic of resampling and of spectrograms. Each lane of a vector has a result of its own,
// and nothing is fused, so every instruction set gives the same bits.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

namespace headrace::audio {

// The size of each output below must be a multiple of this.
constexpr std::int64_t kLanes = 32;

inline std::int64_t whole_lanes(std::int64_t count) {
  return (count + kLanes - 1) / kLanes * kLanes;
}

// A weighted sum of consecutive rows of a table.
struct Filter {
  std::int64_t first_row;
  std::vector<float> weights;
};

// Loading a row costs more than weighing it, so neighbouring filters are applied together.
constexpr std::int64_t kGroupSize = 4;
using GroupValues = std::array<float, kGroupSize>;

struct FilterGroup {
  std::int64_t first_row;
  std::vector<GroupValues> weights;  // Zero where a filter leaves a row out.
};

// The last group is filled up with filters of zeros.
std::vector<FilterGroup> grouped(std::span<const Filter> filters);

// Copies the first `count` values. A whole group takes one move.
inline void copy_group(const GroupValues& values, std::int64_t count, float* out) {
  if (count == kGroupSize) {
    std::memcpy(out, &values, sizeof values);
  } else {
    std::memcpy(out, &values, count * sizeof(float));
  }
}

// out[i] has each filter's sum over column i. Row r of the table starts at row_starts[r].
void apply_filters(const FilterGroup& group, const float* table, const std::int32_t* row_starts,
                   std::span<GroupValues> out);

// The squared magnitudes of a real signal's transform, from `half`: the transform of the signal's
// pairs of samples as `size` complex numbers, followed by its first number again. `half` must be
// readable for kLanes numbers more on each side. Bin k has the angle pi * k / size.
void real_powers(const float* half, std::int64_t size, const float* cosines, const float* sines,
                 std::span<float> out);

// Replaces each finite power with its log10, or with -10 if that is more.
void to_log10(std::span<GroupValues> powers);

}  // namespace headrace::audio
