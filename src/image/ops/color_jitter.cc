#include <array>
#include <numeric>

#include "absl/strings/str_format.h"
#include "core/errors.h"
#include "image/ops/chain.h"
#include "image/render/colour.h"

namespace headrace::image {
namespace {

enum class Property : std::uint8_t { kBrightness, kContrast, kSaturation, kHue };

void vary(Property property, double amount, Rng& rng, const Picture& picture) {
  const bool grey = picture.channels == 1;
  const std::span<std::uint8_t> pixels = picture.values();
  if (amount == 0 || (grey && property >= Property::kSaturation)) return;
  if (property == Property::kHue)
    return turn_hue(pixels, static_cast<float>(rng.uniform(-amount, amount)));
  const auto factor = static_cast<float>(rng.uniform(std::max(1 - amount, 0.0), 1 + amount));
  if (property == Property::kBrightness) return stretch(pixels, 0, factor);
  if (property == Property::kSaturation) return saturate(pixels, factor);
  const std::uint64_t sum =
      grey ? std::accumulate(pixels.begin(), pixels.end(), std::uint64_t{0}) : 3 * sum_grey(pixels);
  stretch(pixels, static_cast<float>(sum) / static_cast<float>(pixels.size()), factor);
}

}  // namespace

Op color_jitter(const ColorJitterOptions& options) {
  const std::array amounts = {options.brightness, options.contrast, options.saturation,
                              options.hue};
  std::string name = absl::StrFormat("color_jitter(%.9g, %.9g, %.9g, %.9g)", amounts[0], amounts[1],
                                     amounts[2], amounts[3]);
  for (const double amount : std::span(amounts).first(3)) {
    internal::require(amount >= 0 && amount <= 255, name,
                      "brightness, contrast and saturation must be from 0 to 255");
  }
  internal::require(options.hue >= 0 && options.hue <= 0.5, name, "hue must be from 0 to 0.5");
  const auto edit = [=](Canvas& canvas, Rng& rng) {
    using enum Property;
    std::array order = {kBrightness, kContrast, kSaturation, kHue};
    for (int i = 3; i > 0; --i) std::swap(order[i], order[rng.integer(0, i + 1)]);
    for (const Property property : order)
      vary(property, amounts[static_cast<int>(property)], rng, canvas.picture());
  };
  return as_op(Retouch{.name = std::move(name), .edit = edit, .random = true});
}

}  // namespace headrace::image
