#include <nanobind/stl/string.h>

#include "core/warnings.h"
#include "python/bindings/arrays.h"
#include "python/bindings/bindings.h"
#include "python/bindings/errors.h"

namespace {

// Releases what the engine has dropped when it goes itself. Python code in a __del__ would do, but
// Ctrl-C there is swallowed.
struct Janitor {
  ~Janitor() {
    const nanobind::error_scope keep_pending_exception;
    headrace::python::release_dropped();
  }
};

}  // namespace

NB_MODULE(_core, module) {
  using namespace headrace::python;
  // A callback that is stuck at exit keeps its objects.
  nb::set_leak_warnings(false);
  import_numpy();
  route_errors_and_warnings();
  bind_device_tensor(module);
  bind_operations(module);
  bind_image(module);
  bind_audio(module);
  bind_iterator(module);
  bind_queue(module);
  bind_dataset(module);
  bind_files(module);
  bind_arrow(module);
  bind_parquet(module);
  bind_remote(module);
  bind_seeded(module);
  bind_stores(module);
  bind_workers(module);
  nb::class_<Janitor>(module, "Janitor").def(nb::init<>());
  module.def("issue_warnings", &issue_warnings);
  module.def("warn", &headrace::internal::warn);
  module.attr("__version__") = HEADRACE_VERSION;
}
