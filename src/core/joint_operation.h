#pragma once

#include <functional>
#include <memory>
#include <string>

#include "headrace/operation.h"

namespace headrace::internal {

// An operation that works with what is around it: fields beside its operand, or the next operation.
class JointOperation : public Operation {
 public:
  // Finds the spec of a field by the name that Companions give it.
  using Siblings = std::function<TensorSpec&(const std::string&)>;

  // The same operation, for those fields. Throws if it has no use for them.
  virtual std::shared_ptr<const Operation> with(const Companions& companions) const = 0;

  // Does for them what output_spec(), which has accepted `input`, does for the operand.
  virtual void describe_companions(const TensorSpec& input, const Siblings& siblings) const = 0;

  // Whether a row of its result depends on other rows of the batch.
  virtual bool mixes_rows() const { return false; }

  // One operation that gives exactly the results and errors of this one followed by `next`, or
  // null. Its random sequences are this one's followed by those of `next`, and it must put the
  // name of the operation at fault in each Error's stage.
  virtual std::shared_ptr<const Operation> merge(const Operation& /*next*/) const { return {}; }
};

// What the context of every call in a pipeline really is.
class JointContext : public OpContext {
 public:
  static JointContext& of(OpContext& context) { return dynamic_cast<JointContext&>(context); }

  // A field beside the operand, for the call to replace. Throws if there is none.
  virtual Tensor& sibling(const std::string& name) = 0;

 protected:
  ~JointContext() = default;
};

// What they add to an operation's name, such as " with boxes=box, labels=class".
std::string describe(const Companions& companions);

}  // namespace headrace::internal
