#include "image/render/spatial.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "image/render/rows.h"
#include "image/render/scratch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/render/spatial.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace headrace::image::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using std::int32_t, std::int64_t, std::size_t, std::uint8_t;

void pick_pixels(const uint8_t* in, Size size, const Affine& motion, std::span<const uint8_t> fill,
                 uint8_t* out) {
  const Affine source = motion.inverse();
  const auto height = static_cast<double>(size.height);
  const auto width = static_cast<double>(size.width);
  const size_t pixel_bytes = fill.size();
  std::vector<int64_t> offsets(size.width);
  for (int64_t y = 0; y < size.height; ++y, out += size.width * pixel_bytes) {
    for (int x = 0; x < size.width; ++x) {
      const auto [from_x, from_y] = source(x + 0.5, static_cast<double>(y) + 0.5);
      const double column = std::nearbyint(from_x - 0.5);
      const double row = std::nearbyint(from_y - 0.5);
      const bool is_inside = column >= 0 && column < width && row >= 0 && row < height;
      offsets[x] = is_inside ? static_cast<int64_t>(row * width + column) : -1;
    }
    copy_pixels(
        [&](int64_t x) { return offsets[x] >= 0 ? in + offsets[x] * pixel_bytes : fill.data(); },
        size.width, pixel_bytes, out);
  }
}

// Each 32-bit lane is for one pixel, and gathers that pixel's channels as its bytes.
void interpolate_pixels(const Picture& in, const Affine& motion, std::span<const uint8_t> fill,
                        uint8_t* out) {
  const hn::CappedTag<float, 16> d;
  const hn::RebindToSigned<decltype(d)> d32;
  const auto [height, width] = in.size;
  const int channels = in.channels;

  // With a black border, a place outside the image need only be clamped to that.
  const size_t pitch = (width + 3) * channels;
  const size_t bordered_size = (height + 3) * pitch + kRowSlack;
  const Scratch bordered(bordered_size);
  std::memset(bordered.data(), 0, bordered_size);
  for (int64_t y = 0; y < height; ++y)
    std::memcpy(bordered.data() + (y + 1) * pitch + channels, in.pixels + y * in.pitch(),
                in.pitch());

  const Affine source = motion.inverse().then(Affine::translation(0.5, 0.5));
  const auto set = [&](double value) HWY_ATTR { return hn::Set(d, static_cast<float>(value)); };
  const auto between = [](auto a, auto b, auto share)
                           HWY_ATTR { return hn::Add(a, hn::Mul(hn::Sub(b, a), share)); };
  const auto right_edge = set(static_cast<double>(width + 1));
  const auto bottom_edge = set(static_cast<double>(height + 1));
  std::vector<int32_t> row(width + hn::Lanes(d));
  for (int64_t y = 0; y < height; ++y, out += in.pitch()) {
    const auto [first_x, first_y] = source(0.5, static_cast<double>(y) + 0.5);
    for (size_t x = 0; x < static_cast<size_t>(width); x += hn::Lanes(d)) {
      const auto steps = hn::Iota(d, static_cast<float>(x));
      const auto at_x =
          hn::Clamp(hn::Add(set(first_x), hn::Mul(steps, set(source.xx))), set(0), right_edge);
      const auto at_y =
          hn::Clamp(hn::Add(set(first_y), hn::Mul(steps, set(source.yx))), set(0), bottom_edge);
      const auto left = hn::ConvertTo(d32, at_x);
      const auto top = hn::ConvertTo(d32, at_y);
      const auto across = hn::Sub(at_x, hn::ConvertTo(d, left));
      const auto down = hn::Sub(at_y, hn::ConvertTo(d, top));
      const auto covered = hn::Mul(hn::Min(hn::Min(at_x, hn::Sub(right_edge, at_x)), set(1)),
                                   hn::Min(hn::Min(at_y, hn::Sub(bottom_edge, at_y)), set(1)));
      const auto offsets = hn::Add(hn::Mul(top, hn::Set(d32, static_cast<int32_t>(pitch))),
                                   hn::Mul(left, hn::Set(d32, channels)));
      const auto corner = [&](size_t from) HWY_ATTR {
        return hn::GatherOffset(d32, bordered.data<int32_t>(),
                                hn::Add(offsets, hn::Set(d32, static_cast<int32_t>(from))));
      };
      const auto top_left = corner(0);
      const auto top_right = corner(channels);
      const auto bottom_left = corner(pitch);
      const auto bottom_right = corner(pitch + channels);
      auto pixels = hn::Zero(d32);
      for (int c = 0; c < channels; ++c) {
        const auto level = [&](auto bytes) HWY_ATTR {
          return hn::ConvertTo(d, hn::And(hn::ShiftRightSame(bytes, 8 * c), hn::Set(d32, 255)));
        };
        auto value = between(between(level(top_left), level(top_right), across),
                             between(level(bottom_left), level(bottom_right), across), down);
        if (!fill.empty()) value = between(set(fill[c]), value, covered);
        pixels =
            hn::Or(pixels, hn::ShiftLeftSame(hn::ConvertTo(d32, hn::Add(value, set(0.5))), 8 * c));
      }
      hn::StoreU(pixels, d32, &row[x]);
    }
    // Each copy's surplus bytes are overwritten by the next.
    for (int64_t x = 0; x < width; ++x) std::memcpy(out + x * channels, &row[x], sizeof(int32_t));
  }
}

// The index within [0, count) that `index` mirrors to.
HWY_INLINE int64_t mirrored(int64_t index, int64_t count) {
  const int64_t period = std::max<int64_t>(2 * (count - 1), 1);
  index = std::abs(index) % period;
  return std::min(index, period - index);
}

// The compiler vectorises this and the next for each instruction set.
void blur_pixels(const Picture& in, std::span<const float> across, std::span<const float> down,
                 uint8_t* out) {
  const size_t pitch = in.pitch();
  const int64_t channels = in.channels;
  const int64_t reach = std::ssize(across) - 1;
  std::vector<float> memory(2 * pitch + 2 * reach * channels);
  float* HWY_RESTRICT sums = memory.data();
  float* HWY_RESTRICT line = sums + pitch + reach * channels;
  for (int64_t y = 0; y < in.size.height; ++y, out += pitch) {
    const auto row = [&](int64_t offset) {
      return in.pixels + mirrored(y + offset, in.size.height) * pitch;
    };
    std::fill_n(line, pitch, 0.0F);
    for (int64_t tap = 0; tap < std::ssize(down); ++tap) {
      const uint8_t* HWY_RESTRICT above = row(-tap);
      const uint8_t* HWY_RESTRICT below = row(tap);
      const float weight = tap == 0 ? down[0] / 2 : down[tap];
      for (size_t i = 0; i < pitch; ++i)
        line[i] += static_cast<float>(above[i] + below[i]) * weight;
    }
    for (int64_t beyond = 1; beyond <= reach; ++beyond) {
      for (const int64_t x : {-beyond, in.size.width - 1 + beyond})
        std::copy_n(line + mirrored(x, in.size.width) * channels, channels, line + x * channels);
    }
    std::fill_n(sums, pitch, 0.5F);
    for (int64_t tap = 0; tap <= reach; ++tap) {
      const float* before = line - tap * channels;
      const float* after = line + tap * channels;
      const float weight = tap == 0 ? across[0] / 2 : across[tap];
      for (size_t i = 0; i < pitch; ++i) sums[i] += (before[i] + after[i]) * weight;
    }
    for (size_t i = 0; i < pitch; ++i) out[i] = static_cast<uint8_t>(static_cast<int32_t>(sums[i]));
  }
}

void smooth_pixels(const Picture& in, uint8_t* HWY_RESTRICT out) {
  const size_t pitch = in.pitch();
  const size_t step = in.channels;
  std::ranges::copy(in.values(), out);
  for (int64_t y = 1; y + 1 < in.size.height; ++y) {
    const uint8_t* own = in.pixels + y * pitch;
    const auto three = [&](const uint8_t* row, size_t i) {
      return row[i - step] + row[i] + row[i + step];
    };
    for (size_t i = step; i + step < pitch; ++i) {
      const auto sum = static_cast<std::uint16_t>(three(own - pitch, i) + three(own, i) +
                                                  three(own + pitch, i) + 4 * own[i] + 6);
      out[y * pitch + i] = static_cast<uint8_t>(sum / 13);
    }
  }
}

}  // namespace headrace::image::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::image {

HWY_EXPORT(pick_pixels);
HWY_EXPORT(interpolate_pixels);
HWY_EXPORT(blur_pixels);
HWY_EXPORT(smooth_pixels);

void warp_nearest(const std::uint8_t* in, Size size, const Affine& motion,
                  std::span<const std::uint8_t> fill, std::uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(pick_pixels)(in, size, motion, fill, out);
}

void warp_bilinear(const Picture& in, const Affine& motion, std::span<const std::uint8_t> fill,
                   std::uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(interpolate_pixels)(in, motion, fill, out);
}

void blur(const Picture& in, std::span<const float> across, std::span<const float> down,
          std::uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(blur_pixels)(in, across, down, out);
}

void smooth(const Picture& in, std::uint8_t* out) { HWY_DYNAMIC_DISPATCH(smooth_pixels)(in, out); }

}  // namespace headrace::image
#endif
