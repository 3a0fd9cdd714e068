// Colour arithmetic. As in kernels.h, the results are the same on every instruction set.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace headrace::image {

// The luma of ITU-R BT.601.
template <typename Sample>
Sample grey_of(const Sample* rgb) {
  return (19595U * rgb[0] + 38470U * rgb[1] + 7471U * rgb[2] + 32768) >> 16;
}

// These work in place, and round and clamp their results.

// Multiplies each value's distance from `level` by `factor`.
void stretch(std::span<std::uint8_t> values, float level, float factor);

// The same for each RGB pixel's distance from its own grey.
void saturate(std::span<std::uint8_t> rgb, float factor);

// Turns each RGB pixel's hue by a share of the circle, from -0.5 to 0.5.
void turn_hue(std::span<std::uint8_t> rgb, float turn);

// As stretch(), but these round down, as torchvision does. In the second, each value has a level of
// its own.
void stretch_from_level(std::span<std::uint8_t> values, float level, float factor);
void stretch_from_image(std::span<std::uint8_t> values, const std::uint8_t* levels, float factor);

// Writes each RGB pixel's grey, rounded down, once or three times.
void write_greys(std::span<const std::uint8_t> rgb, int copies, std::uint8_t* out);

// The sum of the greys of RGB pixels.
std::uint64_t sum_grey(std::span<const std::uint8_t> rgb);

// out[i] = first[i] * share + second[i] * (1 - share), rounded.
void blend(std::span<const std::uint8_t> first, const std::uint8_t* second, float share,
           std::uint8_t* out);

}  // namespace headrace::image
