// Tensors to and from NumPy. Everything here requires the GIL, unless it says otherwise.
#pragma once

#include <cstdint>
#include <string_view>

#include "core/numbers.h"
#include "headrace/element.h"
#include "python/bindings/interpreter.h"

namespace headrace::python {

void import_numpy();

using internal::dtype_named;

// The memory of an array that Python can no longer reach.
class TakenArray final : public internal::Buffer {
 public:
  explicit TakenArray(nb::handle array) : array_(nb::borrow(array)) {}
  bool writable() const override { return true; }

 private:
  Ref array_;
};

// Copies each host tensor that something other than `element` can see, so that Python may write to
// all of them. It needs no GIL.
void make_exclusive(Element& element);

// A writable array over the memory of a host tensor. A scalar becomes a NumPy scalar, `str` or
// `bytes`.
nb::object to_numpy(const Tensor& tensor);

// What may happen to a Python value's memory.
enum class Use : std::uint8_t {
  kCopy,    // Python may change it.
  kTake,    // The caller's reference is about to go. If it is the only one, nothing is copied.
  kBorrow,  // It outlasts the tensor, and nothing else can change it meanwhile.
  kHold,    // Python may change it, but it may be too large to copy. See headrace._loans.
};

// Converts an array, a number, a string, a list of those, or anything that NumPy can read, to
// `dtype` if that is not null. The message of an Error is to follow the name of the field.
Tensor from_python(nb::handle value, Use use, const DType* dtype);

// Whether `value` is an array, a number or a string of the commonest kinds. It is quick.
bool is_plain_leaf(nb::handle value);

// Whether it is an array of NumPy or of any other library, rather than a scalar.
bool is_array(nb::handle value);

}  // namespace headrace::python
