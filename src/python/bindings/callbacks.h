// Python functions as the functions of stages. They take the GIL themselves, so they may run on any
// thread but the pool's.
#pragma once

#include <functional>
#include <optional>

#include "python/bindings/interpreter.h"
#include "runtime/caller.h"
#include "stages/mapping/map_rows.h"
#include "stages/sources/from_generator.h"

namespace headrace::python {

struct CallbackOptions {
  std::optional<Spec> signature{};  // Results are converted to its dtypes.
  bool takes_rng = false;
  bool parallel = false;
  bool sends_to_workers = false;  // If so, it gets `key=`, from which a worker makes any `rng`.
};

// These call `function` with an element's NumPy values, spreading a tuple over its parameters.
internal::Function<Element> map_callback(nb::object function, CallbackOptions options);
internal::Function<bool> predicate_callback(nb::object function, bool takes_rng);
internal::Function<std::int64_t> length_callback(nb::object function, bool takes_rng);
internal::Function<Dataset> dataset_callback(nb::object function, bool takes_rng);

// Calls `function` with a key and a native dataset.
Dataset::Reducer reducer_callback(nb::object function);

// Calls `function` with a list of elements.
std::function<Element(std::span<const Element>)> collate_callback(nb::object function);

// Calls `function` with a list of elements, and takes back a list of results.
internal::RowsCall rows_callback(nb::object function, std::optional<Spec> signature);

// Calls `encode` with a list of the strings at `path`, and puts each one's int64 ids in its place.
internal::RowsCall tokeniser_callback(nb::object encode, FieldPath path);

// Calls `start(state)` for a Python iterator over the elements of one pass, and a function that
// gives its state as bytes, or None.
internal::GeneratorFactory generator_callback(nb::object start, std::optional<Spec> signature);

// Surrounds a wait for a pipeline by a thread of Python's. A signal, or a KeyboardInterrupt or
// SystemExit in a callback on this thread, then ends the wait however much is left to do.
class Waiting {
 public:
  Waiting();
  Waiting(const Waiting&) = delete;
  Waiting& operator=(const Waiting&) = delete;
  ~Waiting();

  // What ended the wait, or null.
  const std::exception_ptr& interruption() const { return interruption_; }

  // Whether this thread's innermost wait has been ended.
  static bool ended();

 private:
  friend class Callback;

  static bool interrupted();

  Waiting* outer_;
  std::exception_ptr interruption_;
  internal::InterruptScope scope_{interrupted};
};

}  // namespace headrace::python
