#include "image/codecs/png_filters.h"

#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/codecs/png_filters.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace headrace::image::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using std::size_t, std::uint8_t;

// Each pixel depends on the one to its left, so a vector holds only the channels of one pixel. Any
// lanes beyond them make rubbish, which the next pixel overwrites.
using Pixel = hn::CappedTag<std::int16_t, 4>;
using PixelBytes = hn::Rebind<uint8_t, Pixel>;

// `predict(left, above, above_left)` gives what the stored bytes differ from.
template <class Predict>
HWY_INLINE void restore_pixels(const uint8_t* in, const uint8_t* above, size_t size,
                               size_t pixel_bytes, uint8_t* out, const Predict& predict) {
  const auto load = [](const uint8_t* bytes)
                        HWY_ATTR { return hn::PromoteTo(Pixel(), hn::LoadU(PixelBytes(), bytes)); };
  // With no SIMD, a vector has one lane, and each channel takes a pass.
  for (size_t channel = 0; channel < pixel_bytes; channel += hn::Lanes(Pixel())) {
    auto left = hn::Zero(Pixel());
    auto above_left = left;
    for (size_t i = channel; i < size; i += pixel_bytes) {
      const auto up = load(above + i);
      left = hn::And(hn::Add(load(in + i), predict(left, up, above_left)), hn::Set(Pixel(), 255));
      hn::StoreU(hn::DemoteTo(PixelBytes(), left), PixelBytes(), out + i);
      above_left = up;
    }
  }
}

void restore_row(PngFilter filter, const uint8_t* in, const uint8_t* above, size_t size,
                 size_t pixel_bytes, uint8_t* out) {
  using V = hn::Vec<Pixel>;
  const auto restore = [&](const auto& predict)
                           HWY_ATTR { restore_pixels(in, above, size, pixel_bytes, out, predict); };
  const hn::CappedTag<uint8_t, 32> d;
  switch (filter) {
    case PngFilter::kNone:
      std::memcpy(out, in, size);
      return;
    case PngFilter::kAbove:
      for (size_t i = 0; i < size; i += hn::Lanes(d))
        hn::StoreU(hn::Add(hn::LoadU(d, in + i), hn::LoadU(d, above + i)), d, out + i);
      return;
    case PngFilter::kLeft:
      return restore([](V left, V /*up*/, V /*corner*/) HWY_ATTR { return left; });
    case PngFilter::kAverage:
      return restore([](V left, V up, V /*corner*/)
                         HWY_ATTR { return hn::ShiftRight<1>(hn::Add(left, up)); });
    case PngFilter::kPaeth:
      // Paeth picks whichever of the three is nearest to left + up - corner. That is the corner
      // when 3 * corner - left - up lies strictly between the other two, and otherwise the one on
      // the far side. This form has fewer steps that wait for the pixel to the left.
      return restore([](V left, V up, V corner) HWY_ATTR {
        const V test = hn::Sub(hn::Sub(hn::Add(hn::Add(corner, corner), corner), up), left);
        const V less = hn::Min(left, up);
        const V more = hn::Max(left, up);
        return hn::IfThenElse(hn::Gt(test, less), hn::IfThenElse(hn::Gt(more, test), corner, less),
                              more);
      });
  }
}

}  // namespace headrace::image::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::image {

HWY_EXPORT(restore_row);

void unfilter(PngFilter filter, const std::uint8_t* in, const std::uint8_t* above, std::size_t size,
              std::size_t pixel_bytes, std::uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(restore_row)(filter, in, above, size, pixel_bytes, out);
}

}  // namespace headrace::image
#endif
