#include "runtime/queue/queue.h"

#include "core/errors.h"
#include "python/bindings/bindings.h"
#include "python/bindings/elements.h"
#include "python/bindings/errors.h"
#include "runtime/stack.h"

namespace headrace::python {
namespace {

using namespace internal;
using namespace nb::literals;

// Giving up the GIL can cost milliseconds, so single elements go in and out with it held if they
// can.
struct PyQueue {
  PyQueue(std::int64_t capacity, nb::handle spec, bool check_shapes)
      : signature(optional_spec(spec)), queue(capacity, check_shapes ? signature : std::nullopt) {}

  Element convert(nb::handle value, const char* call) const {
    return in_stage(
        call, [&] { return element_from(value, Use::kCopy, signature ? &*signature : nullptr); });
  }

  void enqueue(nb::handle value) const {
    Element element = convert(value, "enqueue");
    if (in_stage("enqueue", [&] { return Queue::of(queue)->try_put(element); })) return;
    wait_for([&] {
      queue.enqueue(std::move(element));
      return true;
    });
  }

  void enqueue_many(nb::handle value) const {
    const Element batch = convert(value, "enqueue_many");
    wait_for([&] {
      queue.enqueue_many(batch);
      return true;
    });
  }

  nb::object dequeue() const {
    Element element;
    if (!Queue::of(queue)->try_take(element)) {
      element = wait_for([&] { return queue.dequeue(); });
      on_signal_put_back([&] { return std::vector{element}; });
    }
    make_exclusive(element);
    return to_numpy(element);
  }

  nb::object dequeue_batch(std::int64_t count, bool up_to) const {
    const Element batch =
        wait_for([&] { return up_to ? queue.dequeue_up_to(count) : queue.dequeue_many(count); });
    on_signal_put_back([&] { return rows_of(batch); });
    return to_numpy(batch);
  }

  // A signal that came during a wait would otherwise be raised as the call returns.
  void on_signal_put_back(const std::function<std::vector<Element>()>& elements) const {
    try {
      check_signals();
    } catch (...) {
      Queue::of(queue)->put_back(elements());
      throw;
    }
  }

  std::optional<Spec> signature;  // Values are converted to its dtypes.
  FIFOQueue queue;
};

}  // namespace

void bind_queue(nb::module_& module) {
  nb::class_<PyQueue>(module, "Queue")
      .def(nb::init<std::int64_t, nb::handle, bool>(), "capacity"_a, "signature"_a.none(),
           "check_shapes"_a)
      .def("enqueue", &PyQueue::enqueue, "value"_a.none())
      .def("enqueue_many", &PyQueue::enqueue_many, "value"_a.none())
      .def("dequeue", &PyQueue::dequeue)
      .def("dequeue_batch", &PyQueue::dequeue_batch)
      .def("size", [](const PyQueue& self) { return self.queue.size(); })
      .def("close", [](const PyQueue& self, bool cancel) { self.queue.close(cancel); })
      .def("fail_with",
           [](const PyQueue& self, nb::handle error) {
             PyErr_SetObject(error.type().ptr(), error.ptr());
             Queue::of(self.queue)->fail_with(std::make_exception_ptr(Raised::fetch()));
           })
      .def("is_closed", [](const PyQueue& self) { return self.queue.is_closed(); })
      .def("dataset", [](const PyQueue& self) { return Dataset::from_queue(self.queue); });
}

}  // namespace headrace::python
