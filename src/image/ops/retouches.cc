// The operations that are one edit of a Canvas.
#include <cmath>

#include "absl/strings/str_format.h"
#include "core/errors.h"
#include "image/ops/chain.h"
#include "image/ops/tensors.h"

namespace headrace::image {
namespace {

using absl::StrFormat;
using internal::require;

Op fixed_edit(std::string name, std::function<void(Canvas&)> edit) {
  return as_op(
      Retouch{.name = std::move(name),
              .edit = [edit = std::move(edit)](Canvas& canvas, Rng& /*rng*/) { edit(canvas); }});
}

bool is_within(Range range, double least, double most) {
  return least <= range.low && range.low <= range.high && range.high <= most;
}

std::string text_of(Range range) { return StrFormat("%.9g:%.9g", range.low, range.high); }

double draw(Range range, Rng& rng) { return rng.uniform(range.low, range.high); }

double slope_of(double degrees) {
  return internal::sin_of_degrees(degrees) / internal::cos_of_degrees(degrees);
}

Affine random_motion(Size image, const RandomAffineOptions& options, Rng& rng) {
  const auto height = static_cast<double>(image.height);
  const auto width = static_cast<double>(image.width);
  const double angle = draw(options.degrees, rng);
  const double right = std::round(rng.uniform(-1, 1) * options.translate[0] * width);
  const double down = std::round(rng.uniform(-1, 1) * options.translate[1] * height);
  const double scale = draw(options.scale, rng);
  const double shear_x = draw(options.shear_x, rng);
  const double shear_y = draw(options.shear_y, rng);
  return Affine::shear_across(slope_of(shear_x))
      .then(Affine::shear_down(slope_of(shear_y)))
      .then(Affine::rotation(angle))
      .then(Affine::scaling(scale))
      .about(width / 2, height / 2)
      .then(Affine::translation(right, down));
}

}  // namespace

Op random_affine(const RandomAffineOptions& options) {
  std::string name = absl::StrCat("random_affine(", text_of(options.degrees));
  if (options.translate != std::array<double, 2>{})
    name += StrFormat(", translate=%.9g:%.9g", options.translate[0], options.translate[1]);
  if (options.scale != Range{1, 1}) name += ", scale=" + text_of(options.scale);
  if (options.shear_x != Range{} || options.shear_y != Range{})
    name += ", shear=" + text_of(options.shear_x) + ":" + text_of(options.shear_y);
  if (options.method != ResizeMethod::kNearest) name += ", bilinear";
  name += describe_fills(options.fill, options.mask_fill) + ")";
  require(is_within(options.degrees, -1e6, 1e6), name, "degrees must be two ascending numbers");
  for (const double share : options.translate)
    require(share >= 0 && share <= 1, name, "translate must be two shares, from 0 to 1");
  require(is_within(options.scale, 1e-6, 1e6), name, "scale must be two ascending numbers above 0");
  require(is_within(options.shear_x, -89.9, 89.9) && is_within(options.shear_y, -89.9, 89.9), name,
          "each shear must be two ascending angles, between -90 and 90");
  require(options.method != ResizeMethod::kBicubic, name, "the method must be nearest or bilinear");
  const std::vector<double> fill = options.fill.empty() ? std::vector{0.0} : options.fill;
  const auto edit = [=](Canvas& canvas, Rng& rng) {
    canvas.warp(random_motion(canvas.picture().size, options, rng), options.method, fill);
  };
  return as_op(Retouch{.name = std::move(name),
                       .edit = edit,
                       .random = true,
                       .takes_alpha = true,
                       .warps = true,
                       .fill = fill,
                       .followers = {.mask_fill = options.mask_fill}});
}

Op gaussian_blur(Size kernel, const GaussianBlurOptions& options) {
  const Range sigma = options.sigma;
  std::string name =
      absl::StrCat("gaussian_blur(", kernel.height, "x", kernel.width, ", ", text_of(sigma), ")");
  require(kernel.height % 2 == 1 && kernel.width % 2 == 1 &&
              std::max(kernel.height, kernel.width) <= 1023,
          name, "each side of the kernel must be an odd number, from 1 to 1023");
  require(is_within(sigma, 1e-6, 1e6), name, "sigma must be two ascending numbers above 0");
  const auto edit = [=](Canvas& canvas, Rng& rng) {
    canvas.gaussian_blur(kernel, draw(sigma, rng));
  };
  return as_op(Retouch{.name = std::move(name), .edit = edit, .random = true, .takes_alpha = true});
}

Op grayscale(int num_output_channels, const GrayscaleOptions& options) {
  std::string name =
      absl::StrCat("grayscale(", num_output_channels, options.as_pillow ? ", as_pillow)" : ")");
  require(num_output_channels == 1 || num_output_channels == 3, name,
          "the result must have 1 or 3 channels");
  const auto edit = [=](Canvas& canvas, Rng& /*rng*/) {
    canvas.make_grey(num_output_channels, options);
  };
  return as_op(Retouch{.name = std::move(name), .edit = edit, .channels = num_output_channels});
}

Op solarize(double threshold) {
  std::string name = StrFormat("solarize(%.9g)", threshold);
  require(threshold == 0 || (threshold >= 1 && threshold <= 256), name,
          "the threshold is a level from 0 to 256, and not a share");
  return fixed_edit(std::move(name), [=](Canvas& canvas) { canvas.solarize(threshold); });
}

Op posterize(int bits) {
  std::string name = absl::StrCat("posterize(", bits, ")");
  require(bits >= 0 && bits <= 8, name, "the bits must be from 0 to 8");
  return fixed_edit(std::move(name), [=](Canvas& canvas) { canvas.posterize(bits); });
}

Op sharpness(double factor) {
  std::string name = StrFormat("sharpness(%.9g)", factor);
  require(factor >= 0 && factor <= 255, name, "the factor must be from 0 to 255");
  return fixed_edit(std::move(name), [=](Canvas& canvas) { canvas.scale_sharpness(factor); });
}

Op equalize() { return fixed_edit("equalize", &Canvas::equalize); }

Op autocontrast() { return fixed_edit("autocontrast", &Canvas::autocontrast); }

}  // namespace headrace::image
