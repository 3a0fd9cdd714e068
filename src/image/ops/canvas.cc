#include "image/ops/canvas.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "image/ops/tensors.h"
#include "image/render/colour.h"
#include "image/render/rows.h"

namespace headrace::image {
namespace {

using Histogram = std::array<std::int64_t, 256>;
using LevelTable = std::array<std::uint8_t, 256>;

LevelTable same_levels() {
  LevelTable table{};
  std::iota(table.begin(), table.end(), 0);
  return table;
}

// The least and the greatest level that occur.
std::pair<int, int> range_of(const Histogram& counts) {
  int least = 0;
  int most = 255;
  while (counts[least] == 0) ++least;
  while (counts[most] == 0) --most;
  return {least, most};
}

// The middle weight and those after it, without any that are too small to change a level.
std::vector<float> gaussian(std::int64_t size, double sigma) {
  std::vector<double> heights;
  for (double x = 0; x <= static_cast<double>(size - 1) / 2 && x < 5.5 * sigma; ++x)
    heights.push_back(internal::portable_exp(-x * x / (2 * sigma * sigma)));
  const double sum = 2 * std::accumulate(heights.begin(), heights.end(), 0.0) - heights[0];
  std::vector<float> weights;
  for (const double height : heights) weights.push_back(static_cast<float>(height / sum));
  return weights;
}

}  // namespace

Canvas::Canvas(Size size, int channels)
    : room_(size.height * size.width * std::max(channels, 3) + kRowSlack),
      pixels_(room_),
      picture_{pixels_.data(), size, channels} {}

std::uint8_t* Canvas::spare() {
  if (spare_.data() == nullptr) spare_ = Scratch(room_);
  return spare_.data();
}

void Canvas::turn_to_spare() {
  std::swap(pixels_, spare_);
  picture_.pixels = pixels_.data();
}

void Canvas::warp(const Affine& motion, ResizeMethod method, const std::vector<double>& fill) {
  if (room_ >= 1 << 30) internal::fail(Code::kResourceExhausted, "the image is 1 GiB or more");
  const std::vector<std::uint8_t> pixel = pixel_of(fill, DType::kUInt8, picture_.channels, "fill");
  const bool moves_whole_pixels = motion.xx == 1 && motion.xy == 0 && motion.yx == 0 &&
                                  motion.yy == 1 && motion.x0 == std::round(motion.x0) &&
                                  motion.y0 == std::round(motion.y0);
  if (method == ResizeMethod::kNearest || moves_whole_pixels) {
    warp_nearest(picture_.pixels, picture_.size, motion, pixel, spare());
  } else {
    warp_bilinear(picture_, motion, std::span(pixel).first(fill.empty() ? 0 : pixel.size()),
                  spare());
  }
  turn_to_spare();
  warps_.push_back(motion);
}

void Canvas::gaussian_blur(Size kernel, double sigma) {
  blur(picture_, gaussian(kernel.width, sigma), gaussian(kernel.height, sigma), spare());
  turn_to_spare();
}

void Canvas::scale_brightness(double factor) {
  stretch_from_level(picture_.values(), 0, static_cast<float>(factor));
}

void Canvas::scale_contrast(double factor) {
  std::span<const std::uint8_t> greys = picture_.values();
  if (picture_.channels == 3) {
    greys = {spare(), greys.size() / 3};
    write_greys(picture_.values(), 1, spare());
  }
  const std::uint64_t sum = std::accumulate(greys.begin(), greys.end(), std::uint64_t{0});
  stretch_from_level(picture_.values(), static_cast<float>(sum) / static_cast<float>(greys.size()),
                     static_cast<float>(factor));
}

void Canvas::scale_saturation(double factor) {
  if (picture_.channels == 1) return;
  write_greys(picture_.values(), 3, spare());
  stretch_from_image(picture_.values(), spare(), static_cast<float>(factor));
}

void Canvas::scale_sharpness(double factor) {
  smooth(picture_, spare());
  stretch_from_image(picture_.values(), spare(), static_cast<float>(factor));
}

void Canvas::posterize(int bits) {
  const auto kept = static_cast<std::uint8_t>(0xFF00 >> bits);
  for (std::uint8_t& value : picture_.values()) value &= kept;
}

void Canvas::solarize(double threshold) {
  if (threshold > 255) return;
  const auto least = static_cast<std::uint8_t>(std::ceil(threshold));
  for (std::uint8_t& value : picture_.values()) value = value >= least ? 255 - value : value;
}

void Canvas::remap_levels(const auto& table_of) {
  const std::span<std::uint8_t> values = picture_.values();
  // Three at a time, whether or not they are channels, so that equal levels wait less on each
  // other.
  std::array<Histogram, 3> counts{};
  const std::size_t whole = values.size() / 3 * 3;
  for (std::size_t i = 0; i < whole; i += 3) {
    for (int c = 0; c < 3; ++c) ++counts[c][values[i + c]];
  }
  for (const std::uint8_t value : values.subspan(whole)) ++counts[0][value];
  std::array<LevelTable, 3> tables{};
  if (picture_.channels == 3) {
    std::ranges::transform(counts, tables.begin(), table_of);
  } else {
    for (int level = 0; level < 256; ++level)
      counts[0][level] += counts[1][level] + counts[2][level];
    tables.fill(table_of(counts[0]));
  }
  for (std::size_t i = 0; i < whole; i += 3) {
    for (int c = 0; c < 3; ++c) values[i + c] = tables[c][values[i + c]];
  }
  for (std::uint8_t& value : values.subspan(whole)) value = tables[0][value];
}

void Canvas::autocontrast() {
  remap_levels([](const Histogram& counts) {
    LevelTable table = same_levels();
    const auto [least, most] = range_of(counts);
    for (int level = least; level <= most && least < most; ++level)
      table[level] = (level - least) * 255 / (most - least);
    return table;
  });
}

// Pillow's rule, which leaves the pixels of the greatest level out of the count.
void Canvas::equalize() {
  const std::int64_t pixels = picture_.size.height * picture_.size.width;
  remap_levels([pixels](const Histogram& counts) {
    LevelTable table = same_levels();
    const std::int64_t step = (pixels - counts[range_of(counts).second]) / 255;
    std::int64_t below = step / 2;
    for (int level = 0; level < 256 && step > 0; ++level) {
      table[level] = std::min<std::int64_t>(below / step, 255);
      below += counts[level];
    }
    return table;
  });
}

void Canvas::make_grey(int channels, const GrayscaleOptions& options) {
  if (picture_.channels == 3 && options.as_pillow) {
    const std::span<const std::uint8_t> rgb = picture_.values();
    std::uint8_t* out = spare();
    for (std::size_t i = 0; i < rgb.size(); i += 3)
      out = std::fill_n(out, channels, grey_of(&rgb[i]));
  } else if (picture_.channels == 3) {
    write_greys(picture_.values(), channels, spare());
  } else {
    std::uint8_t* out = spare();
    for (const std::uint8_t grey : picture_.values()) out = std::fill_n(out, channels, grey);
  }
  turn_to_spare();
  picture_.channels = channels;
}

}  // namespace headrace::image
