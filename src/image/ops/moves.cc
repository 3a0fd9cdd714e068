#include <algorithm>
#include <cmath>
#include <ranges>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "core/errors.h"
#include "image/ops/chain.h"
#include "image/ops/random_part.h"
#include "image/ops/tensors.h"

namespace headrace::image {
namespace {

using internal::fail;
using internal::require;

// Returns the operation's name.
std::string check_size(const char* operation, Size size, const std::string& more_arguments = "") {
  std::string name =
      absl::StrCat(operation, "(", size.height, "x", size.width, more_arguments, ")");
  require(std::min(size.height, size.width) >= 1 && std::max(size.height, size.width) <= kMaxSide,
          name, "each side must be from 1 to 65535");
  return name;
}

Size with_shorter_side(Size size, std::int64_t side, std::optional<std::int64_t> max_size) {
  if (size.height == kUnknown || size.width == kUnknown) return kUnknown;
  std::int64_t longer =
      side * std::max(size.height, size.width) / std::min(size.height, size.width);
  if (max_size && longer > *max_size) {
    side = std::max<std::int64_t>(*max_size * side / longer, 1);
    longer = *max_size;
  }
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
  return as_op(
      Move{.name = std::move(name),
           .size = size,
           .draw = [=](Size input,
                       Rng& /*rng*/) { return Change{Rect::of(input), size(input), method}; },
           .resizing = method});
}

}  // namespace

Op resize(std::int64_t shorter_side, const ResizeOptions& options) {
  check_size("resize", shorter_side);
  std::string name = absl::StrCat("resize(", shorter_side, argument(options.method));
  if (options.max_size) absl::StrAppend(&name, ", max_size=", *options.max_size);
  name += ")";
  require(options.max_size.value_or(kMaxSide) >= shorter_side, name,
          "max_size must be at least the size");
  return resize_by(
      std::move(name),
      [=](Size input) { return with_shorter_side(input, shorter_side, options.max_size); },
      options.method);
}

Op resize(Size size, const ResizeOptions& options) {
  require(!options.max_size, "resize", "max_size goes with one number, the shorter side");
  return resize_by(
      check_size("resize", size, argument(options.method)), [=](Size /*input*/) { return size; },
      options.method);
}

Op center_crop(Size size) {
  return as_op(Move{.name = check_size("center_crop", size),
                    .size = [=](Size input) { return check_fit(input, size, 0); },
                    .draw = [=](Size input, Rng& /*rng*/) { return Change{middle(input, size)}; }});
}

Op random_crop(Size size, const RandomCropOptions& options) {
  const std::int64_t padding = options.padding;
  std::string arguments = padding != 0 ? absl::StrCat(", padding=", padding) : "";
  if (options.pad_if_needed) arguments += ", pad_if_needed";
  std::string name =
      check_size("random_crop", size, arguments + describe_fills(options.fill, options.mask_fill));
  require(padding >= 0 && padding <= kMaxSide, name, "the padding must be from 0 to 65535");
  const auto draw = [=](Size input, Rng& rng) {
    const auto start = [&](std::int64_t side, std::int64_t wanted) {
      const std::int64_t margin = padding + std::max<std::int64_t>(wanted - side - 2 * padding, 0);
      return rng.integer(-margin, side + margin - wanted + 1);
    };
    return Change{{start(input.height, size.height), start(input.width, size.width), size.height,
                   size.width}};
  };
  const bool pads = padding > 0 || options.pad_if_needed;
  return as_op(Move{.name = std::move(name),
                    .size =
                        [=](Size input) {
                          return options.pad_if_needed ? size : check_fit(input, size, padding);
                        },
                    .draw = draw,
                    .random = true,
                    .fill = pads ? std::optional(options.fill) : std::nullopt,
                    .followers = {.mask_fill = options.mask_fill}});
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
  return as_op(Move{.name = std::move(name),
                    .size = [=](Size /*input*/) { return size; },
                    .draw = draw,
                    .random = true,
                    .resizing = options.method});
}

Op random_flip(const RandomFlipOptions& options) {
  const std::vector<std::int64_t>& order = options.keypoint_order;
  std::string arguments = options.vertical ? ", vertical" : "";
  if (options.probability != 0.5) absl::StrAppendFormat(&arguments, ", %.9g", options.probability);
  if (!order.empty()) arguments += ", keypoint_order=" + absl::StrJoin(order, ":");
  std::string name = arguments.empty() ? "random_flip" : "random_flip(" + arguments.substr(2) + ")";
  require(options.probability >= 0 && options.probability <= 1, name,
          "the probability must be from 0 to 1");
  require(std::ranges::is_permutation(order, std::views::iota(std::int64_t{0}, std::ssize(order))),
          name, "keypoint_order must have the number of each keypoint once, from 0 on");
  const auto draw = [vertical = options.vertical, probability = options.probability](Size input,
                                                                                     Rng& rng) {
    const bool flips = rng.bernoulli(probability);
    return Change{
        .part = Rect::of(input), .flip = flips && !vertical, .flip_rows = flips && vertical};
  };
  return as_op(Move{.name = std::move(name),
                    .size = [](Size input) { return input; },
                    .draw = draw,
                    .random = true,
                    .blocks_resizing = true,
                    .followers = {.keypoint_order = order}});
}

}  // namespace headrace::image
