#include "absl/strings/str_format.h"
#include "image/ops/chain.h"
#include "image/ops/random_part.h"
#include "image/ops/tensors.h"

namespace headrace::image {

void Erasing::apply(const TensorSpec& image, Rng rng, std::byte* values) const {
  if (!rng.bernoulli(options.probability)) return;
  const Planes planes(image.shape, options.layout);
  const std::optional<Rect> part = random_part(planes.size, options.scale, options.ratio, rng);
  if (!part) return;
  internal::visit_number(image.dtype, [&]<typename T>(T /*type*/) {
    const T value = internal::convert<T>(options.value);
    planes.for_each_run(*part, [&](std::int64_t first, std::int64_t length) {
      std::fill_n(reinterpret_cast<T*>(values) + first, length, value);
    });
  });
}

Op random_erasing(const RandomErasingOptions& options) {
  std::string name = absl::StrFormat("random_erasing(%.9g, %s, value=%.9g%s)", options.probability,
                                     describe_bounds(options.scale, options.ratio), options.value,
                                     options.layout == Layout::kCHW ? ", CHW" : "");
  internal::require(options.probability >= 0 && options.probability <= 1, name,
                    "the probability must be from 0 to 1");
  check_bounds(name, options.scale, options.ratio);
  auto chain = std::make_shared<Chain>();
  chain->erasing = {std::move(name), options};
  return Op(std::move(chain));
}

}  // namespace headrace::image
