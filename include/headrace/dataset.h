#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string_view>
#include <utility>

#include "headrace/device.h"
#include "headrace/element.h"
#include "headrace/files.h"
#include "headrace/iterator.h"
#include "headrace/operation.h"
#include "headrace/options.h"
#include "headrace/rng.h"

namespace headrace {

namespace internal {
struct Node;
}

// The cardinality of a dataset that never ends.
inline constexpr std::int64_t kInfinite = -1;

// A recipe for a sequence of elements. It never changes: each stage returns a new Dataset, and
// throws at once if its arguments are wrong. Cheap to copy, and safe on any thread.
class Dataset {
 public:
  // Sources.

  // The int64 scalars from `start` up to, but without, `stop`.
  static Dataset range(std::int64_t stop);
  static Dataset range(std::int64_t start, std::int64_t stop, std::int64_t step = 1);

  // One element.
  static Dataset from_tensors(Element element);

  // The rows of `columns`, whose tensors must agree in their first dimension. Nothing is copied.
  static Dataset from_tensor_slices(Element columns);

  // Calls `factory()` once per epoch or pass, then calls its result until that returns
  // std::nullopt. A generator that may wait should take a std::stop_token, and return when a stop
  // is requested. Calls are serial, on any thread. Each element must match `spec`.
  template <std::invocable Factory>
  static Dataset from_generator(Factory factory, Spec spec, const GeneratorOptions& options = {});

  // `get(0)` up to `get(size - 1)`, with random access. It runs as a map function does.
  template <std::invocable<std::int64_t> Get>
  static Dataset from_indexable(std::int64_t size, Get get, const MapOptions& options = {});

  // The paths that match, each once and sorted. Throws if a pattern matches nothing.
  static Dataset list_files(const Files& files, const ListFilesOptions& options = {});

  // Stages.

  // Applies `function(const Element&)` or `function(const Element&, Rng&)` to each element. It
  // returns an Element, a Tensor or a number. Elements that a later stage passes over may never
  // reach it.
  template <typename Function>
    requires std::invocable<Function&, const Element&> ||
             std::invocable<Function&, const Element&, Rng&>
  Dataset map(Function function, const MapOptions& options = {}) const;
  Dataset map(const Op& op, const MapOptions& options = {}) const;

  // A permutation of the whole dataset, in constant memory. It needs random access, which ranges,
  // slices and file lists have, and which map, shard, skip, take, repeat and shuffle() keep.
  Dataset shuffle(const ShuffleOptions& options = {}) const;

  // Fills a buffer, then keeps drawing an element from it and refilling.
  Dataset shuffle(std::int64_t buffer_size, const ShuffleOptions& options = {}) const;

  // `count` passes, each with a new shuffle and new random numbers. By default, passes go on for
  // ever, or until one is empty.
  Dataset repeat(std::int64_t count = -1) const;

  // The first `count` elements, or all but those. A count of -1 means all.
  Dataset take(std::int64_t count) const;
  Dataset skip(std::int64_t count) const;

  // The elements whose position is `index` modulo `num_shards`.
  Dataset shard(std::int64_t num_shards, std::int64_t index) const;

  // Stacks consecutive elements, whose structure, dtypes and shapes must agree.
  Dataset batch(std::int64_t batch_size, const BatchOptions& options = {}) const;

  // Reads up to `buffer_size` elements ahead on another thread, within the memory budget.
  Dataset prefetch(std::int64_t buffer_size = kAutotune) const;

  // Copies elements to `device` ahead of their use; byte strings stay on the host. Work queued on
  // options.stream after next() may use them at once. For the CPU this is a prefetch. Stages that
  // read values on the host cannot follow.
  Dataset to_device(Device device, const ToDeviceOptions& options = {}) const;

  // Sets options for the whole pipeline. Those left unset keep their value.
  Dataset with_options(const Options& options) const;

  // Inspection.

  // The number of elements, kInfinite or kUnknown.
  std::int64_t cardinality() const;

  // Nothing if it depends on a map function that has no output_signature.
  const std::optional<Spec>& element_spec() const;

  // Iteration.

  // Starts the next epoch, counting from 0. Copies of a Dataset share the count.
  Iterator iterator() const;

  // Starts the given epoch, and leaves the count alone.
  Iterator iterator(std::int64_t epoch) const;

  // Carries on from Iterator::save(), and sets the count to the epoch after the saved one. Throws
  // if `state` is damaged, or comes from a pipeline with other output.
  Iterator iterator(std::string_view state) const;

  // Lets a range-based for loop go through the next epoch.
  Iterator::Position begin() const;
  static std::default_sentinel_t end() { return {}; }

 private:
  friend struct internal::Node;

  using Generator = std::function<std::optional<Element>(const std::stop_token&)>;
  using MapFunction = std::function<Element(Element&, Rng&)>;
  struct Shared;

  explicit Dataset(internal::Node node);

  static Element to_element(Element element) { return element; }
  static Element to_element(Number auto number) { return Tensor::scalar(number); }

  static Dataset generate(std::function<Generator()> factory, Spec spec,
                          const GeneratorOptions& options);
  static Dataset index(std::int64_t size, MapFunction get, const MapOptions& options);
  Dataset map_function(MapFunction function, bool random, const MapOptions& options) const;

  std::shared_ptr<Shared> shared_;
};

// Callables are held by std::shared_ptr below so that they may be move-only.

template <std::invocable Factory>
Dataset Dataset::from_generator(Factory factory, Spec spec, const GeneratorOptions& options) {
  auto start = [factory = std::make_shared<Factory>(std::move(factory))]() -> Generator {
    using Next = std::invoke_result_t<Factory&>;
    return [next = std::make_shared<Next>((*factory)())](const std::stop_token& stop) {
      if constexpr (std::invocable<Next&, const std::stop_token&>) {
        return (*next)(stop);
      } else {
        return (*next)();
      }
    };
  };
  return generate(std::move(start), std::move(spec), options);
}

template <std::invocable<std::int64_t> Get>
Dataset Dataset::from_indexable(std::int64_t size, Get get, const MapOptions& options) {
  auto call = [get = std::make_shared<Get>(std::move(get))](const Element& position, Rng& /*rng*/) {
    return to_element((*get)(position.item<std::int64_t>()));
  };
  return index(size, std::move(call), options);
}

template <typename Function>
  requires std::invocable<Function&, const Element&> ||
           std::invocable<Function&, const Element&, Rng&>
Dataset Dataset::map(Function function, const MapOptions& options) const {
  constexpr bool kRandom = std::invocable<Function&, const Element&, Rng&>;
  auto call = [function = std::make_shared<Function>(std::move(function))](
                  const Element& element, [[maybe_unused]] Rng& rng) -> Element {
    if constexpr (kRandom) {
      return to_element((*function)(element, rng));
    } else {
      return to_element((*function)(element));
    }
  };
  return map_function(std::move(call), kRandom, options);
}

}  // namespace headrace
