// Sharing tensors with libtorch and others. Include DLPack's own header to look inside the result.
#pragma once

#include "headrace/device.h"
#include "headrace/tensor.h"

struct DLManagedTensor;

#pragma GCC visibility push(default)
namespace headrace {

// Shares the tensor's values, until the result's deleter is called on any thread. It first calls
// tensor.use_on(stream), so name the stream on which the consumer works. The consumer may write to
// a batch, but not to a row of a source. Throws for byte strings.
[[nodiscard]] DLManagedTensor* to_dlpack(const Tensor& tensor, Stream stream = {});

}  // namespace headrace
#pragma GCC visibility pop
