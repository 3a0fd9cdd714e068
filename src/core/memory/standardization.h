// This header is also compiled as C++17, by nvcc.
#pragma once

#include <cstddef>
#include <cstdint>

namespace headrace::internal {

// The arguments of the GPU's kernel for image::normalize: (value - mean) * scale, for each channel.
struct Standardization {
  enum class Result : std::uint8_t { kFloat32, kFloat16, kBFloat16 };
  static constexpr int kValues = 16;

  const void* in;  // [images][pixels][channels]
  void* out;
  bool from_floats;  // Or else from uint8.
  Result to;
  bool planar;          // Whether the result is [images][channels][pixels].
  std::int64_t pixels;  // Of all the images.
  std::int64_t pixels_per_image;
  std::int64_t channels;
  float mean[kValues];  // Further channels go round again.
  float scale[kValues];
};

}  // namespace headrace::internal
