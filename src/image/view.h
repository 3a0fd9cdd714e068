#pragma once

#include <cstdint>
#include <optional>

#include "headrace/image.h"

namespace headrace::image {

inline constexpr std::int64_t kMaxSide = 65535;

// `shape` is [height, width, channels] or [height, width].
inline std::int64_t channels_of(const Shape& shape) { return shape.rank() == 2 ? 1 : shape[2]; }

struct Rect {
  std::int64_t top = 0;
  std::int64_t left = 0;
  std::int64_t height = 0;
  std::int64_t width = 0;
};

// What some crops, at most one resize, and flips make of an image, worked out before any pixel is
// touched: take `source`, resize it to `scaled`, take `window` of that, and perhaps mirror it.
struct View {
  explicit View(Size image) : window{0, 0, image.height, image.width} {}

  Size size() const { return {window.height, window.width}; }

  // `part` is a part of the present result.
  void crop(const Rect& part) {
    window.top += part.top;
    window.left += flipped ? window.width - part.left - part.width : part.left;
    window.height = part.height;
    window.width = part.width;
  }

  // Requires that there has been no resize and no flip.
  void resize(Size to) {
    if (to.height == window.height && to.width == window.width) return;
    resizing = {window, to};
    window = {0, 0, to.height, to.width};
  }

  struct Resizing {
    Rect source;
    Size scaled;
  };

  std::optional<Resizing> resizing;
  Rect window;
  bool flipped = false;
};

}  // namespace headrace::image
