#pragma once

#include <string>

#include "stages/transform.h"

namespace headrace::internal {

// An operation that turns one tensor into a tuple or a dict of them.
class Expansion : public Operation {
 public:
  // The arguments that affect the result, and are too many for its name.
  virtual std::string identity() const = 0;

  // Throws if the input is unfit.
  virtual Spec expanded_spec(const TensorSpec& input) const = 0;

  // Makes the result in `out`, and its tensors at `destination` where they fit.
  virtual void expand(const Tensor& input, BlockPool& memory,
                      const Transform::Destination& destination, Element& out) const = 0;

  // Both throw.
  TensorSpec output_spec(const TensorSpec& input) const final;
  Tensor apply(const Tensor& input, OpContext& context) const final;
};

// For an Op of an Expansion: what it makes of a whole spec, and of a whole item.
Spec expanded_spec(const Op& op, const Spec& input);
Transform::Native expanding(const Op& op);

}  // namespace headrace::internal
