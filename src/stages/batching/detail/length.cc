#include "stages/batching/detail/length.h"

#include "core/errors.h"
#include "core/fields.h"
#include "core/tensors.h"

namespace headrace::internal {
namespace {

std::size_t rank_of_leaf(const Tensor& tensor) { return tensor.shape().rank(); }
std::size_t rank_of_leaf(const TensorSpec& spec) { return spec.shape.rank(); }

}  // namespace

template <typename Leaf>
const Leaf& counted_field(const Nested<Leaf>& element, std::string_view field) {
  const Structure& structure = element.structure();
  const std::optional<std::size_t> index =
      structure.kind() == Structure::Kind::kTensor ? 0 : find_tensor(structure, {}, field);
  if (!index) fail(Code::kNotFound, "there is no field \"", field, "\" in ", element.to_string());
  const Leaf& leaf = element.tensors()[*index];
  if (rank_of_leaf(leaf) > 0) return leaf;
  fail(Code::kInvalidArgument, field_name(structure, *index),
       " is a scalar, which has no length; if it is text, tokenise it first");
}

template const Tensor& counted_field(const Element&, std::string_view);
template const TensorSpec& counted_field(const Spec&, std::string_view);

}  // namespace headrace::internal
