#include "image/render/colour.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/render/colour.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace headrace::image::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using std::int32_t, std::size_t, std::uint8_t;

// Calls `body(d, i)` for whole vectors of floats, and then for single ones, up to `count`.
template <class Body>
HWY_INLINE void in_vectors(size_t count, const Body& body) {
  const hn::ScalableTag<float> d;
  size_t i = 0;
  for (; i + hn::Lanes(d) <= count; i += hn::Lanes(d)) body(d, i);
  for (; i < count; ++i) body(hn::CappedTag<float, 1>(), i);
}

template <class D>
using Bytes = hn::Rebind<uint8_t, D>;

template <class D>
HWY_INLINE hn::Vec<D> to_floats(D d, hn::Vec<Bytes<D>> bytes) {
  return hn::ConvertTo(d, hn::PromoteTo(hn::Rebind<int32_t, D>(), bytes));
}

template <class D>
HWY_INLINE hn::Vec<Bytes<D>> to_bytes(D d, hn::Vec<D> floats) {
  const auto clamped = hn::Clamp(hn::Add(floats, hn::Set(d, 0.5F)), hn::Zero(d), hn::Set(d, 255));
  return hn::DemoteTo(Bytes<D>(), hn::ConvertTo(hn::Rebind<int32_t, D>(), clamped));
}

template <class D, class V>
HWY_INLINE V stretched(D d, V value, V level, float factor) {
  return hn::Add(level, hn::Mul(hn::Sub(value, level), hn::Set(d, factor)));
}

// `change(d, red, green, blue)` alters its vectors of floats.
template <class Change>
HWY_INLINE void change_pixels(std::span<uint8_t> rgb, const Change& change) {
  in_vectors(rgb.size() / 3, [&](auto d, size_t i) HWY_ATTR {
    const Bytes<decltype(d)> d8;
    hn::Vec<decltype(d8)> red;
    hn::Vec<decltype(d8)> green;
    hn::Vec<decltype(d8)> blue;
    hn::LoadInterleaved3(d8, &rgb[3 * i], red, green, blue);
    auto r = to_floats(d, red);
    auto g = to_floats(d, green);
    auto b = to_floats(d, blue);
    change(d, r, g, b);
    hn::StoreInterleaved3(to_bytes(d, r), to_bytes(d, g), to_bytes(d, b), d8, &rgb[3 * i]);
  });
}

void stretch_values(std::span<uint8_t> values, float level, float factor) {
  in_vectors(values.size(), [&](auto d, size_t i) HWY_ATTR {
    const Bytes<decltype(d)> d8;
    const auto value = to_floats(d, hn::LoadU(d8, &values[i]));
    hn::StoreU(to_bytes(d, stretched(d, value, hn::Set(d, level), factor)), d8, &values[i]);
  });
}

// `levels` is null if they are all `level`.
void stretch_down(std::span<uint8_t> values, const uint8_t* levels, float level, float factor) {
  in_vectors(values.size(), [&](auto d, size_t i) HWY_ATTR {
    const Bytes<decltype(d)> d8;
    const auto from =
        levels != nullptr ? to_floats(d, hn::LoadU(d8, levels + i)) : hn::Set(d, level);
    const auto value = stretched(d, to_floats(d, hn::LoadU(d8, &values[i])), from, factor);
    hn::StoreU(to_bytes(d, hn::Floor(value)), d8, &values[i]);
  });
}

// The weights are torchvision's, whose sum is just below 1.
void grey_pixels(std::span<const uint8_t> rgb, int copies, uint8_t* out) {
  in_vectors(rgb.size() / 3, [&](auto d, size_t i) HWY_ATTR {
    const Bytes<decltype(d)> d8;
    hn::Vec<decltype(d8)> red;
    hn::Vec<decltype(d8)> green;
    hn::Vec<decltype(d8)> blue;
    hn::LoadInterleaved3(d8, &rgb[3 * i], red, green, blue);
    const auto part = [&](auto channel, float weight)
                          HWY_ATTR { return hn::Mul(to_floats(d, channel), hn::Set(d, weight)); };
    const auto grey = to_bytes(
        d,
        hn::Floor(hn::Add(hn::Add(part(red, 0.2989F), part(green, 0.587F)), part(blue, 0.114F))));
    if (copies == 1) return hn::StoreU(grey, d8, out + i);
    hn::StoreInterleaved3(grey, grey, grey, d8, out + 3 * i);
  });
}

void saturate_pixels(std::span<uint8_t> rgb, float factor) {
  change_pixels(rgb, [&](auto d, auto& r, auto& g, auto& b) HWY_ATTR {
    const auto grey =
        hn::Add(hn::Add(hn::Mul(r, hn::Set(d, 0.299F)), hn::Mul(g, hn::Set(d, 0.587F))),
                hn::Mul(b, hn::Set(d, 0.114F)));
    r = stretched(d, r, grey, factor);
    g = stretched(d, g, grey, factor);
    b = stretched(d, b, grey, factor);
  });
}

// Hue is measured so that a circle is six times the pixel's chroma, which avoids dividing by that.
void turn_pixels(std::span<uint8_t> rgb, float turn) {
  change_pixels(rgb, [&](auto d, auto& r, auto& g, auto& b) HWY_ATTR {
    const auto most = hn::Max(hn::Max(r, g), b);
    const auto chroma = hn::Sub(most, hn::Min(hn::Min(r, g), b));
    const auto sixths = [&](float count) HWY_ATTR { return hn::Mul(chroma, hn::Set(d, count)); };
    const auto not_red = hn::IfThenElse(hn::Eq(g, most), hn::Add(hn::Sub(b, r), sixths(2)),
                                        hn::Add(hn::Sub(r, g), sixths(4)));
    const auto hue =
        hn::Add(hn::IfThenElse(hn::Eq(r, most), hn::Sub(g, b), not_red), sixths(6 * turn));
    // A channel is at its most within a sixth of its own hue, and at its least beyond a third.
    const auto channel = [&](float own_hue) HWY_ATTR {
      const auto one_way = hn::Abs(hn::Sub(hue, sixths(own_hue)));
      const auto distance = hn::Min(one_way, hn::Abs(hn::Sub(sixths(6), one_way)));
      return hn::Sub(most, hn::Clamp(hn::Sub(distance, chroma), hn::Zero(d), chroma));
    };
    r = channel(0);
    g = channel(2);
    b = channel(4);
  });
}

// The compiler vectorises this for each instruction set.
std::uint64_t sum_pixels(std::span<const uint8_t> rgb) {
  std::uint64_t sum = 0;
  for (size_t i = 0; i < rgb.size() / 3; ++i) sum += grey_of(rgb.data() + 3 * i);
  return sum;
}

void blend_values(std::span<const uint8_t> first, const uint8_t* second, float share,
                  uint8_t* out) {
  in_vectors(first.size(), [&](auto d, size_t i) HWY_ATTR {
    const Bytes<decltype(d)> d8;
    const auto mixed = stretched(d, to_floats(d, hn::LoadU(d8, &first[i])),
                                 to_floats(d, hn::LoadU(d8, second + i)), share);
    hn::StoreU(to_bytes(d, mixed), d8, out + i);
  });
}

}  // namespace headrace::image::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::image {

HWY_EXPORT(stretch_values);
HWY_EXPORT(stretch_down);
HWY_EXPORT(grey_pixels);
HWY_EXPORT(saturate_pixels);
HWY_EXPORT(turn_pixels);
HWY_EXPORT(sum_pixels);
HWY_EXPORT(blend_values);

void stretch(std::span<std::uint8_t> values, float level, float factor) {
  HWY_DYNAMIC_DISPATCH(stretch_values)(values, level, factor);
}

void stretch_from_level(std::span<std::uint8_t> values, float level, float factor) {
  HWY_DYNAMIC_DISPATCH(stretch_down)(values, nullptr, level, factor);
}

void stretch_from_image(std::span<std::uint8_t> values, const std::uint8_t* levels, float factor) {
  HWY_DYNAMIC_DISPATCH(stretch_down)(values, levels, 0, factor);
}

void write_greys(std::span<const std::uint8_t> rgb, int copies, std::uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(grey_pixels)(rgb, copies, out);
}

void saturate(std::span<std::uint8_t> rgb, float factor) {
  HWY_DYNAMIC_DISPATCH(saturate_pixels)(rgb, factor);
}

void turn_hue(std::span<std::uint8_t> rgb, float turn) {
  HWY_DYNAMIC_DISPATCH(turn_pixels)(rgb, turn);
}

std::uint64_t sum_grey(std::span<const std::uint8_t> rgb) {
  return HWY_DYNAMIC_DISPATCH(sum_pixels)(rgb);
}

void blend(std::span<const std::uint8_t> first, const std::uint8_t* second, float share,
           std::uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(blend_values)(first, second, share, out);
}

}  // namespace headrace::image
#endif
