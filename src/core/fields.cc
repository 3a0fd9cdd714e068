#include "core/fields.h"

#include <algorithm>
#include <iterator>

#include "core/errors.h"
#include "core/numbers.h"
#include "core/tensors.h"

namespace headrace {
namespace internal {
namespace {

// A part of a structure, and the index of its first tensor in the whole.
struct Located {
  const Structure* structure;
  std::size_t offset;
};

const Structure::Child& child_at(const Structure& parent, const FieldPath::value_type& step) {
  return std::visit([&](const auto& key) -> const Structure::Child& { return parent.child(key); },
                    step);
}

// Throws if there is no such part.
Located locate(const Structure& whole, FieldSteps steps) {
  Located part{&whole, 0};
  for (const auto& step : steps) {
    const Structure::Child& child = child_at(*part.structure, step);
    part = {child.structure, part.offset + child.offset};
  }
  return part;
}

// Null if there is no such child. A tuple's children are called "0", "1" and so on.
const Structure::Child* child_called(const Structure& parent, std::string_view name) {
  for (std::size_t i = 0; const Structure::Child& child : parent.children()) {
    if (parent.kind() == Structure::Kind::kDict ? child.name == name : std::to_string(i++) == name)
      return &child;
  }
  return nullptr;
}

// A dot in `name` may go deeper, or be a part of a field's own name.
std::optional<std::size_t> tensor_called(const Structure& parent, std::string_view name) {
  if (const auto* child = child_called(parent, name);
      child != nullptr && child->structure == &Structure::tensor())
    return child->offset;
  for (std::size_t dot = name.find('.'); dot < name.size(); dot = name.find('.', dot + 1)) {
    const auto* child = child_called(parent, name.substr(0, dot));
    if (child == nullptr) continue;
    if (const auto index = tensor_called(*child->structure, name.substr(dot + 1)))
      return child->offset + *index;
  }
  return std::nullopt;
}

template <typename Leaf>
Nested<Leaf> part_of_nest(const Nested<Leaf>& whole, const Located& part) {
  const auto leaves = whole.tensors().subspan(part.offset, part.structure->tensor_count());
  return {*part.structure, {leaves.begin(), leaves.end()}};
}

// `whole`, with `value` in place of its part at `steps`.
template <typename Leaf>
Nested<Leaf> replaced(const Nested<Leaf>& whole, FieldSteps steps, const Nested<Leaf>& value) {
  if (steps.empty()) return value;
  const Structure& structure = whole.structure();
  const Structure::Child& chosen = child_at(structure, steps.front());
  std::vector<Structure::Child> children;
  std::vector<Leaf> leaves;
  for (const Structure::Child& child : structure.children()) {
    Nested<Leaf> part = part_of_nest(whole, {child.structure, child.offset});
    if (&child == &chosen) part = replaced(part, steps.subspan(1), value);
    children.push_back({child.name, &part.structure()});
    std::ranges::move(part.tensors(), std::back_inserter(leaves));
  }
  return {*Tensors::structure(structure.kind(), std::move(children)), std::move(leaves)};
}

}  // namespace

std::optional<std::size_t> operand_index(const Structure& whole, const FieldPath& path) {
  const auto [structure, offset] = locate(whole, path);
  return structure->kind() == Structure::Kind::kTensor ? std::optional(offset) : std::nullopt;
}

std::size_t find_operand(const Structure& whole, const FieldPath& path) {
  if (const std::optional<std::size_t> index = operand_index(whole, path)) return *index;
  fail(Code::kInvalidArgument, "this applies to one tensor, but got ",
       locate(whole, path).structure->to_string(), "; choose a field with .on()");
}

FieldSteps scope_of(const Structure& whole, const FieldPath& path) {
  const bool is_tensor = operand_index(whole, path).has_value();
  return FieldSteps(path).first(is_tensor && !path.empty() ? path.size() - 1 : path.size());
}

std::optional<std::size_t> find_tensor(const Structure& whole, FieldSteps scope,
                                       std::string_view name) {
  const auto [structure, offset] = locate(whole, scope);
  const std::optional<std::size_t> index = tensor_called(*structure, name);
  return index ? std::optional(offset + *index) : std::nullopt;
}

Spec spec_after(const Op& op, Spec spec) {
  FieldSpecs specs(spec, op.path());
  op.operation()->describe_fields(specs);
  return spec;
}

std::any take_note(Notes& notes, const FieldPath& path) {
  Notes within;
  std::erase_if(notes, [&](const auto& each) {
    const auto [mine, theirs] = std::ranges::mismatch(path, each.first);
    if (mine == path.end()) within[FieldPath(theirs, each.first.end())] = each.second;
    return mine == path.end() || theirs == each.first.end();
  });
  if (within.empty()) return {};
  return within.begin()->first.empty() ? within.begin()->second : std::any(within);
}

void put_note(Notes& notes, const FieldPath& path, const std::any& note) {
  if (const auto* within = std::any_cast<Notes>(&note)) {
    for (const auto& [steps, each] : *within) {
      FieldPath whole = path;
      whole.insert(whole.end(), steps.begin(), steps.end());
      notes[whole] = each;
    }
  } else if (note.has_value()) {
    notes[path] = note;
  }
}

void update_notes(Notes& notes, const Op& op) {
  put_note(notes, op.path(), op.operation()->note_after(take_note(notes, op.path())));
}

void widen(Spec& spec, const Spec& other, std::string_view owner) {
  if (&spec.structure() != &other.structure()) {
    fail(Code::kInvalidArgument, "one ", owner, " has ", spec.to_string(), ", but another has ",
         other.to_string());
  }
  for (std::size_t i = 0; i < spec.tensors().size(); ++i) {
    TensorSpec& mine = spec.tensors()[i];
    const TensorSpec& theirs = other.tensors()[i];
    if (!interchangeable(mine.dtype, theirs.dtype) || mine.shape.rank() != theirs.shape.rank()) {
      fail(Code::kInvalidArgument, field_name(spec.structure(), i), " is ", mine.to_string(),
           " in one ", owner, ", but ", theirs.to_string(), " in another");
    }
    std::vector<std::int64_t> sizes;
    std::ranges::transform(mine.shape, theirs.shape, std::back_inserter(sizes),
                           [](std::int64_t a, std::int64_t b) { return a == b ? a : kUnknown; });
    mine.shape = Shape(sizes);
    if (mine.dtype != theirs.dtype) mine.dtype = DType::kBytes;
  }
}

Op on_path(const FieldPath& path, std::shared_ptr<const FieldOperation> operation) {
  Op result(std::move(operation));
  for (const auto& step : path)
    result = std::visit([&](const auto& key) { return result.on(key); }, step);
  return result;
}

std::string identity_of(const Op& op) {
  std::string text;
  for (const auto& step : op.path())
    std::visit([&](const auto& key) { absl::StrAppend(&text, ".", key); }, step);
  return text + op.operation()->identity();
}

template <typename Leaf>
Nested<Leaf> whole_operand(FieldView<Leaf>& fields) {
  return part_of_nest(fields.whole(), locate(fields.whole().structure(), fields.path()));
}

template Element whole_operand(FieldView<Tensor>&);
template Spec whole_operand(FieldView<TensorSpec>&);

template <typename Leaf>
void repeat_operand(FieldView<Leaf>& fields, std::size_t count) {
  fields.replace_operand(Nested<Leaf>::tuple(std::vector(count, whole_operand(fields))));
}

template void repeat_operand(FieldView<Tensor>&, std::size_t);
template void repeat_operand(FieldView<TensorSpec>&, std::size_t);

template <typename Leaf>
Leaf& companion(FieldView<Leaf>& fields, const std::string& name) {
  Leaf& field = fields[name];
  if (&field == &fields.operand())
    fail(Code::kInvalidArgument, "\"", name, "\" is the image itself, and not a field beside it");
  return field;
}

template Tensor& companion(FieldView<Tensor>&, const std::string&);
template TensorSpec& companion(FieldView<TensorSpec>&, const std::string&);

}  // namespace internal

using namespace internal;

template <typename Leaf>
bool FieldView<Leaf>::operand_is_tensor() const {
  return operand_index(whole_.structure(), path_).has_value();
}

template <typename Leaf>
bool FieldView<Leaf>::contains(std::string_view name) const {
  return find_tensor(whole_.structure(), scope_of(whole_.structure(), path_), name).has_value();
}

template <typename Leaf>
Leaf& FieldView<Leaf>::operand() {
  return whole_.tensors()[find_operand(whole_.structure(), path_)];
}

template <typename Leaf>
Leaf& FieldView<Leaf>::operator[](std::string_view name) {
  const Structure& structure = whole_.structure();
  const FieldSteps scope = scope_of(structure, path_);
  if (const auto index = find_tensor(structure, scope, name)) return whole_.tensors()[*index];
  fail(Code::kInvalidArgument, "there is no tensor \"", name, "\" in ",
       locate(structure, scope).structure->to_string());
}

template <typename Leaf>
void FieldView<Leaf>::set(std::string_view name, Leaf value) {
  const FieldSteps scope = scope_of(whole_.structure(), path_);
  if (const auto index = find_tensor(whole_.structure(), scope, name)) {
    whole_.tensors()[*index] = std::move(value);
    return;
  }
  const Nested<Leaf> dict = part_of_nest(whole_, locate(whole_.structure(), scope));
  if (dict.structure().kind() != Structure::Kind::kDict) {
    fail(Code::kInvalidArgument, "the field \"", name,
         "\" can only be added to a dict, and not to ", dict.to_string());
  }
  whole_ = replaced(whole_, scope, dict.with(std::string(name), std::move(value)));
}

template <typename Leaf>
void FieldView<Leaf>::replace_operand(const Nested<Leaf>& value) {
  whole_ = replaced(whole_, path_, value);
}

template class FieldView<Tensor>;
template class FieldView<TensorSpec>;

}  // namespace headrace
