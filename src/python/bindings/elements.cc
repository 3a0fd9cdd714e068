#include "python/bindings/elements.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <string>
#include <vector>

#include "core/errors.h"
#include "core/tensors.h"

namespace headrace::python {
namespace {

using namespace internal;
using Kind = Structure::Kind;

constexpr int kMaxDepth = 32;

bool is_mapping(nb::handle value) {
  if (PyDict_Check(value.ptr())) return true;
  return !is_plain_leaf(value) && !PyList_Check(value.ptr()) && PyMapping_Check(value.ptr()) != 0 &&
         nb::hasattr(value, "keys") && call_helper("is_mapping", value).ptr() == Py_True;
}

// The items of a list or a tuple as they are now, whatever other threads do to it.
nb::tuple items_now(nb::handle sequence) {
  if (PyTuple_Check(sequence.ptr())) return nb::borrow<nb::tuple>(sequence);
  return nb::tuple(checked(PyList_AsTuple(sequence.ptr())));
}

// Whether there is an array or a mapping anywhere in a list or a tuple.
bool holds_arrays(nb::handle sequence, int depth) {
  if (depth > kMaxDepth) return false;
  for (const nb::handle item : items_now(sequence)) {
    const bool nests = PyList_Check(item.ptr()) || PyTuple_Check(item.ptr());
    if (nests ? holds_arrays(item, depth + 1) : is_array(item) || is_mapping(item)) return true;
  }
  return false;
}

// Takes a nested value apart.
class Flattener {
 public:
  explicit Flattener(bool splits_lists = false) : splits_lists_(splits_lists) {}

  struct Leaf {
    nb::object value;
    bool alone;  // Whether nothing else refers to it, or to what it was in.
  };

  // `value` was held by `holders` references of the caller's. Where `guide` expects a tensor or a
  // tuple, a list or a tuple will do for either.
  StructureRef add(nb::handle value, int holders, const Structure* guide, int depth = 0) {
    if (depth > kMaxDepth) fail(Code::kInvalidArgument, "the value is nested too deeply");
    const bool alone = Py_REFCNT(value.ptr()) == holders;
    const bool sequence =
        guide == nullptr
            ? PyTuple_Check(value.ptr()) ||
                  (splits_lists_ && PyList_Check(value.ptr()) && holds_arrays(value, depth))
            : guide->kind() == Kind::kTuple &&
                  (PyTuple_Check(value.ptr()) || PyList_Check(value.ptr()));
    if (!sequence && !is_mapping(value)) {
      leaves.push_back({nb::borrow(value), alone});
      return &Structure::tensor();
    }
    Parts parts = sequence ? items_of(value) : fields_of(value);
    // Other kinds of container may hand out what they do not own.
    const bool owns = alone && (PyTuple_CheckExact(value.ptr()) || PyList_CheckExact(value.ptr()) ||
                                PyDict_CheckExact(value.ptr()));
    const bool guided = guide != nullptr && guide->children().size() == parts.size();
    std::vector<Structure::Child> children;
    for (auto& [name, part] : parts) {
      const Structure* inner = guided ? &*guide->children()[children.size()].structure : nullptr;
      children.push_back({std::move(name), add(part, owns ? 2 : 0, inner, depth + 1)});
    }
    return Tensors::structure(sequence ? Kind::kTuple : Kind::kDict, std::move(children));
  }

  std::vector<Leaf> leaves;

 private:
  using Parts = std::vector<std::pair<std::string, nb::object>>;

  static Parts items_of(nb::handle sequence) {
    Parts parts;
    for (const nb::handle item : items_now(sequence)) parts.emplace_back("", nb::borrow(item));
    return parts;
  }

  static Parts fields_of(nb::handle mapping) {
    Parts parts;
    for (const nb::handle item : checked(PyMapping_Items(mapping.ptr()))) {
      const nb::object key = item[0];
      std::string name;
      if (!nb::try_cast(key, name)) {
        fail(Code::kInvalidArgument, "a dict's keys must be strings, but got ",
             nb::repr(key).c_str());
      }
      parts.emplace_back(std::move(name), item[1]);
    }
    std::ranges::sort(parts, {}, &Parts::value_type::first);
    return parts;
  }

  bool splits_lists_;
};

}  // namespace

nb::object to_numpy(const Element& element) {
  return nest(element.structure(), element.tensors().data(),
              [](const Tensor& tensor) { return to_numpy(tensor); });
}

Element element_from(nb::handle value, Use use, const Spec* signature) {
  Flattener flat(use == Use::kTake);
  const StructureRef found =
      flat.add(value, 1, signature != nullptr ? &signature->structure() : nullptr);
  const Structure& structure = *found;
  if (signature != nullptr && &structure != &signature->structure()) {
    fail(Code::kInvalidArgument, "the signature is ", signature->to_string(), ", but got ",
         structure.to_string());
  }
  Element element;
  const std::span<Tensor> tensors = Tensors::reset(element, structure);
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    auto& [leaf, alone] = flat.leaves[i];
    // Only its container is to hold a leaf that is to be taken.
    const nb::handle held = leaf;
    const bool take = use == Use::kTake && alone;
    if (take) leaf.reset();
    try {
      tensors[i] = from_python(held, use == Use::kTake && !take ? Use::kCopy : use,
                               signature != nullptr ? &signature->tensors()[i].dtype : nullptr);
    } catch (const Error& error) {
      if (error.code() != Code::kInvalidArgument) throw;
      fail(error.code(), field_name(structure, i), " ", error.cause());
    }
  }
  return element;
}

nb::object spec_to_python(const Spec& spec) {
  return nest(spec.structure(), spec.tensors().data(), [](const TensorSpec& leaf) {
    return call_helper("make_spec", std::vector(leaf.shape.begin(), leaf.shape.end()),
                       std::string(name_of(leaf.dtype)));
  });
}

Spec spec_from(nb::handle value) {
  Flattener flat;
  Spec spec;
  const std::span<TensorSpec> leaves = Tensors::reset(spec, *flat.add(value, 0, nullptr));
  std::ranges::transform(flat.leaves, leaves.begin(), [](const Flattener::Leaf& leaf) {
    const nb::object parts = call_helper("read_spec", leaf.value);
    return TensorSpec{Shape(nb::cast<std::vector<std::int64_t>>(parts[0])),
                      dtype_named(nb::cast<std::string>(parts[1]))};
  });
  return spec;
}

std::optional<Spec> optional_spec(nb::handle value) {
  return value.is_none() ? std::nullopt : std::optional(spec_from(value));
}

}  // namespace headrace::python
