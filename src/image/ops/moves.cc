#include <algorithm>
#include <cmath>

#include "core/errors.h"
#include "image/ops/chain.h"
#include "image/ops/random_part.h"

namespace headrace::image {
namespace {

using internal::fail;
using internal::require;

Op as_op(Move move) {
  auto chain = std::make_shared<Chain>();
  chain->moves.push_back(std::move(move));
  return Op(std::move(chain));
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
    fail(Code::kResourceExhausted, "the longer side would be ", longer, " pixels, which is over ",
         kMaxSide);
  return size.height <= size.width ? Size(side, longer) : Size(longer, side);
}

// For a name.
std::string argument(ResizeMethod method) {
  return method == ResizeMethod::kBilinear  ? ""
         : method == ResizeMethod::kBicubic ? ", bicubic"
                                            : ", nearest";
}

// Throws unless `part` fits in `image` with `padding` all round.
Size check_fit(Size image, Size part, std::int64_t padding) {
  if ((image.height != kUnknown && image.height + 2 * padding < part.height) ||
      (image.width != kUnknown && image.width + 2 * padding < part.width)) {
    fail(Code::kInvalidArgument, "the image is only ", image.height, "x", image.width,
         "; resize it first");
  }
  return part;
}

// Half a pixel is rounded to an even offset, as in torchvision, so that accuracies can be compared.
Rect middle(Size image, Size part) {
  const auto half = [](std::int64_t spare) { return spare / 2 + (spare % 4 == 3 ? 1 : 0); };
  return {half(image.height - part.height), half(image.width - part.width), part.height,
          part.width};
}

// A random part, or else the largest middle part whose shape is allowed.
Rect random_crop_of(Size image, const RandomResizedCropOptions& options, Rng& rng) {
  if (const auto part = random_part(image, options.scale, options.ratio, rng)) return *part;
  const auto height = static_cast<double>(image.height);
  const auto width = static_cast<double>(image.width);
  return middle(image, {std::llround(std::clamp(width / options.ratio[0], 1.0, height)),
                        std::llround(std::clamp(height * options.ratio[1], 1.0, width))});
}

Op resize_by(std::string name, const std::function<Size(Size)>& size, ResizeMethod method) {
  return as_op({.name = std::move(name),
                .size = size,
                .draw = [=](Size input,
                            Rng& /*rng*/) { return Change{Rect::of(input), size(input), method}; },
                .resizing = method});
}

}  // namespace

Op resize(std::int64_t shorter_side, const ResizeOptions& options) {
  check_size("resize", shorter_side);
  return resize_by(
      absl::StrCat("resize(", shorter_side, argument(options.method), ")"),
      [=](Size input) { return with_shorter_side(input, shorter_side); }, options.method);
}

Op resize(Size size, const ResizeOptions& options) {
  return resize_by(
      check_size("resize", size, argument(options.method)), [=](Size /*input*/) { return size; },
      options.method);
}

Op center_crop(Size size) {
  return as_op({.name = check_size("center_crop", size),
                .size = [=](Size input) { return check_fit(input, size, 0); },
                .draw = [=](Size input, Rng& /*rng*/) { return Change{middle(input, size)}; }});
}

Op random_crop(Size size, const RandomCropOptions& options) {
  const std::int64_t padding = options.padding;
  std::string name =
      check_size("random_crop", size, padding != 0 ? absl::StrCat(", padding=", padding) : "");
  require(padding >= 0 && padding <= kMaxSide, name, "the padding must be from 0 to 65535");
  const auto draw = [=](Size input, Rng& rng) {
    return Change{{rng.integer(-padding, input.height + padding - size.height + 1),
                   rng.integer(-padding, input.width + padding - size.width + 1), size.height,
                   size.width}};
  };
  return as_op({.name = std::move(name),
                .size = [=](Size input) { return check_fit(input, size, padding); },
                .draw = draw,
                .random = true,
                .blocks_resizing = padding > 0});
}

Op random_resized_crop(Size size, const RandomResizedCropOptions& options) {
  const RandomResizedCropOptions usual;
  const std::string bounds = options.scale == usual.scale && options.ratio == usual.ratio
                                 ? ""
                                 : ", " + describe_bounds(options.scale, options.ratio);
  std::string name = check_size("random_resized_crop", size, bounds + argument(options.method));
  check_bounds(name, options.scale, options.ratio);
  const auto draw = [=](Size input, Rng& rng) {
    return Change{random_crop_of(input, options, rng), size, options.method};
  };
  return as_op({.name = std::move(name),
                .size = [=](Size /*input*/) { return size; },
                .draw = draw,
                .random = true,
                .resizing = options.method});
}

Op random_flip() {
  const auto draw = [](Size input, Rng& rng) {
    return Change{.part = Rect::of(input), .flip = rng.bernoulli()};
  };
  return as_op({.name = "random_flip",
                .size = [](Size input) { return input; },
                .draw = draw,
                .random = true,
                .blocks_resizing = true});
}

}  // namespace headrace::image
