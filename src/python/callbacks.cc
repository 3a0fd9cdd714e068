#include "python/callbacks.h"

#include <atomic>
#include <thread>

#include "core/process.h"
#include "core/warnings.h"
#include "python/elements.h"
#include "python/errors.h"
#include "python/gil_watch.h"

namespace headrace::python {

using namespace internal;

namespace {

thread_local Waiting* innermost_wait = nullptr;
std::atomic<int> waiting_threads = 0;

Element result_to_element(nb::object result, const std::optional<Spec>& signature) {
  if (!signature && PyList_Check(result.ptr())) result = call_helper("fields_or_values", result);
  return element_from(result, Use::kTake, signature ? &*signature : nullptr);
}

// Tells parallel calls from ones that only take turns, for the tuner and for the user.
class ParallelCalls {
 public:
  // Takes the GIL for one call.
  class Call {
   public:
    explicit Call(ParallelCalls& calls) : calls_(calls) {
      const bool sample = calls_.running_ > 0 && waiting_threads > 0 &&
                          calls_.watch_.sample_due(std::chrono::steady_clock::now());
      // This thread has only just let go of the GIL, so a fair sample gives the others a moment.
      if (sample) std::this_thread::sleep_for(std::chrono::microseconds(100));
      const std::int64_t sleeps = sample ? sleeps_so_far() : 0;
      gil_.emplace();
      if (sample) calls_.record(sleeps_so_far() > sleeps);
      if (sample || calls_.watch_.suspected()) report_contention();
      ++calls_.running_;
    }
    Call(const Call&) = delete;
    ~Call() { --calls_.running_; }

   private:
    ParallelCalls& calls_;
    std::optional<Gil> gil_;
  };

 private:
  void record(bool taken) {
    watch_.record(taken);
    if (!watch_.certain()) return;
    warn_once_(
        "a function with num_parallel_calls holds the GIL, so its calls take turns and the loop "
        "waits for them. Use Headrace's operations, or NumPy and Pillow calls that release the "
        "GIL, "
        "or apply the function to whole batches");
  }

  std::atomic<int> running_ = 0;
  GilWatch watch_;
  WarnOnce warn_once_;
};

}  // namespace

// What every call of a user's function goes through.
class Callback {
 public:
  // Returns the result of `call()`, which is null at the end of an iterator. Requires the GIL.
  static nb::object run(const auto& call) {
    Waiting* wait = innermost_wait;
    if (wait != nullptr && wait->interruption_) std::rethrow_exception(wait->interruption_);
    release_dropped();
    PyObject* result = run_user_code(call);
    if (result != nullptr || PyErr_Occurred() == nullptr) return nb::steal(result);
    const bool ends_wait = wait != nullptr && PyErr_ExceptionMatches(PyExc_Exception) == 0;
    // It would pass for the end of the stream.
    const bool stop = PyErr_ExceptionMatches(PyExc_StopIteration) != 0;
    const Raised raised = Raised::fetch();
    if (stop) call_helper("raise_for_stop_iteration", raised.value());
    if (ends_wait) wait->interruption_ = std::make_exception_ptr(raised);
    throw raised;
  }
};

namespace {

class MapCallback {
 public:
  MapCallback(nb::object function, CallbackOptions options)
      : function_(std::move(function)), options_(std::move(options)) {}

  Element operator()(Element& element, Rng& rng) {
    make_exclusive(element);
    if (!options_.parallel) {
      const Gil gil;
      return call(element, rng);
    }
    const ParallelCalls::Call parallel(calls_);
    return call(element, rng);
  }

 private:
  Element call(Element& element, Rng& rng) const {
    nb::object arguments = to_numpy(element);
    if (element.structure().kind() != Structure::Kind::kTuple)
      arguments = nb::make_tuple(arguments);
    element.clear();
    nb::object keywords;
    if (options_.takes_rng) {
      const std::uint64_t low = rng.bits();
      keywords = call_helper("rng_keywords", low, rng.bits());
    }
    nb::object result = Callback::run(
        [&] { return PyObject_Call(function_.get().ptr(), arguments.ptr(), keywords.ptr()); });
    arguments.reset();  // So that an argument which is returned need not be copied.
    return result_to_element(std::move(result), options_.signature);
  }

  Ref function_;
  CallbackOptions options_;
  ParallelCalls calls_;
};

class GeneratorCallback {
 public:
  GeneratorCallback(Ref iterator, std::optional<Spec> signature)
      : iterator_(std::move(iterator)), signature_(std::move(signature)) {}

  std::optional<Element> operator()(const std::stop_token& /*stop*/) const {
    const Gil gil;
    nb::object value = Callback::run([&] { return PyIter_Next(iterator_.get().ptr()); });
    if (!value.is_valid()) return std::nullopt;
    try {
      return result_to_element(std::move(value), signature_);
    } catch (const Error& error) {
      throw BadElement{error};
    }
  }

 private:
  Ref iterator_;
  std::optional<Spec> signature_;
};

}  // namespace

Transform::Function map_callback(nb::object function, CallbackOptions options) {
  return [callback = std::make_shared<MapCallback>(std::move(function), std::move(options))](
             Element& element, Rng& rng) { return (*callback)(element, rng); };
}

std::function<Generator()> generator_callback(nb::object start, std::optional<Spec> signature) {
  return [start = Ref(std::move(start)), signature = std::move(signature)]() -> Generator {
    const Gil gil;
    const nb::object iterable =
        Callback::run([&] { return PyObject_CallNoArgs(start.get().ptr()); });
    return GeneratorCallback(Ref(checked(PyObject_GetIter(iterable.ptr()))), signature);
  };
}

Waiting::Waiting() : outer_(std::exchange(innermost_wait, this)) { ++waiting_threads; }

Waiting::~Waiting() {
  --waiting_threads;
  innermost_wait = outer_;
}

bool Waiting::ended() { return innermost_wait->interruption_ != nullptr; }

bool Waiting::interrupted() {
  if (ended()) return true;
  const Gil gil;
  if (PyErr_CheckSignals() == 0) return false;
  innermost_wait->interruption_ = std::make_exception_ptr(Raised::fetch());
  return true;
}

}  // namespace headrace::python
