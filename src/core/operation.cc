#include "headrace/operation.h"

#include <set>

#include "absl/strings/str_join.h"
#include "core/errors.h"
#include "core/joint_operation.h"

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

Op Op::on(std::string name, const Companions& companions) const {
  return with(companions).on(std::move(name));
}

Op Op::on(std::size_t index, const Companions& companions) const {
  return with(companions).on(index);
}

Op Op::with(const Companions& companions) const {
  using internal::require;
  const auto& [boxes, masks, labels] = companions;
  std::set<std::string> names;
  for (const FieldNames* each : {&boxes, &masks, &labels}) names.insert(each->begin(), each->end());
  if (names.empty()) return *this;
  const std::string name = operation_->name();
  const auto* joint = dynamic_cast<const internal::JointOperation*>(operation_.get());
  require(joint != nullptr, name, "this moves no pixels, so it takes no boxes, masks or labels");
  require(boxes.size() <= 1, name, "the boxes must be one field");
  require(names.size() == boxes.size() + masks.size() + labels.size(), name,
          "a field is named twice");
  Op op = *this;
  op.operation_ = joint->with(companions);
  return op;
}

std::string internal::describe(const Companions& companions) {
  std::string text;
  const auto add = [&](const char* role, const FieldNames& names) {
    if (!names.empty())
      absl::StrAppend(&text, text.empty() ? " with " : ", ", role, "=", absl::StrJoin(names, "+"));
  };
  add("boxes", companions.boxes);
  add("masks", companions.masks);
  add("labels", companions.labels);
  return text;
}

}  // namespace headrace
