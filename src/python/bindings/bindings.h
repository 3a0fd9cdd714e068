// The parts of the module headrace._core, which the package's Python files present to users.
#pragma once

#include "headrace/io.h"
#include "headrace/iterator.h"
#include "headrace/tensor.h"
#include "python/bindings/callbacks.h"
#include "python/bindings/interpreter.h"

namespace headrace::python {

void bind_arrow(nb::module_& module);
void bind_dataset(nb::module_& module);
void bind_device_tensor(nb::module_& module);
void bind_files(nb::module_& module);
void bind_inspection(nb::class_<Dataset>& type);
void bind_iterator(nb::module_& module);
void bind_audio(nb::module_& module);
void bind_image(nb::module_& module);
void bind_operations(nb::module_& module);
void bind_parquet(nb::module_& module);
void bind_queue(nb::module_& module);
void bind_remote(nb::module_& module);
void bind_seeded(nb::module_& module);
void bind_stage_options(nb::module_& module);
void bind_stages(nb::module_& module, nb::class_<Dataset>& type);
void bind_stores(nb::module_& module);
void bind_workers(nb::module_& module);

// An hr.Iterator. Unless `convert` is None, it is called on each tensor.
nb::object wrap_iterator(Iterator iterator, nb::object convert);

// An hr.Stats.
nb::object stats_to_python(const Stats& stats);

// An hr.DeviceTensor.
nb::object wrap_tensor(const Tensor& tensor);

// Python's str, bytes and paths, as the bytes that the file system has.
using Paths = std::vector<std::filesystem::path>;
inline std::vector<std::string> strings_of(const Paths& paths) {
  return {paths.begin(), paths.end()};
}

// From a dict of scalars.
io::Defaults defaults_from(const nb::dict& values);

// A stream from its cudaStream_t as a number.
inline Stream stream_at(std::uintptr_t address) { return reinterpret_cast<void*>(address); }

// Returns `work()`, which runs without the GIL, and may wait for a pipeline until a signal comes.
auto wait_for(const auto& work) {
  const Waiting waiting;
  try {
    const NoGil no_gil;
    if constexpr (std::is_void_v<decltype(work())>) {
      work();
      if (!waiting.interruption()) return;
    } else {
      auto result = work();
      if (!waiting.interruption()) return result;
    }
  } catch (...) {
    if (!waiting.interruption()) throw;
  }
  std::rethrow_exception(waiting.interruption());
}

}  // namespace headrace::python
