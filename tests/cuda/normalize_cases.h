// What the normalize kernel is checked on, both on a GPU and against the stand-in.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "tests/support/helpers.h"
#include "tests/support/photos.h"

namespace headrace::testing {

// Batches of (image, label, image), and an operation for the images.
inline std::vector<std::pair<Dataset, Op>> normalize_cases() {
  std::vector<std::pair<Dataset, Op>> cases;
  const Tensor colour = make_image(30, 33, 3);
  for (const Tensor& image :
       {colour, applied(ops::rescale(0.7), colour), make_image(30, 33, 1).reshape({30, 33})}) {
    const Dataset crops = Dataset::from_tensors(image).repeat().map(image::random_crop({17, 23}));
    const Dataset batches = Dataset::zip({crops, Dataset::range(23), crops}).batch(3);
    std::vector<float> mean = {123.675F, 116.28F, 103.53F};
    mean.resize(image.shape().rank() == 3 ? 3 : 1);
    for (const auto layout : {image::Layout::kHWC, image::Layout::kCHW}) {
      for (const DType dtype : {DType::kFloat32, DType::kFloat16, DType::kBFloat16})
        cases.emplace_back(batches, image::normalize(mean, {58.395F}, {layout, dtype}));
    }
  }
  return cases;
}

// The bytes of every tensor of a dataset on the host.
inline std::string bytes_of(const Dataset& dataset) {
  std::string bytes;
  for (const Element& element : dataset) {
    for (const Tensor& tensor : element.tensors())
      bytes.append(static_cast<const char*>(tensor.raw_data()), tensor.nbytes());
  }
  return bytes;
}

}  // namespace headrace::testing
