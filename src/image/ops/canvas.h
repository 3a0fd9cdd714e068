// The edits that augmentation makes to a whole uint8 image, with torchvision's results.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "headrace/image.h"
#include "image/render/scratch.h"
#include "image/render/spatial.h"

namespace headrace::image {

// An image that is being edited.
class Canvas {
 public:
  // The pixels are not filled in.
  Canvas(Size size, int channels);

  const Picture& picture() const { return picture_; }

  // The warps since the last call, in order, for the image's companions.
  std::vector<Affine> take_warps() { return std::exchange(warps_, {}); }

  // These take 1 to 4 channels. `fill` has no value, one, or one for each channel.
  void warp(const Affine& motion, ResizeMethod method, const std::vector<double>& fill);
  void gaussian_blur(Size kernel, double sigma);

  // The rest take grey or RGB. A factor of 1 changes nothing.
  void scale_brightness(double factor);
  void scale_contrast(double factor);
  void scale_saturation(double factor);
  void scale_sharpness(double factor);
  void posterize(int bits);
  void solarize(double threshold);
  void autocontrast();
  void equalize();
  void make_grey(int channels, const GrayscaleOptions& options);

 private:
  // Memory for another image of this size.
  std::uint8_t* spare();

  // Makes what has been written there the image.
  void turn_to_spare();

  // Replaces each level by `table_of(the channel's histogram)[level]`.
  void remap_levels(const auto& table_of);

  std::size_t room_;
  Scratch pixels_;
  Scratch spare_;
  Picture picture_;
  std::vector<Affine> warps_;
};

}  // namespace headrace::image
