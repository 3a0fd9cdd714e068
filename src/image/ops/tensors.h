// Tensors as images.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

#include "core/numbers.h"
#include "image/render/view.h"

namespace headrace::image {

inline void check_image(const TensorSpec& spec) {
  using internal::fail;
  if (is_string(spec.dtype)) fail(Code::kInvalidArgument, "got a byte string; decode it first");
  if ((spec.shape.rank() != 2 && spec.shape.rank() != 3) || std::ranges::count(spec.shape, 0) > 0) {
    fail(Code::kInvalidArgument, "expected one image, [height,width,channels], but got ",
         spec.to_string());
  }
}

// An image itself, or a frame of a clip.
inline TensorSpec frame_of(const TensorSpec& spec) {
  return {spec.shape.rank() == 4 ? spec.shape.row() : spec.shape, spec.dtype};
}

// The bytes of a pixel with no level, which is zeros, one, or one for each channel. Throws, naming
// the `argument`, if they do not fit.
std::vector<std::uint8_t> pixel_of(const std::vector<double>& levels, DType dtype,
                                   std::int64_t channels, const char* argument);

// For an operation's name.
std::string describe_fills(const std::vector<double>& fill, double mask_fill);

// Throws if `image` is plainly not in `layout`.
inline void check_layout(const Shape& image, Layout layout, const char* advice) {
  constexpr std::int64_t kLeastSide = 8;
  if (image.rank() != 3) return;
  const bool planar = layout == Layout::kCHW;
  const std::int64_t channels = image[planar ? 0 : 2];
  const std::int64_t side = image[planar ? 2 : 0];
  if (channels >= kLeastSide && image[1] >= kLeastSide && (side == 1 || side == 3)) {
    internal::fail(Code::kInvalidArgument, "the image is ", image.to_string(),
                   ", which looks like ", planar ? "HWC" : "CHW", "; ", advice);
  }
}

inline constexpr char kGiveTheLayout[] = "give that as the layout";

inline std::size_t pixel_bytes(const TensorSpec& image) {
  return channels_of(image.shape) * size_of(image.dtype);
}

// OpContext::build for a dtype that is not known until it runs. It calls `fill(std::byte*)`.
Tensor build_bytes(OpContext& context, const TensorSpec& spec, const auto& fill) {
  return internal::visit_number(spec.dtype, [&]<typename T>(T /*type*/) {
    return context.build<T>(
        spec.shape, [&](std::span<T> values) { fill(std::as_writable_bytes(values).data()); });
  });
}

// An image as `count` planes of pixels, in each of which a pixel is `depth` values.
struct Planes {
  Planes(const Shape& image, Layout layout) : size(image[0], image[1]), depth(channels_of(image)) {
    if (layout == Layout::kHWC || image.rank() == 2) return;
    count = image[0];
    size = {image[1], image[2]};
    depth = 1;
  }

  // Calls `visit(first, length)` for each run of the values that lie in `part`.
  void for_each_run(const Rect& part, const auto& visit) const {
    for (std::int64_t plane = 0; plane < count; ++plane) {
      for (std::int64_t y = part.top; y < part.bottom(); ++y)
        visit(((plane * size.height + y) * size.width + part.left) * depth, part.width * depth);
    }
  }

  std::int64_t count = 1;
  Size size;
  std::int64_t depth;
};

}  // namespace headrace::image
