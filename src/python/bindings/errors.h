// Exceptions and warnings, on their way between C++ and Python.
#pragma once

#include <stdexcept>
#include <string>

#include "python/bindings/interpreter.h"

namespace headrace::python {

// A Python exception with its traceback, in a form that any thread may copy or drop.
class Raised : public std::runtime_error {
 public:
  // Takes the exception that Python has set. Both require the GIL.
  static Raised fetch();
  void restore() const;

  nb::handle value() const { return value_.get(); }

 private:
  Raised(nb::object value, const std::string& text)
      : std::runtime_error(text), value_(std::move(value)) {}

  Ref value_;
};

// Runs the handlers of signals that have come, and throws what they raise. Requires the GIL.
inline void check_signals() {
  if (PyErr_CheckSignals() != 0) throw Raised::fetch();
}

// Makes the exception that is being handled Python's. Requires the GIL.
void set_python_error() noexcept;

// Hands Python the warnings that any thread has given since the last call. Requires the GIL, and
// throws if a warning filter says to.
void issue_warnings();

// Makes bound functions use the above.
void route_errors_and_warnings();

}  // namespace headrace::python
