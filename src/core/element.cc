#include "headrace/element.h"

#include <algorithm>
#include <iterator>

#include "core/errors.h"
#include "core/tensors.h"

namespace headrace {

using internal::fail;

namespace {

const TensorSpec& spec_of_leaf(const Tensor& tensor) { return tensor.spec(); }
const TensorSpec& spec_of_leaf(const TensorSpec& spec) { return spec; }

template <typename Leaf>
void adopt(std::string name, Nested<Leaf>& child, std::vector<Structure::Child>& children,
           std::vector<Leaf>& leaves) {
  children.push_back({std::move(name), &child.structure()});
  std::ranges::move(child.tensors(), std::back_inserter(leaves));
}

}  // namespace

template <typename Leaf>
const Leaf& Field<Leaf>::tensor() const {
  if (structure_->kind() != Structure::Kind::kTensor) {
    fail(Code::kInvalidArgument, "expected one tensor, but got ", structure_->to_string());
  }
  return *leaves_;
}

template <typename Leaf>
DType Field<Leaf>::dtype() const {
  return spec_of_leaf(tensor()).dtype;
}

template <typename Leaf>
const Shape& Field<Leaf>::shape() const {
  return spec_of_leaf(tensor()).shape;
}

template <typename Leaf>
Nested<Leaf>::Nested(const Structure& structure, std::vector<Leaf> leaves)
    : structure_(&structure), leaves_(std::move(leaves)) {
  if (leaves_.size() != structure.tensor_count()) {
    fail(Code::kInvalidArgument, leaves_.size(), " tensors do not fill ", structure.to_string());
  }
}

template <typename Leaf>
Nested<Leaf> Nested<Leaf>::tuple(std::vector<Nested> children) {
  std::vector<Structure::Child> parts;
  std::vector<Leaf> leaves;
  for (Nested& child : children) adopt("", child, parts, leaves);
  return {*Structure::of(Structure::Kind::kTuple, std::move(parts)), std::move(leaves)};
}

template <typename Leaf>
Nested<Leaf> Nested<Leaf>::dict(std::vector<std::pair<std::string, Nested>> children) {
  std::ranges::sort(children, {}, &std::pair<std::string, Nested>::first);
  std::vector<Structure::Child> parts;
  std::vector<Leaf> leaves;
  for (auto& [name, child] : children) adopt(std::move(name), child, parts, leaves);
  return {*Structure::of(Structure::Kind::kDict, std::move(parts)), std::move(leaves)};
}

template <typename Leaf>
Nested<Leaf> Nested<Leaf>::with(std::string name, Nested value) const {
  if (structure().kind() != Structure::Kind::kDict) {
    fail(Code::kInvalidArgument, "with() needs a dict, but this is ", to_string());
  }
  std::vector<std::pair<std::string, Nested>> children;
  for (const Structure::Child& child : structure().children()) {
    if (child.name != name) children.emplace_back(child.name, (*this)[child.name]);
  }
  children.emplace_back(std::move(name), std::move(value));
  return dict(std::move(children));
}

template <typename Leaf>
std::string Nested<Leaf>::to_string() const {
  std::vector<std::string> labels;
  labels.reserve(leaves_.size());
  for (const Leaf& leaf : leaves_) labels.push_back(spec_of_leaf(leaf).to_string());
  return structure().labelled(labels.data());
}

template <typename Leaf>
const Structure& Nested<Leaf>::hollow() const {
  static const auto& empty_tuple = *new StructureRef(Structure::of(Structure::Kind::kTuple, {}));
  return structure_ != nullptr && structure_->tensor_count() == 0 ? *structure_ : *empty_tuple;
}

template class Field<Tensor>;
template class Field<TensorSpec>;
template class Nested<Tensor>;
template class Nested<TensorSpec>;

namespace internal {

std::size_t nbytes(const Element& element) {
  std::size_t size = 0;
  for (const Tensor& tensor : element.tensors()) size += tensor.nbytes();
  return size;
}

Spec spec_of(const Element& element) {
  Spec spec;
  std::ranges::transform(element.tensors(), Tensors::reset(spec, element.structure()).begin(),
                         &Tensor::spec);
  return spec;
}

std::string identity_of(Spec spec) {
  for (TensorSpec& leaf : spec.tensors()) {
    if (is_string(leaf.dtype)) leaf.dtype = DType::kBytes;
  }
  return spec.to_string();
}

std::string field_name(const Structure& structure, std::size_t index) {
  if (structure.kind() == Structure::Kind::kTensor) return "the value";
  return absl::StrCat("field \"", structure.path(index), "\"");
}

void check_signature(const Spec& spec, const Element& element) {
  if (&spec.structure() != &element.structure()) {
    fail(Code::kInvalidArgument, "the signature is ", spec.to_string(), ", but got ",
         element.to_string());
  }
  for (std::size_t i = 0; i < spec.tensors().size(); ++i) {
    const TensorSpec& expected = spec.tensors()[i];
    const TensorSpec& actual = element.tensors()[i].spec();
    if (!expected.accepts(actual)) {
      fail(Code::kInvalidArgument, field_name(spec.structure(), i), " is ", actual.to_string(),
           ", but the signature says ", expected.to_string());
    }
  }
}

void check_on_host(const Element& element) {
  for (std::size_t i = 0; i < element.tensors().size(); ++i) {
    if (element.tensors()[i].device().is_cpu()) continue;
    fail(Code::kInvalidArgument, field_name(element.structure(), i), " is not in host memory");
  }
}

}  // namespace internal
}  // namespace headrace
