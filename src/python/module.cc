#include "python/arrays.h"
#include "python/bindings.h"
#include "python/errors.h"

NB_MODULE(_core, module) {
  using namespace headrace::python;
  // A callback that is stuck at exit keeps its objects.
  nb::set_leak_warnings(false);
  import_numpy();
  route_errors_and_warnings();
  bind_device_tensor(module);
  bind_operations(module);
  bind_iterator(module);
  bind_queue(module);
  bind_dataset(module);
  module.def("release_dropped", &release_dropped);
  module.def("issue_warnings", &issue_warnings, nb::arg("discard") = false);
  module.attr("__version__") = HEADRACE_VERSION;
}
