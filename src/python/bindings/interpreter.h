// The rules for using Python from a library that has threads of its own.
//
// Once Python has begun to shut down, it ends any other thread that asks for the GIL by unwinding
// its stack, which C++ frames do not survive. Everything here parks such a thread instead.
//
// In free-threaded Python, "holding the GIL" means only that a thread may use Python objects, and
// keeps no other thread out. So the GIL guards none of our data. Only the stable ABI is used.
#pragma once

#include <cxxabi.h>
#include <nanobind/nanobind.h>

#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "core/system/clocks.h"

namespace headrace::python {

namespace nb = nanobind;

// Holds the GIL, on any thread. Throws an Error if Python is shutting down. It tells the
// thread's stopwatch how long it has been without it.
class Gil {
 public:
  Gil();
  Gil(const Gil&) = delete;
  Gil& operator=(const Gil&) = delete;
  ~Gil();

 private:
  struct Start {
    internal::Seconds wall;
    internal::Seconds cpu;
    internal::Seconds turn;  // How long it has taken to get the GIL, of late.
  };

  PyGILState_STATE previous_;
  std::optional<Start> contended_;  // Set if threads have had to wrest it from each other.
};

// Lets go of the GIL for a while.
class NoGil {
 public:
  NoGil() : state_(PyEval_SaveThread()) {}
  NoGil(const NoGil&) = delete;
  NoGil& operator=(const NoGil&) = delete;
  ~NoGil();

 private:
  PyThreadState* state_;
};

// A reference that any thread may copy or drop, without the GIL. The object is released by the
// next call of release_dropped().
class Ref {
 public:
  Ref() = default;
  explicit Ref(nb::object object);

  nb::handle get() const;

  // For Tensor::wrap.
  std::shared_ptr<const void> owner() const { return holder_; }

  struct Holder;

 private:
  std::shared_ptr<Holder> holder_;
};

// Requires the GIL, and may run any Python code.
void release_dropped();

// Takes over the result of a call to Python's C API. If it is null, throws a Raised.
nb::object checked(PyObject* result);

// Never returns.
[[noreturn]] void park();

// Parks this thread if shutdown has gone on without it. Requires the GIL.
void park_if_abandoned();

// Returns `call()`, which runs Python code that may take any length of time.
PyObject* run_user_code(const auto& call) {
  try {
    PyObject* result = call();
    park_if_abandoned();
    return result;
  } catch (const abi::__forced_unwind&) {
    park();
  }
}

// The result of function(argument), or null if that raises.
inline PyObject* call_with_one(nb::handle function, nb::handle argument) {
  return PyObject_CallFunctionObjArgs(function.ptr(), argument.ptr(), nullptr);
}

// Calls into Python, in a way that is safe while it shuts down.
nb::object call(nb::handle function, const auto&... arguments) {
  const nb::tuple packed = nb::make_tuple(arguments...);
  return checked(
      run_user_code([&] { return PyObject_Call(function.ptr(), packed.ptr(), nullptr); }));
}

// Calls a function of headrace._values.
nb::object call_helper(const char* name, const auto&... arguments) {
  const nb::object module = checked(PyImport_ImportModule("headrace._values"));
  return call(checked(PyObject_GetAttrString(module.ptr(), name)), arguments...);
}

// Keeps other threads out of Python from now on, and waits until `deadline` for those that are in
// it. Requires the GIL.
void shut_down(std::chrono::steady_clock::time_point deadline);
bool shutting_down();

}  // namespace headrace::python
