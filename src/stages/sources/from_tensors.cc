#include "stages/sources/from_tensor_slices.h"

namespace headrace {

using namespace internal;

Dataset Dataset::from_tensors(Element element) {
  for (Tensor& tensor : element.tensors()) {
    const Shape shape = tensor.shape().batched(1);
    tensor = tensor.reshape(std::span(shape.begin(), shape.end()));
  }
  return slices("from_tensors", std::move(element));
}

}  // namespace headrace
