#include "python/bindings/errors.h"

#include <atomic>
#include <memory>
#include <string>

#include "core/warnings.h"
#include "headrace/error.h"

namespace headrace::python {
namespace {

struct Warning {
  std::string message;
  Warning* next = nullptr;
};

// A stack. Any thread pushes, and one at a time pops.
std::atomic<Warning*> pending = nullptr;
nb::ft_mutex popping;

// Null if there is none.
std::unique_ptr<Warning> pop_warning() {
  if (pending == nullptr) return nullptr;
  const nb::ft_lock_guard lock(popping);
  Warning* top = pending;
  while (top != nullptr && !pending.compare_exchange_weak(top, top->next)) {
  }
  return std::unique_ptr<Warning>(top);
}

void defer_warning(const std::string& message) {
  auto* warning = new Warning{message, pending};
  while (!pending.compare_exchange_weak(warning->next, warning)) {
  }
}

// Messages quote file names, which need not be UTF-8.
nb::bytes raw(std::string_view text) { return nb::bytes(text.data(), text.size()); }

// For instance "KeyError: 'label'".
std::string summary_of(PyObject* exception) {
  const nb::object text = nb::steal(run_user_code([&] { return PyObject_Str(exception); }));
  const char* message = text.is_valid() ? PyUnicode_AsUTF8AndSize(text.ptr(), nullptr) : nullptr;
  PyErr_Clear();
  const nb::str type(nb::handle(exception).type().attr("__name__"));
  return std::string(type.c_str()) + ": " + (message != nullptr ? message : "");
}

void raise_error(const Error& error) {
  const nb::object value =
      call_helper("make_error", static_cast<int>(error.code()), raw(error.what()),
                  raw(error.stage()), raw(error.origin().file), error.origin().index);
  PyErr_SetObject(value.type().ptr(), value.ptr());
}

}  // namespace

Raised Raised::fetch() {
  PyObject* type = nullptr;
  PyObject* value = nullptr;
  PyObject* traceback = nullptr;
  PyErr_Fetch(&type, &value, &traceback);
  PyErr_NormalizeException(&type, &value, &traceback);
  if (traceback != nullptr) PyException_SetTraceback(value, traceback);
  Py_XDECREF(type);
  Py_XDECREF(traceback);
  return {nb::steal(value), summary_of(value)};
}

void Raised::restore() const {
  PyErr_Restore(value().type().inc_ref().ptr(), value().inc_ref().ptr(),
                PyException_GetTraceback(value().ptr()));
}

void set_python_error() noexcept {
  try {
    try {
      throw;
    } catch (const Error& error) {
      raise_error(error);
    }
  } catch (const Raised& raised) {
    raised.restore();
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
}

void issue_warnings() {
  while (const std::unique_ptr<Warning> warning = pop_warning())
    call_helper("warn", raw(warning->message));
}

void route_errors_and_warnings() {
  internal::set_warning_handler(defer_warning);
  nb::register_exception_translator([](const std::exception_ptr& error, void* /*payload*/) {
    try {
      std::rethrow_exception(error);
    } catch (const Error&) {
      set_python_error();
    } catch (const Raised&) {
      set_python_error();
    }
  });
}

}  // namespace headrace::python
