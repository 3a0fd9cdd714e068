#include "python/bindings/callbacks.h"

#include <atomic>

#include "core/fields.h"
#include "core/system/process.h"
#include "core/tensors.h"
#include "core/warnings.h"
#include "python/bindings/elements.h"
#include "python/bindings/errors.h"
#include "python/bindings/gil_watch.h"
#include "runtime/node.h"
#include "text/tokeniser.h"

namespace headrace::python {

using namespace internal;

namespace {

constexpr char kRngKeywords[] = "rng_keywords";
constexpr char kKeyKeywords[] = "key_keywords";

thread_local Waiting* innermost_wait = nullptr;
std::atomic<int> waiting_threads = 0;

Element result_to_element(nb::object result, const std::optional<Spec>& signature) {
  if (!signature && PyList_Check(result.ptr())) result = call_helper("fields_or_values", result);
  return element_from(result, Use::kTake, signature ? &*signature : nullptr);
}

// Warns of parallel calls that only take turns while the loop waits for them. Thread-safe.
class ParallelCalls {
 public:
  // Surrounds one call.
  class Call {
   public:
    explicit Call(ParallelCalls& calls) : calls_(calls) {}
    Call(const Call&) = delete;
    ~Call() { calls_.record(now() - start_, gil_wait_of_thread() - waited_before_); }

   private:
    ParallelCalls& calls_;
    Seconds start_ = now();
    Seconds waited_before_ = gil_wait_of_thread();
  };

 private:
  void record(Seconds time, Seconds waited) {
    // The mutex would not survive a fork.
    if (waiting_threads == 0 || process_.forked()) return;
    const Lock lock(mutex_);
    if (!watch_.record(time, waited)) return;
    warn_once_(
        "a function with num_parallel_calls holds the GIL, so its calls take turns and the loop "
        "waits for them. Use Headrace's operations, or NumPy and Pillow calls that release the "
        "GIL, or apply the function to whole batches, or run it in other processes with "
        "num_workers=");
  }

  const ProcessMark process_;
  Mutex mutex_;
  GilWatch watch_ ABSL_GUARDED_BY(mutex_);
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
    if (ends_wait) {
      wait->interruption_ = std::make_exception_ptr(raised);
      InterruptScope::hurry();
    }
    throw raised;
  }
};

namespace {

// Requires the GIL. It uses `element` up, whose tensors must be exclusive. If `keywords_from` is
// not null, it names the helper that turns random bits into keyword arguments.
nb::object call_with(const Ref& function, const char* keywords_from, Element& element, Rng& rng) {
  nb::object arguments = to_numpy(element);
  if (element.structure().kind() != Structure::Kind::kTuple) arguments = nb::make_tuple(arguments);
  Tensors::clear(element);
  nb::object keywords;
  if (keywords_from != nullptr) {
    const std::uint64_t low = rng.bits();
    keywords = call_helper(keywords_from, low, rng.bits());
  }
  // The arguments go before the caller sees the result, so one that is returned need not be copied.
  return Callback::run(
      [&] { return PyObject_Call(function.get().ptr(), arguments.ptr(), keywords.ptr()); });
}

// For a function that only looks at the element. `read` is given its result, with the GIL held.
template <typename Result>
Function<Result> looking_callback(nb::object function, bool takes_rng, Result (*read)(nb::object)) {
  const auto call = [function = Ref(std::move(function)), takes_rng, read](Element element,
                                                                           Rng& rng) {
    make_exclusive(element);
    const Gil gil;
    return read(call_with(function, takes_rng ? kRngKeywords : nullptr, element, rng));
  };
  return {call, takes_rng};
}

Dataset dataset_from(nb::object result) {
  Dataset* native = nullptr;
  if (!nb::try_cast(nb::getattr(result, "_native", nb::none()), native) || native == nullptr) {
    fail(Code::kInvalidArgument, "the function must return a Dataset, but gave a ",
         nb::str(result.type().attr("__name__")).c_str());
  }
  // The engine holds the dataset's own callbacks weakly, so its last stage keeps it alive.
  Node node = *Node::of(*native);
  const auto owners = std::make_shared<std::pair<std::shared_ptr<const Stage>, Ref>>(
      node.stage, Ref(std::move(result)));
  return std::move(node).finish(std::shared_ptr<const Stage>(owners, owners->first.get()));
}

// Requires the GIL. `function` must return a list.
std::vector<Element> call_on_rows(const Ref& function, const nb::list& rows,
                                  const std::optional<Spec>& signature) {
  const std::size_t count = rows.size();
  const nb::list returned(Callback::run([&] { return call_with_one(function.get(), rows); }));
  if (returned.size() != count) throw Miscount{count, returned.size()};
  std::vector<Element> results;
  for (std::size_t i = 0; i < count; ++i) {
    nb::object result = returned[i];
    returned[i] = nb::none();  // So that an array can be taken with no copy.
    results.push_back(result_to_element(std::move(result), signature));
  }
  return results;
}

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

Function<Element> map_callback(nb::object function, CallbackOptions options) {
  const bool takes_rng = options.takes_rng;
  const char* keywords_from = takes_rng ? kRngKeywords : nullptr;
  if (options.sends_to_workers) keywords_from = kKeyKeywords;
  const auto call = [function = Ref(std::move(function)), options = std::move(options),
                     keywords_from,
                     calls = std::make_shared<ParallelCalls>()](Element& element, Rng& rng) {
    make_exclusive(element);
    std::optional<ParallelCalls::Call> parallel;
    if (options.parallel) parallel.emplace(*calls);
    const Gil gil;
    return result_to_element(call_with(function, keywords_from, element, rng), options.signature);
  };
  return {call, takes_rng};
}

Function<bool> predicate_callback(nb::object function, bool takes_rng) {
  return looking_callback<bool>(std::move(function), takes_rng, [](nb::object result) {
    if (result.is_none()) fail(Code::kInvalidArgument, "the predicate returned None, not a bool");
    return Callback::run([&] { return call_with_one(&PyBool_Type, result); }).ptr() == Py_True;
  });
}

Function<std::int64_t> length_callback(nb::object function, bool takes_rng) {
  return looking_callback<std::int64_t>(std::move(function), takes_rng, [](nb::object result) {
    const nb::object length = Callback::run([&] { return PyNumber_Index(result.ptr()); });
    std::int64_t value = 0;
    if (!nb::try_cast(length, value))
      fail(Code::kInvalidArgument, "the function's result overflows int64");
    return value;
  });
}

Function<Dataset> dataset_callback(nb::object function, bool takes_rng) {
  return looking_callback<Dataset>(std::move(function), takes_rng, dataset_from);
}

Dataset::Reducer reducer_callback(nb::object function) {
  return [function = Ref(std::move(function))](std::int64_t key, const Dataset& window) {
    const Gil gil;
    const nb::tuple arguments = nb::make_tuple(key, window);
    return dataset_from(Callback::run(
        [&] { return PyObject_Call(function.get().ptr(), arguments.ptr(), nullptr); }));
  };
}

std::function<Element(std::span<const Element>)> collate_callback(nb::object function) {
  return [function = Ref(std::move(function))](std::span<const Element> shared) {
    std::vector<Element> rows(shared.begin(), shared.end());
    for (Element& row : rows) make_exclusive(row);
    const Gil gil;
    nb::list values;
    for (const Element& row : rows) values.append(to_numpy(row));
    return result_to_element(Callback::run([&] { return call_with_one(function.get(), values); }),
                             {});
  };
}

RowsCall rows_callback(nb::object function, std::optional<Spec> signature) {
  return [function = Ref(std::move(function)),
          signature = std::move(signature)](std::span<Item* const> items) {
    std::vector<Element> rows;
    for (const Item* item : items) make_exclusive(rows.emplace_back(item->element));
    const Gil gil;
    nb::list values;
    for (const Element& row : rows) values.append(to_numpy(row));
    std::vector<Element> results = call_on_rows(function, values, signature);
    for (std::size_t i = 0; i < items.size(); ++i) items[i]->element = std::move(results[i]);
  };
}

RowsCall tokeniser_callback(nb::object encode, FieldPath path) {
  return [encode = Ref(std::move(encode)), path = std::move(path)](std::span<Item* const> items) {
    const auto operand = [&](Item* item) -> Tensor& {
      return item->element.tensors()[find_operand(item->element.structure(), path)];
    };
    for (Item* item : items) token_ids_spec(operand(item).spec());
    const Gil gil;
    nb::list texts;
    for (Item* item : items) {
      const auto text = operand(item).item<std::string_view>();
      texts.append(checked(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), nullptr)));
    }
    const std::vector<Element> ids = call_on_rows(encode, texts, std::nullopt);
    for (std::size_t i = 0; i < items.size(); ++i) operand(items[i]) = ids[i].tensor();
  };
}

GeneratorFactory generator_callback(nb::object start, std::optional<Spec> signature) {
  return [start = Ref(std::move(start)),
          signature = std::move(signature)](const std::optional<std::string>& state) {
    const Gil gil;
    const nb::object saved =
        state ? nb::object(nb::bytes(state->data(), state->size())) : nb::none();
    const nb::object pass = Callback::run([&] { return call_with_one(start.get(), saved); });
    Generator generator{GeneratorCallback(Ref(pass[0]), signature)};
    if (pass[1].is_none()) return generator;
    generator.save = [save = Ref(pass[1])] {
      const Gil held;
      const nb::bytes bytes(Callback::run([&] { return PyObject_CallNoArgs(save.get().ptr()); }));
      return std::string(bytes.c_str(), bytes.size());
    };
    return generator;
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
