#include "headrace/operation.h"

#include "core/errors.h"

namespace headrace {

Op::Op(std::shared_ptr<const Operation> operation) : operation_(std::move(operation)) {
  internal::require(operation_ != nullptr, "Op", "the operation is null");
}

Op Op::on(std::string name) const {
  Op op = *this;
  op.path_.emplace_back(std::move(name));
  return op;
}

Op Op::on(std::size_t index) const {
  Op op = *this;
  op.path_.emplace_back(index);
  return op;
}

}  // namespace headrace
