#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>

#include <future>
#include <mutex>
#include <thread>
#include <unordered_set>
#include <vector>

#include "core/system/process.h"
#include "core/tensors.h"
#include "plan/iterator_impl.h"
#include "python/bindings/bindings.h"
#include "python/bindings/elements.h"
#include "python/bindings/errors.h"

namespace headrace::python {
namespace {

using namespace internal;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// How long garbage collection and exit wait for a callback that may never return.
constexpr auto kCollectPatience = 100ms;
constexpr auto kExitPatience = 1s;

// An Iterator that never waits while it holds the GIL. In free-threaded Python, mutex_ guards
// what the GIL otherwise does. It is never held while waiting, or while Python code runs.
class PyIterator {
 public:
  PyIterator(Iterator iterator, nb::object convert)
      : iterator_(std::make_shared<Iterator>(std::move(iterator))), convert_(std::move(convert)) {
    const nb::ft_lock_guard lock(live().mutex);
    live().iterators.insert(this);
  }

  PyIterator(const PyIterator&) = delete;

  ~PyIterator() {
    {
      const nb::ft_lock_guard lock(live().mutex);
      live().iterators.erase(this);
    }
    const nb::error_scope keep_pending_exception;
    try {
      close_within(kCollectPatience);
    } catch (const std::system_error&) {
      // There is no thread to close it on. It has been stopped, and joining here could hang.
      new std::shared_ptr(std::move(iterator_));
    }
    iterator_ = nullptr;
    release_dropped();
  }

  // A null object at the end.
  nb::object next() {
    Element element = exchange_spare({});
    bool got = false;
    try {
      got = advance(element);
    } catch (const std::exception&) {
      issue_warnings();  // There may be no later call.
      throw;
    }
    nb::object result;
    if (got) {
      make_exclusive(element);
      result = nest(element.structure(), element.tensors().data(),
                    [this](const Tensor& tensor) { return present(tensor); });
      Tensors::clear(element);
      exchange_spare(std::move(element));
    } else {
      issue_warnings();
    }
    release_dropped();
    return result;
  }

  nb::bytes save() { return save_at(bookmark(nullptr)); }

  Bookmark bookmark(const Bookmark* earlier) {
    return in_turn([&] { return run().bookmark(earlier); });
  }

  nb::bytes save_at(const Bookmark& bookmark) {
    const std::string state = in_turn([&] { return run().encode_bookmark(bookmark); });
    return nb::bytes(state.data(), state.size());
  }

  // Exchanges passes with an iterator that no other thread has.
  void trade_with(PyIterator& other) {
    impl()->check_caller();
    const std::unique_lock turn(turn_, std::try_to_lock);
    if (!turn) fail(Code::kFailedPrecondition, "another thread is using this iterator");
    const nb::ft_lock_guard lock(mutex_);
    std::swap(iterator_, other.iterator_);
    std::swap(closed_, other.closed_);
  }

  std::int64_t steps() const { return impl()->steps(); }
  std::int64_t epoch() const { return impl()->epoch(); }

  // For the calls that need no turn.
  std::shared_ptr<Iterator> native() const {
    const nb::ft_lock_guard lock(mutex_);
    return iterator_;
  }

  void close() {
    while (!close_within(kInterruptInterval) && !shutting_down()) check_signals();
  }

  // Returns whether there is nothing more to wait for.
  bool close_within(Clock::duration patience) {
    if (impl()->forked()) return true;
    const std::shared_future<void> closed = begin_closing();
    if (impl()->reentered()) return true;
    const bool done = wait_until(closed, Clock::now() + patience);
    release_dropped();
    return done;
  }

  static void close_all_at_exit() {
    const Clock::time_point deadline = Clock::now() + kExitPatience;
    std::vector<std::shared_future<void>> closings;
    for (const nb::object& object : live_objects()) {
      auto* iterator = nb::inst_ptr<PyIterator>(object);
      if (!iterator->impl()->forked()) closings.push_back(iterator->begin_closing());
    }
    for (const auto& closed : closings) wait_until(closed, deadline);
    release_dropped();
    shut_down(std::max(deadline, Clock::now() + kCollectPatience));
  }

 private:
  struct Registry {
    nb::ft_mutex mutex;
    std::unordered_set<PyIterator*> iterators;
  };

  static Registry& live() {
    static auto* const registry = new Registry;
    return *registry;
  }

  static std::vector<nb::object> live_objects() {
    std::vector<nb::object> objects;
    const nb::ft_lock_guard lock(live().mutex);
    for (const PyIterator* iterator : live().iterators) {
      if (nb::object object = nb::find(iterator)) objects.push_back(std::move(object));
    }
    return objects;
  }

  // Requires the turn, or mutex_.
  IteratorImpl& run() const { return IteratorImpl::of(*iterator_); }

  // Otherwise this takes the place of run(), which another thread may be trading.
  std::shared_ptr<IteratorImpl> impl() const {
    const nb::ft_lock_guard lock(mutex_);
    return {iterator_, &run()};
  }

  bool is_closed() const {
    const nb::ft_lock_guard lock(mutex_);
    return closed_.valid();
  }

  Element exchange_spare(Element element) {
    const nb::ft_lock_guard lock(mutex_);
    return std::exchange(spare_, std::move(element));
  }

  static bool wait_until(const std::shared_future<void>& closed, Clock::time_point deadline) {
    if (closed.wait_for(0s) == std::future_status::ready) return true;
    const NoGil no_gil;
    return closed.wait_until(deadline) == std::future_status::ready;
  }

  // Returns `work()`, as a part of saving. Signal handlers run between attempts to get the turn,
  // when they are free to use this iterator.
  template <typename Work>
  std::invoke_result_t<Work> in_turn(const Work& work) {
    impl()->check_caller();
    for (;; check_signals()) {
      auto result = wait_for([&] {
        const std::unique_lock turn(turn_, kInterruptInterval);
        return turn ? std::optional(in_stage("save", work)) : std::nullopt;
      });
      if (result) return *std::move(result);
    }
  }

  // Joining happens on another thread, since a callback may be stuck, or be this thread's caller.
  std::shared_future<void> begin_closing() {
    const nb::ft_lock_guard lock(mutex_);
    if (closed_.valid()) return closed_;
    run().stop();
    std::promise<void> promise;
    std::shared_future<void> closed = promise.get_future();
    std::thread([iterator = iterator_, promise = std::move(promise)]() mutable {
      become_library_thread("hr-closer");
      iterator->close();
      iterator = nullptr;
      promise.set_value();
    }).detach();
    return closed_ = closed;
  }

  bool advance(Element& out) {
    impl()->check_caller();
    issue_warnings();
    for (;; check_signals()) {
      if (is_closed()) return false;
      // Giving up the GIL can cost milliseconds, so an element that is ready is taken with it held.
      // So is one that has been waited for, as a signal that came meanwhile must not lose it.
      if (const std::unique_lock turn(turn_, std::try_to_lock);
          turn && run().await(0ms) == Readiness::kReady) {
        return run().next(out);
      }
      if (const std::optional<bool> got = wait_for([&] { return wait_or_make(out); })) return *got;
    }
  }

  // Runs without the GIL. Returns nothing if other threads make the element, or have the turn.
  std::optional<bool> wait_or_make(Element& out) {
    const std::unique_lock turn(turn_, kInterruptInterval);
    if (!turn || run().await(kInterruptInterval) != Readiness::kUnknown) return std::nullopt;
    bool got = false;
    try {
      got = run().next(out);
    } catch (...) {
      if (!Waiting::ended()) throw;
    }
    if (Waiting::ended()) run().stop();  // Elements may have been lost.
    return got;
  }

  nb::object present(const Tensor& tensor) const {
    const bool converts = !convert_.is_none();
    const bool opaque =
        !tensor.device().is_cpu() || (converts && tensor.dtype() == DType::kBFloat16);
    nb::object value = opaque ? wrap_tensor(tensor) : to_numpy(tensor);
    if (!converts) return value;
    return checked(run_user_code([&] { return call_with_one(convert_, value); }));
  }

  mutable nb::ft_mutex mutex_;
  std::shared_ptr<Iterator> iterator_;
  nb::object convert_;
  Element spare_;  // Empty, and kept for its storage.
  std::shared_future<void> closed_;
  std::timed_mutex turn_;  // Held around calls of run(), so that one with the GIL finds it free.
};

// A slot, as a bound method would cost as much as the rest of a quick step.
PyObject* iternext(PyObject* self) {
  try {
    return nb::inst_ptr<PyIterator>(self)->next().release().ptr();
  } catch (const abi::__forced_unwind&) {
    park();
  } catch (...) {
    set_python_error();
    return nullptr;
  }
}

}  // namespace

nb::object wrap_iterator(Iterator iterator, nb::object convert) {
  return nb::cast(new PyIterator(std::move(iterator), std::move(convert)),
                  nb::rv_policy::take_ownership);
}

void bind_iterator(nb::module_& module) {
  static PyType_Slot slots[] = {{Py_tp_iter, reinterpret_cast<void*>(PyObject_SelfIter)},
                                {Py_tp_iternext, reinterpret_cast<void*>(iternext)},
                                {0, nullptr}};
  std::ignore = nb::class_<Bookmark>(module, "Bookmark");
  nb::class_<PyIterator>(module, "Iterator", nb::type_slots(slots), nb::dynamic_attr(),
                         nb::is_weak_referenceable(),
                         "One pass over a Dataset. Any thread may use it. It is a context manager.")
      .def("save", &PyIterator::save,
           "The position after the last element, as bytes for `Dataset.iterator(state)`.")
      .def(
          "state_dict", [](nb::handle self) { return call_helper("iterator_state", self); },
          "The same as a dict of plain values, for `load_state_dict`.")
      .def(
          "load_state_dict",
          [](nb::handle self, nb::handle state, bool trusted) {
            call_helper("load_iterator_state", self, state, trusted);
          },
          nb::arg("state"), nb::kw_only(), nb::arg("trusted") = false,
          "Goes to a saved position. After `from_streams`, it may be a list of every replica's.")
      .def("__len__",
           [](nb::handle self) {
             return nb::cast<std::int64_t>(call_helper("elements_left", self));
           })
      .def("__bool__", [](const PyIterator& /*self*/) { return true; })
      .def("_bookmark", &PyIterator::bookmark, nb::arg("earlier").none())
      .def("_save_at", &PyIterator::save_at)
      .def("_trade_with", &PyIterator::trade_with)
      .def_prop_ro("_steps", &PyIterator::steps)
      .def_prop_ro("epoch", &PyIterator::epoch, "The epoch that this iterator goes through.")
      .def(
          "stats", [](const PyIterator& self) { return stats_to_python(self.native()->stats()); },
          "What has been measured so far, as a `Stats`. It works at any time, on any thread.")
      .def(
          "explain", [](const PyIterator& self) { return self.native()->explain(); },
          "A table of the stages, with the one that limits the loop and what to change.")
      .def(
          "write_summary",
          [](const PyIterator& self, const std::filesystem::path& directory, std::int64_t step) {
            const std::shared_ptr<Iterator> iterator = self.native();
            const NoGil no_gil;
            iterator->write_summary(directory, step);
          },
          nb::arg("directory"), nb::arg("step"),
          "Adds TensorBoard scalars: the wait share and the stages' rates since the last call.")
      .def("close", &PyIterator::close,
           "Stops all work, waits for calls of your functions to return, and frees the buffers.")
      .def("__enter__", [](nb::object self) { return self; })
      .def("__exit__", [](PyIterator& self, const nb::args& exception) {
        // Ctrl-C must get out even if a callback is stuck.
        if (exception[0].is_none()) return self.close();
        self.close_within(kCollectPatience);
      });
  nb::module_::import_("atexit").attr("register")(nb::cpp_function(PyIterator::close_all_at_exit));
}

}  // namespace headrace::python
