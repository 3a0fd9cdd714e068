#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "core/errors.h"
#include "image/pass.h"

namespace headrace::image {
namespace {

using internal::fail;
using internal::require;

Op as_op(Move move) {
  auto pass = std::make_shared<Pass>();
  pass->moves.push_back(std::move(move));
  return Op(std::move(pass));
}

// Returns the operation's name.
std::string check_size(const char* operation, Size size, const std::string& more_arguments = "") {
  std::string name =
      absl::StrCat(operation, "(", size.height, "x", size.width, more_arguments, ")");
  require(std::min(size.height, size.width) >= 1 && std::max(size.height, size.width) <= kMaxSide,
          name, "each side must be from 1 to 65535");
  return name;
}

Size with_shorter_side(Size size, std::int64_t side) {
  if (size.height == kUnknown || size.width == kUnknown) return kUnknown;
  const std::int64_t longer =
      side * std::max(size.height, size.width) / std::min(size.height, size.width);
  if (longer > kMaxSide)
    fail(Code::kResourceExhausted, "the longer side would be ", longer, " pixels");
  return size.height <= size.width ? Size(side, longer) : Size(longer, side);
}

// An odd pixel left over goes below and to the right.
Rect middle(Size image, Size part) {
  return {(image.height - part.height) / 2, (image.width - part.width) / 2, part.height,
          part.width};
}

// Ten tries at a random area and shape, then the largest middle part whose shape is allowed.
Rect random_part(Size image, const RandomResizedCropOptions& options, Rng& rng) {
  const auto height = static_cast<double>(image.height);
  const auto width = static_cast<double>(image.width);
  for (int attempt = 0; attempt < 10; ++attempt) {
    const double area = height * width * rng.uniform(options.scale[0], options.scale[1]);
    const double ratio = rng.log_uniform(options.ratio[0], options.ratio[1]);
    const std::int64_t rows = std::llround(std::sqrt(area / ratio));
    const std::int64_t columns = std::llround(std::sqrt(area * ratio));
    if (rows < 1 || rows > image.height || columns < 1 || columns > image.width) continue;
    return {rng.integer(0, image.height - rows + 1), rng.integer(0, image.width - columns + 1),
            rows, columns};
  }
  return middle(image, {std::llround(std::clamp(width / options.ratio[0], 1.0, height)),
                        std::llround(std::clamp(height * options.ratio[1], 1.0, width))});
}

}  // namespace

Op resize(std::int64_t shorter_side) {
  check_size("resize", shorter_side);
  return as_op(
      {.name = absl::StrCat("resize(", shorter_side, ")"),
       .size = [=](Size input) { return with_shorter_side(input, shorter_side); },
       .apply = [=](View& view,
                    Rng& /*rng*/) { view.resize(with_shorter_side(view.size(), shorter_side)); },
       .resizes = true});
}

Op resize(Size size) {
  return as_op({.name = check_size("resize", size),
                .size = [=](Size /*input*/) { return size; },
                .apply = [=](View& view, Rng& /*rng*/) { view.resize(size); },
                .resizes = true});
}

Op center_crop(Size size) {
  const auto check = [=](Size input) {
    if ((input.height != kUnknown && input.height < size.height) ||
        (input.width != kUnknown && input.width < size.width)) {
      fail(Code::kInvalidArgument, "the image is only ", input.height, "x", input.width,
           "; resize it first");
    }
    return size;
  };
  return as_op({.name = check_size("center_crop", size),
                .size = check,
                .apply = [=](View& view, Rng& /*rng*/) { view.crop(middle(view.size(), size)); }});
}

Op random_resized_crop(Size size, const RandomResizedCropOptions& options) {
  const auto& [scale, ratio] = options;
  const bool usual =
      scale == RandomResizedCropOptions().scale && ratio == RandomResizedCropOptions().ratio;
  std::string name = check_size("random_resized_crop", size,
                                usual ? ""
                                      : absl::StrFormat(", scale=%.9g:%.9g, ratio=%.9g:%.9g",
                                                        scale[0], scale[1], ratio[0], ratio[1]));
  require(0 < scale[0] && scale[0] <= scale[1] && scale[1] <= 1, name,
          "scale must be two ascending shares, above 0 and at most 1");
  require(0 < ratio[0] && ratio[0] <= ratio[1] && std::isfinite(ratio[1]), name,
          "ratio must be two ascending numbers above 0");
  return as_op({.name = std::move(name),
                .size = [=](Size /*input*/) { return size; },
                .apply =
                    [=](View& view, Rng& rng) {
                      view.crop(random_part(view.size(), options, rng));
                      view.resize(size);
                    },
                .random = true,
                .resizes = true});
}

Op random_flip() {
  return as_op({.name = "random_flip",
                .size = [](Size input) { return input; },
                .apply = [](View& view, Rng& rng) { view.flipped ^= rng.bernoulli(); },
                .random = true,
                .flips = true});
}

}  // namespace headrace::image
