#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "core/device_operation.h"
#include "headrace/image.h"
#include "image/rows.h"

namespace headrace::image {

struct Normalization {
  // Throws if `image` is unfit.
  TensorSpec image_spec(const TensorSpec& image) const;

  // Writes the normalised rows of an `image` to `out`.
  std::unique_ptr<RowSink> sink(const TensorSpec& image, std::byte* out) const;

  std::string name;
  std::vector<float> mean;
  std::vector<float> std;
  NormalizeOptions options;
};

// image::normalize, for one image or a batch. A Pass before it takes its work over.
class Normalize final : public internal::DeviceOperation {
 public:
  // Unless it is known to be `batched`, a tensor of three dimensions is one image.
  Normalize(Normalization settings, bool batched)
      : settings_(std::move(settings)), batched_(batched) {}

  std::string name() const override { return settings_.name; }
  TensorSpec output_spec(const TensorSpec& input) const override;
  Tensor apply(const Tensor& input, OpContext& context) const override;
  std::shared_ptr<const Operation> for_batches() const override;
  internal::Standardization kernel(const TensorSpec& input) const override;

  const Normalization& settings() const { return settings_; }

 private:
  bool is_batch(const TensorSpec& input) const;
  TensorSpec image_of(const TensorSpec& input) const;

  Normalization settings_;
  bool batched_;
};

}  // namespace headrace::image
