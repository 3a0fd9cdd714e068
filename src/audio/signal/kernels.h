// The arithmetic of resampling and of spectrograms. Each lane of a vector has a result of its own,
// and nothing is fused, so every instruction set gives the same bits.
#pragma once

#include <cstdint>
#include <span>

namespace headrace::audio {

// The size of each output below must be a multiple of this.
constexpr std::int64_t kLanes = 64;

// out[i] is the sum over k, in order, of weights[k] * values[offsets[k] + i].
void weighted_sums(std::span<const float> weights, const std::int32_t* offsets, const float* values,
                   std::span<float> out);

// Replaces each finite power with its log10, or with -10 if that is more.
void to_log10(std::span<float> powers);

}  // namespace headrace::audio
