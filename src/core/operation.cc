#include "headrace/operation.h"

#include <set>

#include "absl/strings/str_join.h"
#include "core/errors.h"
#include "core/fields.h"

namespace headrace {

void Operation::describe_fields(FieldSpecs& specs) const {
  TensorSpec& operand = specs.operand();
  operand = output_spec(operand);
}

void Operation::apply_to_fields(Fields& fields) const {
  Tensor& operand = fields.operand();
  const TensorSpec promised = output_spec(operand.spec());
  operand = apply(operand, fields);
  if (!promised.accepts(operand.spec())) {
    internal::fail(Code::kInvalidArgument, "apply() gave ", operand.spec().to_string(),
                   ", but output_spec() said ", promised.to_string());
  }
}

FieldNames::FieldNames(std::initializer_list<int> indices) {
  for (const int index : indices) names_.push_back(std::to_string(index));
}

Op::Op(std::shared_ptr<const FieldOperation> operation) : operation_(std::move(operation)) {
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

Op Op::on(std::string name, const Companions& companions) const {
  return with(companions).on(std::move(name));
}

Op Op::on(std::size_t index, const Companions& companions) const {
  return with(companions).on(index);
}

Op Op::with(const Companions& companions) const {
  using internal::require;
  std::set<std::string> names;
  std::size_t count = 0;
  for (const FieldNames* each :
       {&companions.boxes, &companions.masks, &companions.labels, &companions.keypoints}) {
    names.insert(each->names().begin(), each->names().end());
    count += each->names().size();
  }
  if (names.empty()) return *this;
  const std::string name = operation_->name();
  Op op = *this;
  op.operation_ = operation_->with(companions);
  require(op.operation_ != nullptr, name,
          "this moves no pixels, so it takes no boxes, masks, labels or keypoints");
  require(companions.boxes.names().size() <= 1, name, "the boxes must be one field");
  require(names.size() == count, name, "a field is named twice");
  return op;
}

std::string internal::describe(const Companions& companions) {
  std::string text;
  const auto add = [&](const char* role, const FieldNames& fields) {
    const std::vector<std::string>& names = fields.names();
    if (!names.empty())
      absl::StrAppend(&text, text.empty() ? " with " : ", ", role, "=", absl::StrJoin(names, "+"));
  };
  add("boxes", companions.boxes);
  add("masks", companions.masks);
  add("labels", companions.labels);
  add("keypoints", companions.keypoints);
  return text;
}

}  // namespace headrace
