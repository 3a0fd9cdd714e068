// Whole-image filters, in which a pixel comes from several others. As in kernels.h, the results are
// the same on every instruction set. `in` and `out` are different images of one size.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "image/render/affine.h"
#include "image/render/view.h"

namespace headrace::image {

// An image of 1 to 4 uint8 channels, with kRowSlack after its last row.
struct Picture {
  std::size_t pitch() const { return size.width * channels; }
  std::span<std::uint8_t> values() const { return {pixels, size.height * pitch()}; }

  std::uint8_t* pixels;
  Size size;
  int channels;
};

// Each pixel of `out` is the one of `in` that `motion` takes to it, or else `fill`, which is one
// pixel of any size.
void warp_nearest(const std::uint8_t* in, Size size, const Affine& motion,
                  std::span<const std::uint8_t> fill, std::uint8_t* out);

// The same, but it interpolates, with black all round `in`. If there is a `fill`, the result then
// fades to that at the edges, as torchvision's does. Requires an image of under 1 GiB.
void warp_bilinear(const Picture& in, const Affine& motion, std::span<const std::uint8_t> fill,
                   std::uint8_t* out);

// Convolves with two symmetric filters, of which these are the middle weight and those after it.
// The image is mirrored about its outermost pixels.
void blur(const Picture& in, std::span<const float> across, std::span<const float> down,
          std::uint8_t* out);

// Gives each pixel 5 parts of itself and 1 of each of its 8 neighbours. Those at the edges stay.
void smooth(const Picture& in, std::uint8_t* out);

}  // namespace headrace::image
