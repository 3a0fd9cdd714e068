// The inner loops, in the widest SIMD that the processor has. They use integers, or floats without
// fused operations, so the results are the same on every instruction set.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "image/render/taps.h"

namespace headrace::image {

// Resamples two rows of 1 to 4 channels. All four need kRowSlack bytes of slack, and the inputs
// taps.stride pixels more.
void resample_across(const Taps& taps, int channels, std::array<const std::uint8_t*, 2> in,
                     std::array<std::uint8_t*, 2> out);

// The weighted sum of an even number of `rows`, each `size` bytes long. All need kRowSlack.
void resample_down(std::span<const std::uint8_t* const> rows, const std::int16_t* weights,
                   std::size_t size, std::uint8_t* out);

// Splits `width` RGB pixels into three planes, one after another.
void split_rgb(const std::uint8_t* in, std::size_t width, std::uint8_t* out);

// out[i] = (in[i] - mean[i]) * scale[i].
void standardize(const std::uint8_t* in, const float* mean, const float* scale, std::size_t size,
                 float* out);

}  // namespace headrace::image
