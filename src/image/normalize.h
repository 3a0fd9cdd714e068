#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "headrace/image.h"
#include "image/rows.h"

namespace headrace::image {

struct Normalization {
  // Throws if `image` is unfit.
  TensorSpec output_spec(const TensorSpec& image) const;

  // Writes the normalised rows of an `image` to `out`.
  std::unique_ptr<RowSink> sink(const TensorSpec& image, std::byte* out) const;

  std::string name;
  std::vector<float> mean;
  std::vector<float> std;
  NormalizeOptions options;
};

}  // namespace headrace::image
