#include "absl/strings/str_format.h"
#include "image/ops/random_part.h"
#include "image/ops/tensors.h"

namespace headrace::image {
namespace {

class RandomErasing final : public Operation {
 public:
  explicit RandomErasing(const RandomErasingOptions& options) : options_(options) {}

  std::string name() const override {
    return absl::StrFormat("random_erasing(%.9g, %s, value=%.9g%s)", options_.probability,
                           describe_bounds(options_.scale, options_.ratio), options_.value,
                           options_.layout == Layout::kCHW ? ", CHW" : "");
  }

  TensorSpec output_spec(const TensorSpec& input) const override {
    check_image(input);
    check_layout(input.shape, options_.layout, kGiveTheLayout);
    return input;
  }

  Tensor apply(const Tensor& input, OpContext& context) const override {
    Rng rng = context.rng(0);
    if (!rng.bernoulli(options_.probability)) return input;
    const Planes planes(input.shape(), options_.layout);
    const std::optional<Rect> part = random_part(planes.size, options_.scale, options_.ratio, rng);
    if (!part) return input;
    return internal::visit_number(input.dtype(), [&]<typename T>(T /*type*/) {
      return context.build<T>(input.shape(), [&](std::span<T> out) {
        std::ranges::copy(input.values<T>(), out.begin());
        const T value = internal::convert<T>(options_.value);
        planes.for_each_run(*part, [&](std::int64_t first, std::int64_t length) {
          std::fill_n(&out[first], length, value);
        });
      });
    });
  }

  bool refuses_batches() const override { return true; }
  int random_sequences() const override { return 1; }

 private:
  RandomErasingOptions options_;
};

}  // namespace

Op random_erasing(const RandomErasingOptions& options) {
  auto erasing = std::make_shared<RandomErasing>(options);
  internal::require(options.probability >= 0 && options.probability <= 1, erasing->name(),
                    "the probability must be from 0 to 1");
  check_bounds(erasing->name(), options.scale, options.ratio);
  return Op(std::move(erasing));
}

}  // namespace headrace::image
