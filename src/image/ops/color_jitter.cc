#include <array>
#include <cmath>
#include <numeric>

#include "absl/strings/str_format.h"
#include "image/ops/tensors.h"
#include "image/render/colour.h"

namespace headrace::image {
namespace {

using internal::fail;

enum class Property : std::uint8_t { kBrightness, kContrast, kSaturation, kHue };

class ColorJitter final : public Operation {
 public:
  explicit ColorJitter(const ColorJitterOptions& options)
      : amounts_{options.brightness, options.contrast, options.saturation, options.hue} {}

  std::string name() const override {
    return absl::StrFormat("color_jitter(%.9g, %.9g, %.9g, %.9g)", amounts_[0], amounts_[1],
                           amounts_[2], amounts_[3]);
  }

  TensorSpec output_spec(const TensorSpec& input) const override {
    check_image(input);
    const std::int64_t channels = channels_of(input.shape);
    if (input.dtype != DType::kUInt8 || (channels != 1 && channels != 3 && channels != kUnknown)) {
      fail(Code::kInvalidArgument, "expected a uint8 image with 1 or 3 channels, but got ",
           input.to_string(), input.dtype != DType::kUInt8 ? "; put this before normalize" : "");
    }
    return input;
  }

  Tensor apply(const Tensor& input, OpContext& context) const override {
    Rng rng = context.rng(0);
    using enum Property;
    std::array order = {kBrightness, kContrast, kSaturation, kHue};
    for (int i = 3; i > 0; --i) std::swap(order[i], order[rng.integer(0, i + 1)]);
    return context.build<std::uint8_t>(input.shape(), [&](std::span<std::uint8_t> pixels) {
      std::ranges::copy(input.values<std::uint8_t>(), pixels.begin());
      for (const Property property : order)
        vary(property, channels_of(input.shape()) == 1, rng, pixels);
    });
  }

  bool refuses_batches() const override { return true; }
  int random_sequences() const override { return 1; }

 private:
  void vary(Property property, bool grey, Rng& rng, std::span<std::uint8_t> pixels) const {
    const double amount = amounts_[static_cast<int>(property)];
    if (amount == 0 || (grey && property >= Property::kSaturation)) return;
    if (property == Property::kHue)
      return turn_hue(pixels, static_cast<float>(rng.uniform(-amount, amount)));
    const auto factor = static_cast<float>(rng.uniform(std::max(1 - amount, 0.0), 1 + amount));
    if (property == Property::kBrightness) return stretch(pixels, 0, factor);
    if (property == Property::kSaturation) return saturate(pixels, factor);
    const std::uint64_t sum = grey ? std::accumulate(pixels.begin(), pixels.end(), std::uint64_t{0})
                                   : 3 * sum_grey(pixels);
    stretch(pixels, static_cast<float>(sum) / static_cast<float>(pixels.size()), factor);
  }

  std::array<double, 4> amounts_;  // By Property.
};

}  // namespace

Op color_jitter(const ColorJitterOptions& options) {
  auto jitter = std::make_shared<ColorJitter>(options);
  for (const double amount : {options.brightness, options.contrast, options.saturation}) {
    internal::require(amount >= 0 && amount <= 255, jitter->name(),
                      "brightness, contrast and saturation must be from 0 to 255");
  }
  internal::require(options.hue >= 0 && options.hue <= 0.5, jitter->name(),
                    "hue must be from 0 to 0.5");
  return Op(std::move(jitter));
}

}  // namespace headrace::image
