// Crops, resizes and flips, composed as geometry before any pixel moves.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "headrace/image.h"

namespace headrace::image {

inline constexpr std::int64_t kMaxSide = 65535;

// `shape` is [height, width, channels] or [height, width].
inline std::int64_t channels_of(const Shape& shape) { return shape.rank() == 2 ? 1 : shape[2]; }

struct Rect {
  static Rect of(Size size) { return {0, 0, size.height, size.width}; }

  Size size() const { return {height, width}; }
  std::int64_t bottom() const { return top + height; }
  std::int64_t right() const { return left + width; }
  bool empty() const { return height <= 0 || width <= 0; }

  bool contains(std::int64_t y, std::int64_t x) const {
    return y >= top && y < bottom() && x >= left && x < right();
  }

  // What the two have in common, which may be empty.
  Rect overlap(const Rect& other) const {
    const std::int64_t y = std::max(top, other.top);
    const std::int64_t x = std::max(left, other.left);
    return {y, x, std::min(bottom(), other.bottom()) - y, std::min(right(), other.right()) - x};
  }

  // The least rectangle that holds both.
  Rect joined_with(const Rect& other) const {
    const std::int64_t y = std::min(top, other.top);
    const std::int64_t x = std::min(left, other.left);
    return {y, x, std::max(bottom(), other.bottom()) - y, std::max(right(), other.right()) - x};
  }

  // The cells that this touches, of a grid whose cells have that size.
  Rect in_units_of(Size cell) const {
    const std::int64_t y = top / cell.height;
    const std::int64_t x = left / cell.width;
    return {y, x, (bottom() - 1) / cell.height + 1 - y, (right() - 1) / cell.width + 1 - x};
  }

  bool operator==(const Rect&) const = default;

  std::int64_t top = 0;
  std::int64_t left = 0;
  std::int64_t height = 0;
  std::int64_t width = 0;
};

// What one geometric operation does to one image: it takes `part`, which is padding where it lies
// outside the image, resizes that to `size`, and perhaps mirrors it.
struct Change {
  Rect part;
  Size size = part.size();
  ResizeMethod method = ResizeMethod::kNearest;
  bool flip = false;       // Left to right.
  bool flip_rows = false;  // Top to bottom.
};

// What some changes make of an image, worked out before any pixel is touched: take `source`, resize
// it to `scaled`, take `window` of that, and perhaps mirror it.
struct View {
  explicit View(Size image) : window(Rect::of(image)), visible(window) {}

  Size size() const { return window.size(); }

  // If it resizes, there must have been no resizing, no flip and no padding.
  void apply(const Change& change) {
    const Rect& part = change.part;
    window = {window.top + (upside_down ? window.height - part.bottom() : part.top),
              window.left + (flipped ? window.width - part.right() : part.left), part.height,
              part.width};
    visible = visible.overlap(window);
    if (change.size != part.size()) {
      resizing = {window, change.size, change.method};
      visible = window = Rect::of(change.size);
    }
    flipped = flipped != change.flip;
    upside_down = upside_down != change.flip_rows;
  }

  struct Resizing {
    Rect source;
    Size scaled;
    ResizeMethod method;
  };

  std::optional<Resizing> resizing;
  Rect window;
  Rect visible;  // The part of the window that is not padding.
  bool flipped = false;
  bool upside_down = false;
};

}  // namespace headrace::image
