#include "stages/mapping/detail/transform.h"

#include <algorithm>

#include "core/errors.h"
#include "core/fields.h"
#include "runtime/stack.h"

namespace headrace::internal {
namespace {

const FieldOperation& operation_of(const Transform::Step& step) {
  return *step.site.op.operation();
}

void check_result(const Transform::Step& step, const Element& result) {
  if (step.signature) check_signature(*step.signature, result);
  if (!step.described) return;
  const Spec& described = *step.described;
  const auto fits = [](const TensorSpec& spec, const Tensor& tensor) {
    return spec.accepts(tensor.spec());
  };
  if (&described.structure() != &result.structure() ||
      !std::ranges::equal(described.tensors(), result.tensors(), fits)) {
    fail(Code::kInvalidArgument, "apply_to_fields() gave ", result.to_string(),
         ", but describe_fields() said ", described.to_string());
  }
}

}  // namespace

bool Transform::takes_runs() const {
  return std::ranges::all_of(steps_, [](const Step& step) {
    const FieldOperation& operation = operation_of(step);
    return operation.takes_runs() && operation.random_sequences() == 0 && !step.signature;
  });
}

Transform Transform::charging(Account* account) const {
  Transform copy = *this;
  for (Step& step : copy.steps_) {
    if (step.account == nullptr) step.account = account;
  }
  return copy;
}

Transform Transform::then(const Transform& next) const {
  Transform both = *this;
  for (const Step& step : next.steps_) both.append(step);
  return both;
}

void Transform::append(Step step) {
  const FieldPath& path = step.site.op.path();
  if (!steps_.empty() && steps_.back().site.op.path() == path && !steps_.back().signature &&
      !steps_.back().is_named && !step.is_named) {
    Step& last = steps_.back();
    if (auto merged = operation_of(last).followed_by(operation_of(step).recipe())) {
      last.site.op = on_field_of(step.site.op, std::move(merged));
      last.signature = std::move(step.signature);
      last.described = std::move(step.described);
      step = std::move(last);
      steps_.pop_back();
    }
  }
  for (Step& earlier : steps_) {
    earlier.is_final &= operation_of(earlier).keeps_to_operand() &&
                        operation_of(step).keeps_to_operand() &&
                        earlier.site.op.path() != step.site.op.path();
  }
  step.is_final = true;
  steps_.push_back(std::move(step));
}

void Transform::apply(Item& item, BlockPool& memory,
                      const Destination& destination) const noexcept {
  for (const Step& step : steps_) {
    if (item.error || item.absent) return;
    std::optional<Span> span;
    if (step.account != nullptr) span.emplace(step.account);
    try {
      OperationCall call(
          step.site, item, memory,
          step.is_final ? destination : Destination{.run_size = destination.run_size});
      operation_of(step).apply_to_fields(call);
      if (destination.run_size == 0) check_result(step, item.element);
    } catch (...) {
      item.fail_in(step.name);
    }
  }
}

bool Transform::apply_to_run(const RowRun& run, BlockPool& memory, Destination destination,
                             Item& out) const noexcept {
  out.clear();
  try {
    if (run.table == nullptr) {
      out.element = run.columns;
    } else {
      allocate_batch(run.table->spec(), run.size(), memory, out.element);
      run.table->gather(run.rows, out.element, 0);
    }
  } catch (...) {
    return false;
  }
  destination.run_size = run.size();
  apply(out, memory, destination);
  return !out.error && std::ranges::all_of(out.element.tensors(), [&](const Tensor& column) {
    return column.shape().rank() > 0 && column.shape()[0] == run.size();
  });
}

}  // namespace headrace::internal
