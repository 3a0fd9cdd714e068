#include "python/bindings/arrays.h"

#define NPY_NO_DEPRECATED_API NPY_1_23_API_VERSION
#include <numpy/arrayobject.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <vector>

#include "core/tensors.h"
#include "python/bindings/errors.h"

namespace headrace::python {
namespace {

using namespace internal;

// NumPy's number for each DType. It has none for bfloat16.
constexpr std::array<int, 15> kTypeNumbers = {NPY_BOOL,    NPY_INT8,    NPY_INT16,  NPY_INT32,
                                              NPY_INT64,   NPY_UINT8,   NPY_UINT16, NPY_UINT32,
                                              NPY_UINT64,  NPY_FLOAT16, NPY_NOTYPE, NPY_FLOAT32,
                                              NPY_FLOAT64, NPY_OBJECT,  NPY_OBJECT};

// Below this, a copy costs less than keeping the array alive.
constexpr std::size_t kLeastTaken = 2048;

// From this size on, a copy is long enough to let other threads run.
constexpr std::size_t kLongCopy = std::size_t{1} << 20;

constexpr char kOwnerName[] = "headrace.memory";

PyArrayObject* as_array(nb::handle value) { return reinterpret_cast<PyArrayObject*>(value.ptr()); }

Tensor copy_of(const TensorSpec& spec, const void* data) {
  Tensor copy = Tensors::allocate(spec);
  if (const std::size_t size = array_bytes(spec)) std::memcpy(Tensors::writable(copy), data, size);
  return copy;
}

// The new reference is the array's to take.
PyArray_Descr* descriptor_of(DType dtype) {
  const int number = kTypeNumbers[static_cast<std::size_t>(dtype)];
  if (number != NPY_NOTYPE) return PyArray_DescrFromType(number);
  return reinterpret_cast<PyArray_Descr*>(call_helper("bfloat16_dtype").release().ptr());
}

nb::object new_array(const TensorSpec& spec, void* data) {
  return checked(PyArray_NewFromDescr(
      &PyArray_Type, descriptor_of(spec.dtype), static_cast<int>(spec.shape.rank()),
      spec.shape.begin(), nullptr, data, data != nullptr ? NPY_ARRAY_CARRAY : 0, nullptr));
}

// A file's name may be text that is not UTF-8. It then reads as os.fsdecode would give it.
nb::object to_string(std::string_view text, DType dtype) {
  if (dtype == DType::kBytes) return nb::bytes(text.data(), text.size());
  return checked(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape"));
}

nb::object strings_to_numpy(const Tensor& tensor) {
  if (tensor.shape().rank() == 0) return to_string(tensor.item<std::string_view>(), tensor.dtype());
  nb::object array = new_array(tensor.spec(), nullptr);
  auto* out = static_cast<PyObject**>(PyArray_DATA(as_array(array)));
  for (const std::string_view text : tensor.values<std::string_view>()) {
    Py_XDECREF(std::exchange(*out++, to_string(text, tensor.dtype()).release().ptr()));
  }
  return array;
}

// The dtype, if it is one of numbers that a Tensor stores in the same way.
std::optional<DType> number_dtype(const PyArray_Descr* descriptor) {
  const auto found = std::ranges::find(kTypeNumbers, descriptor->type_num);
  if (found == kTypeNumbers.end() || *found == NPY_OBJECT ||
      !PyArray_ISNBO(descriptor->byteorder)) {
    return std::nullopt;
  }
  return static_cast<DType>(found - kTypeNumbers.begin());
}

bool has_one_reference(nb::handle value) {
#ifdef Py_GIL_DISABLED
  return PyUnstable_Object_IsUniquelyReferenced(value.ptr()) != 0;
#else
  return Py_REFCNT(value.ptr()) == 1;
#endif
}

// Whether the caller's reference is the only way to the array's memory, and it wastes none.
bool is_unshared(nb::handle value) {
  const npy_intp size = PyArray_NBYTES(as_array(value));
  if (!PyArray_ISWRITEABLE(as_array(value))) return false;
  for (; value.is_valid() && has_one_reference(value); value = PyArray_BASE(as_array(value))) {
    if (PyCapsule_IsValid(value.ptr(), kOwnerName) != 0) return true;
    if (!PyArray_CheckExact(value.ptr()) || PyArray_NBYTES(as_array(value)) != size) return false;
    if (PyArray_CHKFLAGS(as_array(value), NPY_ARRAY_OWNDATA) != 0) return true;
  }
  return false;
}

Shape shape_of(PyArrayObject* array) {
  const auto rank = static_cast<std::size_t>(PyArray_NDIM(array));
  if (rank > Shape::kMaxRank) {
    fail(Code::kInvalidArgument, "has ", rank, " dimensions, and the most is ", Shape::kMaxRank);
  }
  return Shape(std::span<const std::int64_t>(PyArray_DIMS(array), rank));
}

// `value` is an aligned array in row-major order.
Tensor from_dense(nb::handle value, DType dtype, Use use) {
  const TensorSpec spec{shape_of(as_array(value)), dtype};
  const void* data = PyArray_DATA(as_array(value));
  const std::size_t size = array_bytes(spec);
  if (use == Use::kBorrow) return Tensor::wrap(spec, data, Ref(nb::borrow(value)).owner());
  if (use == Use::kHold) {
    nb::object loan = call_helper("borrow", value);
    if (!loan.is_none()) return Tensor::wrap(spec, data, Ref(std::move(loan)).owner());
  }
  if (use == Use::kTake && size >= kLeastTaken && is_unshared(value)) {
    return Tensors::view(spec, BufferRef(new TakenArray(value)), data);
  }
  if (size < kLongCopy) return copy_of(spec, data);
  const NoGil no_gil;
  return copy_of(spec, data);
}

std::string_view view_of(PyObject* bytes) {
  return {PyBytes_AsString(bytes), static_cast<std::size_t>(PyBytes_Size(bytes))};
}

// `array` holds only bytes objects.
Tensor from_strings(PyArrayObject* array, DType dtype) {
  const std::span objects(static_cast<PyObject**>(PyArray_DATA(array)), PyArray_SIZE(array));
  std::vector<std::string_view> strings(objects.size());
  std::ranges::transform(objects, strings.begin(), view_of);
  return Tensors::copy_strings({shape_of(array), dtype}, strings);
}

std::optional<Tensor> from_plain_scalar(PyObject* value, const DType* dtype) {
  const auto wanted = [&](DType natural) { return dtype == nullptr || *dtype == natural; };
  if (PyLong_CheckExact(value) && wanted(DType::kInt64)) {
    int overflow = 0;
    const std::int64_t number = PyLong_AsLongLongAndOverflow(value, &overflow);
    if (overflow == 0) return Tensor::scalar(number);
  } else if (PyBool_Check(value) && wanted(DType::kBool)) {
    return Tensor::scalar(value == Py_True);
  } else if (PyFloat_CheckExact(value) && wanted(DType::kFloat64)) {
    return Tensor::scalar(PyFloat_AsDouble(value));
  } else if (PyUnicode_Check(value) && wanted(DType::kText)) {
    Py_ssize_t size = 0;
    if (const char* text = PyUnicode_AsUTF8AndSize(value, &size))
      return Tensors::as(DType::kText, Tensor::scalar(std::string_view(text, size)));
    PyErr_Clear();  // It has surrogates.
  } else if (PyBytes_Check(value) && wanted(DType::kBytes)) {
    return Tensor::scalar(view_of(value));
  } else if (PyArray_IsScalar(value, Number) || PyArray_IsScalar(value, Bool)) {
    const nb::object descriptor =
        checked(reinterpret_cast<PyObject*>(PyArray_DescrFromScalar(value)));
    const auto natural = number_dtype(reinterpret_cast<PyArray_Descr*>(descriptor.ptr()));
    if (natural && wanted(*natural)) {
      Tensor scalar = Tensors::allocate({{}, *natural});
      PyArray_ScalarAsCtype(value, Tensors::writable(scalar));
      return scalar;
    }
  }
  return std::nullopt;
}

}  // namespace

void import_numpy() {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
}

void make_exclusive(Element& element) {
  const std::span<Tensor> tensors = element.tensors();
  const Buffer* exclusive = nullptr;  // The fields of a batch share one block.
  for (Tensor& tensor : tensors) {
    if (tensor.shape().rank() == 0 || is_string(tensor.dtype())) continue;
    const BufferRef& buffer = Tensors::buffer(tensor);
    if (buffer.get() == exclusive || !tensor.device().is_cpu()) continue;
    const auto sharers = std::ranges::count(
        tensors, buffer.get(), [](const Tensor& other) { return Tensors::buffer(other).get(); });
    if (buffer.get()->writable() && buffer.count() == sharers) {
      exclusive = buffer.get();
    } else {
      tensor = copy_of(tensor.spec(), tensor.raw_data());
    }
  }
}

nb::object to_numpy(const Tensor& tensor) {
  if (is_string(tensor.dtype())) return strings_to_numpy(tensor);
  if (tensor.shape().rank() == 0) {
    PyArray_Descr* descriptor = descriptor_of(tensor.dtype());
    const nb::object held = nb::steal(reinterpret_cast<PyObject*>(descriptor));
    return checked(PyArray_Scalar(Tensors::writable(tensor), descriptor, nullptr));
  }
  nb::object array = new_array(tensor.spec(), Tensors::writable(tensor));
  auto buffer = std::make_unique<BufferRef>(Tensors::buffer(tensor));
  nb::object owner = checked(PyCapsule_New(buffer.get(), kOwnerName, [](PyObject* capsule) {
    delete static_cast<BufferRef*>(PyCapsule_GetPointer(capsule, kOwnerName));
  }));
  std::ignore = buffer.release();
  if (PyArray_SetBaseObject(as_array(array), owner.release().ptr()) < 0) throw Raised::fetch();
  return array;
}

Tensor from_python(nb::handle value, Use use, const DType* dtype) {
  if (PyArray_CheckExact(value.ptr())) {
    const std::optional<DType> natural = number_dtype(PyArray_DESCR(as_array(value)));
    if (natural && (dtype == nullptr || *dtype == *natural) &&
        PyArray_ISCARRAY_RO(as_array(value))) {
      return from_dense(value, *natural, use);
    }
  } else if (std::optional<Tensor> scalar = from_plain_scalar(value.ptr(), dtype)) {
    return *std::move(scalar);
  }

  const std::string wanted(dtype != nullptr ? name_of(*dtype) : "");
  nb::object result = call_helper("to_array", value, wanted.c_str());
  if (nb::isinstance<nb::str>(result)) fail(Code::kInvalidArgument, nb::str(result).c_str());
  const nb::object array = result[0];
  const DType actual = dtype_named(nb::str(result[1]).c_str());
  result.reset();
  if (is_string(actual)) return from_strings(as_array(array), actual);
  // Only NumPy's own arrays can be made read-only.
  const bool lends = use == Use::kBorrow ||
                     (use == Use::kHold && PyArray_Check(value.ptr()) && !is_unshared(array));
  // If it is still the caller's array, there are now two references to it.
  return from_dense(array, actual, lends ? use : Use::kTake);
}

bool is_array(nb::handle value) {
  if (is_plain_leaf(value)) return PyArray_Check(value.ptr());
  return nb::hasattr(value, "__array__") || nb::hasattr(value, "__array_interface__") ||
         nb::hasattr(value, "__dlpack__");
}

bool is_plain_leaf(nb::handle value) {
  PyObject* object = value.ptr();
  return PyArray_Check(object) || PyLong_Check(object) || PyFloat_Check(object) ||
         PyBytes_Check(object) || PyUnicode_Check(object) || PyArray_IsScalar(object, Generic);
}

}  // namespace headrace::python
