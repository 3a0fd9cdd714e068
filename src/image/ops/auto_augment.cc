// TrivialAugment (Müller and Hutter, 2021) and RandAugment (Cubuk and others, 2020). Both draw from
// the same fourteen edits, with the strengths that torchvision gives them.
#include <cmath>

#include "core/errors.h"
#include "image/ops/chain.h"
#include "image/ops/tensors.h"

namespace headrace::image {
namespace {

using internal::require;

enum class Edit : std::uint8_t {
  kNothing,
  kShearX,
  kShearY,
  kTranslateX,
  kTranslateY,
  kRotate,
  kBrightness,
  kSaturation,
  kContrast,
  kSharpness,
  kPosterize,
  kSolarize,
  kAutocontrast,
  kEqualize,
  kCount
};

// How strong each edit is at the greatest magnitude.
struct Extremes {
  double slope;
  double pixels;
  double share_of_side;  // It is added to those pixels.
  double degrees;
  double factor;  // Its distance from 1.
  double bits_lost;
};

constexpr Extremes kTrivialExtremes = {0.99, 32, 0, 135, 0.99, 6};
constexpr Extremes kRandExtremes = {0.3, 0, 150.0 / 331, 30, 0.9, 4};

// Number `index` of `count` evenly spaced numbers, rounded as torch.linspace rounds it. The
// rounding decides a whole pixel of translation, and whether one level is solarized.
double evenly_spaced(double first, double last, std::int64_t index, std::int64_t count) {
  const float step = static_cast<float>(last - first) / static_cast<float>(count - 1);
  return index < count / 2
             ? std::fma(step, static_cast<float>(index), static_cast<float>(first))
             : std::fma(-step, static_cast<float>(count - 1 - index), static_cast<float>(last));
}

void apply_random_edit(Canvas& canvas, const Extremes& extremes, std::int64_t magnitude,
                       const AutoAugmentOptions& options, Rng& rng) {
  const auto edit = static_cast<Edit>(rng.integer(0, static_cast<int>(Edit::kCount)));
  const double sign = rng.bernoulli() ? -1 : 1;
  const std::int64_t bins = options.num_magnitude_bins;
  const auto strength = [&](double extreme) { return evenly_spaced(0, extreme, magnitude, bins); };
  const auto height = static_cast<double>(canvas.picture().size.height);
  const auto width = static_cast<double>(canvas.picture().size.width);
  const auto shift = [&](double side) {
    return sign * std::floor(strength(extremes.pixels + extremes.share_of_side * side));
  };
  const auto warp = [&](const Affine& motion) {
    canvas.warp(motion, options.method, options.fill);
  };
  const double factor = 1 + sign * strength(extremes.factor);
  switch (edit) {
    case Edit::kShearX:
      return warp(Affine::shear_across(sign * strength(extremes.slope)));
    case Edit::kShearY:
      return warp(Affine::shear_down(sign * strength(extremes.slope)));
    case Edit::kTranslateX:
      return warp(Affine::translation(shift(width), 0));
    case Edit::kTranslateY:
      return warp(Affine::translation(0, shift(height)));
    case Edit::kRotate:
      return warp(Affine::rotation(sign * strength(extremes.degrees)).about(width / 2, height / 2));
    case Edit::kBrightness:
      return canvas.scale_brightness(factor);
    case Edit::kSaturation:
      return canvas.scale_saturation(factor);
    case Edit::kContrast:
      return canvas.scale_contrast(factor);
    case Edit::kSharpness:
      return canvas.scale_sharpness(factor);
    case Edit::kPosterize:
      return canvas.posterize(static_cast<int>(std::nearbyint(8 - strength(extremes.bits_lost))));
    case Edit::kSolarize:
      return canvas.solarize(static_cast<float>(255 * evenly_spaced(1, 0, magnitude, bins)));
    case Edit::kAutocontrast:
      return canvas.autocontrast();
    case Edit::kEqualize:
      return canvas.equalize();
    default:
      return;
  }
}

Op augmentation(const char* kind, std::string arguments, const AutoAugmentOptions& options,
                std::function<void(Canvas&, Rng&)> edit) {
  if (options.num_magnitude_bins != AutoAugmentOptions().num_magnitude_bins)
    absl::StrAppend(&arguments, ", bins=", options.num_magnitude_bins);
  if (options.method == ResizeMethod::kNearest) arguments += ", nearest";
  arguments += describe_fills(options.fill, options.mask_fill);
  std::string name = arguments.empty() ? kind : absl::StrCat(kind, "(", arguments.substr(2), ")");
  require(options.num_magnitude_bins >= 2, name, "num_magnitude_bins must be at least 2");
  require(options.method != ResizeMethod::kBicubic, name, "the method must be nearest or bilinear");
  return as_op(Retouch{.name = std::move(name),
                       .edit = std::move(edit),
                       .random = true,
                       .warps = true,
                       .fill = options.fill,
                       .followers = {.mask_fill = options.mask_fill}});
}

}  // namespace

Op trivial_augment(const AutoAugmentOptions& options) {
  return augmentation("trivial_augment", "", options, [=](Canvas& canvas, Rng& rng) {
    apply_random_edit(canvas, kTrivialExtremes, rng.integer(0, options.num_magnitude_bins), options,
                      rng);
  });
}

Op rand_augment(std::int64_t num_ops, std::int64_t magnitude, const AutoAugmentOptions& options) {
  require(num_ops >= 0 && num_ops <= 100, "rand_augment", "num_ops must be from 0 to 100");
  require(magnitude >= 0 && magnitude < options.num_magnitude_bins, "rand_augment",
          "the magnitude must be at least 0, and below num_magnitude_bins");
  return augmentation("rand_augment", absl::StrCat(", ", num_ops, ", ", magnitude), options,
                      [=](Canvas& canvas, Rng& rng) {
                        for (std::int64_t i = 0; i < num_ops; ++i)
                          apply_random_edit(canvas, kRandExtremes, magnitude, options, rng);
                      });
}

}  // namespace headrace::image
