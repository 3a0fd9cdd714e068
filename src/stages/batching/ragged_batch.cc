#include <algorithm>

#include "core/tensors.h"
#include "runtime/stack.h"
#include "stages/batching/batch.h"
#include "stages/replicas/for_replica.h"

namespace headrace {
namespace internal {
namespace {

// With no spec, any field that has a first size may vary in it.
bool is_ragged(const TensorSpec& field, bool is_declared) {
  return field.shape.rank() > 0 && (!is_declared || field.shape[0] == kUnknown);
}

template <typename Leaf>
Nested<Leaf> ragged_pair(Leaf values, Leaf row_splits) {
  return Nested<Leaf>::dict({{"values", std::move(values)}, {"row_splits", std::move(row_splits)}});
}

// `structure`, with `part(i)` in place of its tensor i.
template <typename Leaf>
Nested<Leaf> with_parts(const Structure& structure, const auto& part, std::size_t first = 0) {
  if (structure.kind() == Structure::Kind::kTensor) return part(first);
  std::vector<std::pair<std::string, Nested<Leaf>>> named;
  for (const Structure::Child& child : structure.children())
    named.emplace_back(child.name, with_parts<Leaf>(*child.structure, part, first + child.offset));
  if (structure.kind() == Structure::Kind::kDict) return Nested<Leaf>::dict(std::move(named));
  std::vector<Nested<Leaf>> parts;
  for (auto& [name, value] : named) parts.push_back(std::move(value));
  return Nested<Leaf>::tuple(std::move(parts));
}

// Field `index` of all the rows, end to end, in the shape `whole`.
Tensor end_to_end(std::span<const Item> rows, std::size_t index, const TensorSpec& whole,
                  BlockPool& memory) {
  if (is_string(whole.dtype)) {
    std::vector<std::string_view> strings;
    for (const Item& row : rows) {
      const Tensor& field = row.element.tensors()[index];
      if (field.shape().count() > 0)
        std::ranges::copy(field.values<std::string_view>(), std::back_inserter(strings));
    }
    return Tensors::copy_strings(whole, strings);
  }
  Tensor values = allocate(memory, whole);
  std::byte* out = Tensors::writable(values);
  for (const Item& row : rows) {
    const Tensor& field = row.element.tensors()[index];
    out = std::copy_n(Tensors::writable(field), array_bytes(field.spec()), out);
  }
  return values;
}

// An empty list from Python has no dtype of its own, so the first row with values decides.
Element ragged_field(std::span<const Item> rows, std::size_t index, bool is_declared_ragged,
                     bool has_spec, BlockPool& memory) {
  const auto field_of = [&](const Item& row) -> const Tensor& {
    return row.element.tensors()[index];
  };
  const auto filled = std::ranges::find_if(
      rows, [&](const Item& row) { return field_of(row).shape().count() > 0; });
  const TensorSpec model = field_of(filled != rows.end() ? *filled : rows.front()).spec();
  const bool ragged = has_spec ? is_declared_ragged : is_ragged(model, false);
  const TensorSpec wanted{ragged ? model.shape.row().batched(kUnknown) : model.shape, model.dtype};
  std::vector<std::int64_t> splits = {0};
  for (std::size_t row = 0; row < rows.size(); ++row) {
    const Tensor& own = field_of(rows[row]);
    if (!wanted.accepts(own.spec()) && !(ragged && own.shape() == Shape{0})) {
      fail(Code::kInvalidArgument, field_name(rows[0].element.structure(), index), " is ",
           own.spec().to_string(), whereabouts(rows, row), ", but ", model.to_string(),
           " in another; only the first size may vary, so use padded_batch");
    }
    splits.push_back(splits.back() + (ragged ? own.shape()[0] : 1));
  }
  const Shape shape = (ragged ? model.shape.row() : model.shape).batched(splits.back());
  Tensor values = end_to_end(rows, index, {shape, model.dtype}, memory);
  return ragged ? ragged_pair<Tensor>(std::move(values), splits) : Element(std::move(values));
}

}  // namespace
}  // namespace internal

using namespace internal;

Dataset Dataset::ragged_batch(std::int64_t batch_size, const RaggedBatchOptions& options) const {
  Node node =
      Node::after(*this, absl::StrCat("ragged_batch(", batch_size, ")"), Flow::groups(batch_size));
  require_whole_examples(node);
  const std::optional<Spec> spec = node.traits.spec;
  describe_batches(node, {{batch_size}, options.drop_remainder});
  node.traits.is_ragged = true;
  if (std::optional<Spec>& batches = node.traits.spec; batches && spec) {
    batches = with_parts<TensorSpec>(spec->structure(), [&](std::size_t index) {
      const TensorSpec& field = spec->tensors()[index];
      const TensorSpec splits{{options.drop_remainder ? batch_size + 1 : kUnknown}, DType::kInt64};
      return is_ragged(field, true) ? ragged_pair(field, splits) : Spec(batches->tensors()[index]);
    });
  }
  auto stage = std::make_shared<BatchStage>();
  stage->name = node.name();
  stage->size = batch_size;
  stage->drop_remainder = options.drop_remainder;
  stage->combine = [spec](std::span<Item> rows, BlockPool& memory, Element& batch) {
    const Structure& structure = rows.front().element.structure();
    const auto differs = [&](const Item& row) { return &row.element.structure() != &structure; };
    if (std::ranges::any_of(rows, differs)) check_alike(rows);
    batch = with_parts<Tensor>(structure, [&](std::size_t index) {
      const bool declared = spec && is_ragged(spec->tensors()[index], true);
      return ragged_field(rows, index, declared, spec.has_value(), memory);
    });
  };
  return std::move(node).finish(std::move(stage));
}

}  // namespace headrace
