#pragma once

#include <memory>

#include "core/standardization.h"
#include "headrace/operation.h"

namespace headrace::internal {

// An operation that may follow to_device.
class DeviceOperation : public Operation {
 public:
  // The same operation, for inputs that are known to be batches.
  virtual std::shared_ptr<const Operation> for_batches() const = 0;

  // What gives the result of apply() on a GPU, for an input that output_spec() has accepted. The
  // addresses are left for the caller. Throws if it cannot be done.
  virtual Standardization kernel(const TensorSpec& input) const = 0;
};

}  // namespace headrace::internal
