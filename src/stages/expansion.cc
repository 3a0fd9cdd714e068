#include "stages/expansion.h"

#include "core/errors.h"
#include "core/tensors.h"

namespace headrace::internal {
namespace {

// `whole`, with its tensor number `index` replaced by `value`.
template <typename Leaf>
Nested<Leaf> replaced(const Nested<Leaf>& whole, std::size_t index, const Nested<Leaf>& value) {
  const Structure& structure = whole.structure();
  if (structure.kind() == Structure::Kind::kTensor) return value;
  std::vector<Structure::Child> children;
  std::vector<Leaf> leaves;
  for (const Structure::Child& child : structure.children()) {
    const auto own = whole.tensors().subspan(child.offset, child.structure->tensor_count());
    Nested<Leaf> part(*child.structure, {own.begin(), own.end()});
    if (index >= child.offset && index - child.offset < part.tensors().size()) {
      part = replaced(part, index - child.offset, value);
    }
    children.push_back({child.name, &part.structure()});
    std::ranges::move(part.tensors(), std::back_inserter(leaves));
  }
  return {Tensors::structure(structure.kind(), std::move(children)), std::move(leaves)};
}

const Expansion& expansion_of(const Op& op) {
  return static_cast<const Expansion&>(*op.operation());
}

[[noreturn]] void fail_as_not_one_tensor() {
  fail(Code::kFailedPrecondition, "the result is not one tensor, so only map can apply this");
}

}  // namespace

TensorSpec Expansion::output_spec(const TensorSpec& /*input*/) const { fail_as_not_one_tensor(); }

Tensor Expansion::apply(const Tensor& /*input*/, OpContext& /*context*/) const {
  fail_as_not_one_tensor();
}

Spec expanded_spec(const Op& op, const Spec& input) {
  const std::size_t index = find_operand(op, input.structure());
  return replaced(input, index, expansion_of(op).expanded_spec(input.tensors()[index]));
}

void set_expansion(const Op& op, Transform::Step& step) {
  if (op.path().empty()) {
    step.run_wise = [op](const Tensor& run, const Transform::Destination& destination) {
      expansion_of(op).expand_run(run, destination);
    };
  }
  step.native = [op](Item& item, BlockPool& memory, const Transform::Destination& destination) {
    const std::size_t index = find_operand(op, item.element.structure());
    const Tensor input = std::move(item.element.tensors()[index]);
    if (op.path().empty()) return expansion_of(op).expand(input, memory, destination, item.element);
    Element value;
    expansion_of(op).expand(input, memory, {}, value);
    item.element = replaced(item.element, index, value);
  };
}

}  // namespace headrace::internal
