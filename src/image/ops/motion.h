// What a crop or a warp does to boxes, points and masks.
#pragma once

#include <array>
#include <cstdint>

#include "image/render/affine.h"
#include "image/render/render.h"

namespace headrace::image {

using Box = std::array<double, 4>;  // Left, top, right and bottom.

struct MovedPoint {
  double x;
  double y;
  bool is_inside;
};

// These two have the same members. Each is for an image of the size `image`.

struct ChangeMotion {
  Size size() const { return change.size; }
  bool mirrors() const { return change.flip || change.flip_rows; }

  // Cut to what is left of the image.
  std::array<float, 4> box(const Box& box) const;

  // As in torchvision, a flip takes a point for a pixel's index.
  MovedPoint point(double x, double y) const;

  void mask(const std::byte* in, const PixelFormat& pixel, std::byte* out) const;

  Size image;
  Change change;
};

struct WarpMotion {
  Size size() const { return image; }
  bool mirrors() const { return false; }

  // The box around the moved corners.
  std::array<float, 4> box(const Box& box) const;

  MovedPoint point(double x, double y) const;
  void mask(const std::byte* in, const PixelFormat& pixel, std::byte* out) const;

  Size image;
  Affine warp;
};

}  // namespace headrace::image
