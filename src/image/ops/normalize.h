// image::normalize, by itself and as the last step of a Chain.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "core/memory/standardization.h"
#include "headrace/image.h"
#include "image/render/rows.h"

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

// image::normalize, for one image or a batch. A Chain before it takes its work over.
class Normalize final : public Operation {
 public:
  // Unless it is known to be `batched`, a tensor of three dimensions is one image.
  Normalize(Normalization settings, bool batched)
      : settings_(std::move(settings)), batched_(batched) {}

  std::string name() const override { return settings_.name; }
  TensorSpec output_spec(const TensorSpec& input) const override;
  Tensor apply(const Tensor& input, OpContext& context) const override;
  std::shared_ptr<const FieldOperation> for_batches() const override;
  std::any recipe() const override { return settings_; }
  bool runs_on_device() const override { return true; }
  void plan_kernel(const TensorSpec& input, internal::Standardization& kernel) const override;

 private:
  bool is_batch(const TensorSpec& input) const;
  TensorSpec image_of(const TensorSpec& input) const;

  Normalization settings_;
  bool batched_;
};

}  // namespace headrace::image
