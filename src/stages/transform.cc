#include "stages/transform.h"

#include <algorithm>

#include "core/errors.h"
#include "core/joint_operation.h"
#include "core/tensors.h"

namespace headrace::internal {
namespace {

class CallContext final : public JointContext {
 public:
  // `column` is the batch's tensor for the result, or null.
  CallContext(const Transform::Step& step, const Op& op, Item& item, BlockPool& memory,
              const Tensor* column, std::int64_t row)
      : op_(op), item_(item), step_(step), memory_(memory), column_(column), row_(row) {}

  Rng rng(int index) const override {
    // Any other sequence belongs to another stage.
    if (index < 0 || index >= op_.operation()->random_sequences()) {
      fail(Code::kFailedPrecondition, "apply() asked for rng(", index,
           "); override random_sequences() to return more than that");
    }
    return item_.key.rng(step_.random_stage + index);
  }

  void set_file(const Tensor& path) override {
    item_.from.set_file(path);
    if (step_.file_watchers != nullptr) step_.file_watchers->tell(item_.from.file);
  }

  Tensor& sibling(const std::string& name) override {
    return item_.element.tensors()[find_sibling(op_, item_.element.structure(), name)];
  }

 private:
  Tensor allocate(const TensorSpec& spec) override {
    const Tensor* column = std::exchange(column_, nullptr);
    if (column != nullptr && is_row_of(spec, column->spec())) return column->row(row_);
    return internal::allocate(memory_, spec);
  }

  const Op& op_;
  Item& item_;
  const Transform::Step& step_;
  BlockPool& memory_;
  const Tensor* column_;
  std::int64_t row_;
};

void apply_op(const Transform::Step& step, const Op& op, Item& item, BlockPool& memory,
              const Transform::Destination& destination) {
  const Structure& structure = item.element.structure();
  const std::size_t index = find_operand(op, structure);
  Tensor& tensor = item.element.tensors()[index];
  const TensorSpec promised = op.operation()->output_spec(tensor.spec());

  const Element* batch = destination.batch;
  const bool in_place = step.is_final && batch != nullptr && &batch->structure() == &structure &&
                        promised.shape.rank() > 0;
  CallContext context(step, op, item, memory, in_place ? &batch->tensors()[index] : nullptr,
                      destination.row);
  tensor = op.operation()->apply(tensor, context);
  if (!promised.accepts(tensor.spec())) {
    fail(Code::kInvalidArgument, "apply() gave ", tensor.spec().to_string(),
         ", but output_spec() said ", promised.to_string());
  }
}

}  // namespace

bool Transform::elementwise() const {
  return std::ranges::all_of(steps_, [](const Step& step) {
    return step.op && step.op->operation()->elementwise() && !step.signature;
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
  step.is_final = true;
  if (!steps_.empty()) {
    Step& last = steps_.back();
    if (last.op && step.op && last.op->path() == step.op->path() && !last.signature) {
      const auto* joint = dynamic_cast<const JointOperation*>(last.op->operation().get());
      if (auto merged = joint != nullptr ? joint->merge(*step.op->operation()) : nullptr) {
        last.op = on_field_of(*step.op, std::move(merged));
        last.signature = std::move(step.signature);
        return;
      }
    }
  }
  for (Step& earlier : steps_) {
    if (!step.op || !earlier.op || earlier.op->path() == step.op->path()) earlier.is_final = false;
  }
  steps_.push_back(std::move(step));
}

void Transform::apply(Item& item, BlockPool& memory,
                      const Destination& destination) const noexcept {
  for (const Step& step : steps_) {
    if (item.error || item.absent) return;
    std::optional<Span> span;
    if (step.account != nullptr) span.emplace(step.account);
    try {
      if (step.op) {
        apply_op(step, *step.op, item, memory, destination);
      } else if (step.native) {
        step.native(item, memory, step.is_final ? destination : Destination{});
      } else {
        Rng rng = item.key.rng(step.random_stage);
        item.element = step.function(item.element, rng);
      }
      if (step.signature) check_signature(*step.signature, item.element);
    } catch (...) {
      item.fail_in(step.name);
    }
  }
}

void Transform::apply_to_run(Item& run, BlockPool& memory,
                             const Destination& destination) const noexcept {
  const Step& step = steps_.front();
  const Tensor rows = run.element.tensor();
  try {
    const Span span(step.account);
    return step.run_wise(rows, destination);
  } catch (...) {
    run.fail_in(step.name);
  }
  // Only a row by itself gives the error with its own origin.
  for (std::int64_t i = 0; rows.shape().rank() > 0 && i < rows.shape()[0]; ++i) {
    Item row{rows.row(i), run.key, run.from};
    row.from.index += i;
    apply(row, memory, {});
    if (row.error) return std::swap(run, row);
  }
}

std::size_t find_operand(const Op& op, const Structure& structure) {
  const Structure* part = &structure;
  std::size_t index = 0;
  for (const auto& key : op.path()) {
    const Structure::Child& child = std::visit(
        [&](const auto& name) -> const Structure::Child& { return part->child(name); }, key);
    index += child.offset;
    part = child.structure;
  }
  if (part->kind() != Structure::Kind::kTensor) {
    fail(Code::kInvalidArgument, "this applies to one tensor, but got ", part->to_string(),
         "; choose a field with .on()");
  }
  return index;
}

std::size_t find_sibling(const Op& op, const Structure& structure, const std::string& name) {
  std::string path;
  for (const auto& key : std::span(op.path()).first(op.path().size() - 1))
    std::visit([&](const auto& part) { absl::StrAppend(&path, part, "."); }, key);
  path += name;
  const std::size_t operand = find_operand(op, structure);
  for (std::size_t i = 0; i < structure.tensor_count(); ++i) {
    if (i != operand && structure.path(i) == path) return i;
  }
  fail(Code::kInvalidArgument, "there is no tensor \"", path, "\" beside the image in ",
       structure.to_string());
}

Op on_field_of(const Op& op, std::shared_ptr<const Operation> operation) {
  Op result(std::move(operation));
  for (const auto& key : op.path())
    result = std::visit([&](const auto& name) { return result.on(name); }, key);
  return result;
}

}  // namespace headrace::internal
