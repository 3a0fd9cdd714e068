// Elements and specs to and from Python's tuples and dicts. Everything here requires the GIL.
#pragma once

#include <optional>

#include "headrace/element.h"
#include "python/bindings/arrays.h"

namespace headrace::python {

// Calls `convert(leaf)` for each of `leaves`, and nests the results as `structure` says.
template <typename Leaf>
nb::object nest(const Structure& structure, const Leaf* leaves, const auto& convert) {
  if (structure.kind() == Structure::Kind::kTensor) return convert(*leaves);
  const bool is_dict = structure.kind() == Structure::Kind::kDict;
  nb::object result =
      checked(is_dict ? PyDict_New() : PyTuple_New(std::ssize(structure.children())));
  Py_ssize_t index = 0;
  for (const Structure::Child& child : structure.children()) {
    nb::object value = nest(*child.structure, leaves + child.offset, convert);
    if (is_dict) {
      result[nb::str(child.name.data(), child.name.size())] = value;
    } else {
      PyTuple_SetItem(result.ptr(), index++, value.release().ptr());
    }
  }
  return result;
}

// The element as NumPy values. Its tensors must be on the host, and exclusive.
nb::object to_numpy(const Element& element);

// Converts nested tuples and mappings. If `signature` is not null, its structure is required and
// its dtypes are converted to; shapes are not checked. Errors name the field. With Use::kTake, as
// for the result of a function, a list that holds arrays is a tuple.
Element element_from(nb::handle value, Use use, const Spec* signature = nullptr);

// To and from nested hr.TensorSpec objects.
nb::object spec_to_python(const Spec& spec);
Spec spec_from(nb::handle value);
std::optional<Spec> optional_spec(nb::handle value);  // Nothing for None.

}  // namespace headrace::python
