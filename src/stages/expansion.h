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

  // As a Transform::RunWise. It requires that every size of the result is known.
  virtual void expand_run(const Tensor& run, const Transform::Destination& destination) const = 0;

  // Both throw.
  TensorSpec output_spec(const TensorSpec& input) const final;
  Tensor apply(const Tensor& input, OpContext& context) const final;
};

// For an Op of an Expansion: what it makes of a whole spec, and the way to apply it in `step`.
Spec expanded_spec(const Op& op, const Spec& input);
void set_expansion(const Op& op, Transform::Step& step);

}  // namespace headrace::internal
