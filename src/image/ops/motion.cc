#include "image/ops/motion.h"

#include <algorithm>

#include "image/render/spatial.h"

namespace headrace::image {
namespace {

// One axis of a Change.
struct Axis {
  double scaled(double at) const { return (at - origin) * to / from; }

  std::array<float, 2> span(double low, double high) const {
    const auto end = [&](double at) {
      return static_cast<float>(scaled(std::min(std::max(at, least), most)));
    };
    if (!flips) return {end(low), end(high)};
    return {static_cast<float>(to) - end(high), static_cast<float>(to) - end(low)};
  }

  double point(double at) const { return flips ? to - 1 - scaled(at) : scaled(at); }

  // An earlier flip may have taken a point of the last pixel to just below 0.
  bool has(double at) const { return at > least - 1 && at <= most; }

  double least;  // Of what is visible.
  double most;
  double origin;
  double from;  // The lengths before and after.
  double to;
  bool flips;
};

// Across, and then down.
std::array<Axis, 2> axes_of(const Change& change, Size image) {
  const Rect& part = change.part;
  const Rect visible = part.overlap(Rect::of(image));
  const auto axis = [](bool flips, auto... lengths) {
    return Axis{static_cast<double>(lengths)..., flips};
  };
  return {
      axis(change.flip, visible.left, visible.right(), part.left, part.width, change.size.width),
      axis(change.flip_rows, visible.top, visible.bottom(), part.top, part.height,
           change.size.height)};
}

}  // namespace

std::array<float, 4> ChangeMotion::box(const Box& box) const {
  const auto [across, down] = axes_of(change, image);
  const auto [left, right] = across.span(box[0], box[2]);
  const auto [top, bottom] = down.span(box[1], box[3]);
  return {left, top, right, bottom};
}

MovedPoint ChangeMotion::point(double x, double y) const {
  const auto [across, down] = axes_of(change, image);
  return {across.point(x), down.point(y), across.has(x) && down.has(y)};
}

void ChangeMotion::mask(const std::byte* in, const PixelFormat& pixel, std::byte* out) const {
  Change nearest = change;
  nearest.method = ResizeMethod::kNearest;
  View view(image);
  view.apply(nearest);
  MemorySource source(in, image.width, pixel.bytes);
  MemorySink sink(out, change.size.width * pixel.bytes);
  render(view, pixel, source, sink);
}

std::array<float, 4> WarpMotion::box(const Box& box) const {
  const ChangeMotion cut{image, {Rect::of(image)}};
  const auto [left, top, right, bottom] = cut.box(box);
  if (left >= right || top >= bottom) return {};
  const auto [x, y] = warp(left, top);
  Box around = {x, y, x, y};
  for (const auto& corner : {warp(right, top), warp(left, bottom), warp(right, bottom)}) {
    around = {std::min(around[0], corner[0]), std::min(around[1], corner[1]),
              std::max(around[2], corner[0]), std::max(around[3], corner[1])};
  }
  return cut.box(around);
}

MovedPoint WarpMotion::point(double x, double y) const {
  const auto [moved_x, moved_y] = warp(x, y);
  return ChangeMotion{image, {Rect::of(image)}}.point(moved_x, moved_y);
}

void WarpMotion::mask(const std::byte* in, const PixelFormat& pixel, std::byte* out) const {
  warp_nearest(reinterpret_cast<const std::uint8_t*>(in), image, warp, pixel.fill,
               reinterpret_cast<std::uint8_t*>(out));
}

}  // namespace headrace::image
