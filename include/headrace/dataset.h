// Dataset: the sources, and the stages that a pipeline is built from.
#pragma once

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "headrace/device.h"
#include "headrace/element.h"
#include "headrace/files.h"
#include "headrace/internal/callables.h"
#include "headrace/iterator.h"
#include "headrace/operation.h"
#include "headrace/options.h"
#include "headrace/rng.h"

namespace headrace::internal {
struct Node;
}

#pragma GCC visibility push(default)
namespace headrace {

class FIFOQueue;

// The cardinality of a dataset that never ends.
inline constexpr std::int64_t kInfinite = -1;

// A recipe for a sequence of elements. It never changes: each stage returns a new Dataset, and
// throws at once if its arguments are wrong. Cheap to copy, and safe on any thread.
class Dataset {
  // Any callable of a `const Element&` that returns a Result. It may take an `Rng&` too.
  template <typename Result>
  using Function = internal::Function<Result>;

 public:
  // Sources.

  // The int64 scalars from `start` up to, but without, `stop`.
  static Dataset range(std::int64_t stop);
  static Dataset range(std::int64_t start, std::int64_t stop, std::int64_t step = 1);

  // The same with no end.
  static Dataset counter(std::int64_t start = 0, std::int64_t step = 1);

  // Random int64 scalars from 0 to 2^32 - 1, with no end.
  static Dataset random(const RandomOptions& options = {});

  // One element.
  static Dataset from_tensors(Element element);

  // The rows of `columns`, whose tensors must agree in their first dimension. Nothing is copied.
  static Dataset from_tensor_slices(Element columns);

  // Calls `factory()` once per epoch or pass, then calls its result until that returns
  // std::nullopt. A generator that may wait should take a std::stop_token, and return when a stop
  // is requested. Calls are serial, on any thread. Each element must match `spec`.
  //
  // For checkpoints, give the generator `std::string save()` and `void restore(std::string_view)`.
  // They are called between elements, and all that follows must depend on the saved bytes alone.
  template <std::invocable Factory>
  static Dataset from_generator(Factory factory, Spec spec, const GeneratorOptions& options = {}) {
    return generate(internal::generator_factory(std::move(factory)), std::move(spec), options);
  }

  // `get(0)` up to `get(size - 1)`, with random access. It runs as a map function does.
  template <std::invocable<std::int64_t> Get>
  static Dataset from_indexable(std::int64_t size, Get get, const MapOptions& options = {});

  // The paths that match, each once and sorted. Throws if a pattern matches nothing.
  static Dataset list_files(const Files& files, const ListFilesOptions& options = {});

  // What is in `queue`, until it is closed and empty. An iterator over it cannot be saved.
  static Dataset from_queue(const FIFOQueue& queue);

  // The elements that save() has stored in `folder`.
  static Dataset load(const std::filesystem::path& folder);

  // Several inputs. Each has shuffles and random numbers of its own.

  // A tuple or a dict of one element from each, until the shortest ends.
  static Dataset zip(const std::vector<Dataset>& datasets);
  static Dataset zip(const std::vector<std::pair<std::string, Dataset>>& datasets);

  // This one, then `other`. Their structures, dtypes and ranks must agree.
  Dataset concatenate(const Dataset& other) const;

  // Takes each element from one of `datasets`, drawn at random.
  static Dataset sample_from_datasets(const std::vector<Dataset>& datasets,
                                      const SampleOptions& options = {});

  // Takes each element from the one of `datasets` whose index comes next in `choices`.
  static Dataset choose_from_datasets(const std::vector<Dataset>& datasets, const Dataset& choices,
                                      const ChooseOptions& options = {});

  // Calls `make` for each of `count` streams. Element i of the whole comes from stream i mod count,
  // and replica r of R takes elements r, r + R and so on, so it reads only its own streams. R must
  // divide `count`. With several replicas, the streams must be endless, or of one known length.
  //
  // Streams shuffle alike before a shard, so that their parts are disjoint. All their other draws
  // differ.
  static Dataset from_streams(const std::function<Dataset(const StreamPart&)>& make,
                              std::int64_t count, const StreamOptions& options = {});

  // Transforming.

  // The function returns an Element, a Tensor or a number. Elements that a later stage passes over
  // may never reach it.
  Dataset map(Function<Element> function, const MapOptions& options = {}) const;
  Dataset map(const Op& op, const MapOptions& options = {}) const;

  // A map whose function takes up to `rows` elements at once, and returns a result for each. A
  // result must not depend on the other elements. If a call throws, smaller groups are tried.
  Dataset map_rows(std::function<std::vector<Element>(std::span<const Element>)> function,
                   std::int64_t rows, const MapOptions& options = {}) const;

  // The elements of `function(element)`, for each element in turn.
  Dataset flat_map(Function<Dataset> function) const;

  // The same, but several of those datasets take turns. The order is tf.data's.
  Dataset interleave(Function<Dataset> function, const InterleaveOptions& options = {}) const;

  // A map with a state, which checkpoints hold: `function(state, element)` returns the next state
  // and the result.
  Dataset scan(
      Element initial_state,
      std::function<std::pair<Element, Element>(const Element&, const Element&)> function) const;

  // Tuples of an int64 count and an element.
  Dataset enumerate(std::int64_t start = 0) const;

  // Picking and ordering.

  // The elements for which `predicate` is true, or those before the first for which it is not.
  Dataset filter(Function<bool> predicate) const;
  Dataset take_while(Function<bool> predicate) const;

  // The first of each set of equal elements. It holds one copy of each, as do its checkpoints.
  Dataset unique() const;

  // Drops elements at random, so that class i has the share target_dist[i] of those that are left.
  // Each is a tuple of its int64 class and the element.
  Dataset rejection_resample(Function<std::int64_t> class_of, std::vector<double> target_dist,
                             const ResampleOptions& options = {}) const;

  // Drops the elements that failed, with a warning.
  Dataset ignore_errors(const IgnoreErrorsOptions& options = {}) const;

  // A permutation of the whole dataset, in constant memory. It needs random access, which ranges,
  // slices and file lists have, and which stages keep unless they must see the data. Uncompressed
  // files of records are indexed here to gain it, which reads through them.
  Dataset shuffle(const ShuffleOptions& options = {}) const;

  // Permutes blocks of `block_size` consecutive elements, and then the elements within each
  // `window` blocks. It needs and keeps random access, as shuffle() does. Straight after a reader
  // of files, or maps of one, each block is read at once and only once.
  Dataset block_shuffle(std::int64_t block_size, std::int64_t window,
                        const ShuffleOptions& options = {}) const;

  // Fills a buffer, then keeps drawing an element from it and refilling.
  Dataset shuffle(std::int64_t buffer_size, const ShuffleOptions& options = {}) const;

  // `count` passes, each with a new shuffle and new random numbers. By default, passes go on for
  // ever, or until one is empty.
  Dataset repeat(std::int64_t count = -1) const;

  // Each element `count` times in a row. Later stages draw other random numbers for each copy.
  Dataset repeat_each(std::int64_t count) const;

  // `count` elements, drawn anew in each epoch in proportion to `weights`, of which each element
  // has one. Later stages draw other random numbers for each copy. It needs random access, and
  // keeps it.
  Dataset sample(std::vector<double> weights, std::int64_t count,
                 const WeightedSampleOptions& options = {}) const;

  // The first `count` elements, or all but those. A count of -1 means all.
  Dataset take(std::int64_t count) const;
  Dataset skip(std::int64_t count) const;

  // The elements whose position is `index` modulo `num_shards`.
  Dataset shard(std::int64_t num_shards, std::int64_t index,
                const ShardOptions& options = {}) const;

  // Disjoint parts, drawn at random by `seed` alone, and the same in every epoch. `sizes` are
  // fractions that add up to 1, or counts that add up to the cardinality. It needs random access.
  std::vector<Dataset> split(const std::vector<double>& sizes, std::uint64_t seed = 0) const;

  // Grouping.

  // Stacks consecutive elements, whose structure, dtypes and shapes must agree.
  Dataset batch(std::int64_t batch_size, const BatchOptions& options = {}) const;

  // The same, but first pads each dimension. Nothing is ever cut to fit.
  Dataset padded_batch(std::int64_t batch_size, const PaddedBatchOptions& options = {}) const;

  // Batches with no padding. A field whose first size may vary becomes a dict of "values", which
  // has all the rows end to end, and int64 "row_splits", which has where each starts and the last
  // ends.
  Dataset ragged_batch(std::int64_t batch_size, const RaggedBatchOptions& options = {}) const;

  // Collects the elements of each key, and gives those of `reduce(key, window)` whenever a key has
  // `window_size(key)` of them, and for what is left at the end, by ascending keys. It holds the
  // windows that are not full, as do its checkpoints.
  using Reducer = std::function<Dataset(std::int64_t key, const Dataset& window)>;
  Dataset group_by_window(Function<std::int64_t> key, Reducer reduce,
                          std::int64_t window_size) const;
  Dataset group_by_window(Function<std::int64_t> key, Reducer reduce,
                          std::function<std::int64_t(std::int64_t)> window_size) const;

  // Padded batches of similar lengths. Bucket i takes lengths below boundaries[i], and the last one
  // the rest, so there is one more batch size than there are boundaries.
  Dataset bucket_by_sequence_length(Function<std::int64_t> length,
                                    std::vector<std::int64_t> boundaries,
                                    std::vector<std::int64_t> batch_sizes,
                                    const BucketOptions& options = {}) const;

  // Padded batches whose rows times their longest length is at most `max_tokens`. It sorts a buffer
  // of elements by length, cuts that into batches, and gives those in a random order.
  Dataset batch_by_tokens(std::int64_t max_tokens, const TokenBatchOptions& options = {}) const;

  // The rows of each element, whose tensors must agree in their first dimension.
  Dataset unbatch() const;

  // unbatch, then batch. The second goes round a list of sizes.
  Dataset rebatch(std::int64_t batch_size, const BatchOptions& options = {}) const;
  Dataset rebatch(std::vector<std::int64_t> batch_sizes, const BatchOptions& options = {}) const;

  // Stacks of `size` elements, which may overlap.
  Dataset window(std::int64_t size, const WindowOptions& options = {}) const;

  // Joins vectors of integers into dicts of "tokens", "segment_ids" (0 is padding) and "positions",
  // each `length` long. A dict with "tokens" has its other fields packed in step.
  Dataset pack(std::int64_t length, const PackOptions& options = {}) const;

  // This replica's consecutive share of the rows of each batch, so that `count` replicas take the
  // same number of steps, and one's checkpoint restores any number of them. Stages that could
  // change the number of steps cannot follow.
  Dataset for_replica(std::int64_t rank, std::int64_t count,
                      const ReplicaOptions& options = {}) const;

  // The same, with the rank and the count from torchrun, Open MPI or Slurm. A process that none of
  // them has started is the only replica. Throws if their variables contradict each other.
  Dataset for_replica(const ReplicaOptions& options = {}) const;

  // Keeping and reading ahead.

  // Keeps the first whole pass, in memory or in the file `path`, and then gives that instead of
  // reading the input. Reading throws if the file is stale, and leaves it as it is.
  Dataset cache(const std::filesystem::path& path = {}, const CacheOptions& options = {}) const;

  // A cache in `folder`, in a file that is named after the pipeline. So another pipeline makes
  // another file.
  Dataset snapshot(const std::filesystem::path& folder, const CacheOptions& options = {}) const;

  // Stores epoch 0 in `folder`, for load(), in place of what was there. If an element fails, this
  // throws, and leaves the folder as it was.
  void save(const std::filesystem::path& folder) const;

  // Reads up to `buffer_size` elements ahead on another thread, within the memory budget.
  Dataset prefetch(std::int64_t buffer_size = kAutotune) const;

  // Copies elements to `device` ahead of their use; byte strings stay on the host. Work queued on
  // options.stream after next() may use them at once. For the CPU this is a prefetch. Stages that
  // read values on the host cannot follow.
  Dataset to_device(Device device, const ToDeviceOptions& options = {}) const;

  // Sets options for the whole pipeline. Those left unset keep their value.
  Dataset with_options(const Options& options) const;

  // The same dataset, whose last stage has `name` too in explain() and in errors.
  Dataset named(std::string_view name) const;

  // `function(*this)`, so that a chain of stages can have a name.
  template <std::invocable<const Dataset&> F>
  auto apply(F&& function) const {
    return std::forward<F>(function)(*this);
  }

  // Inspection.

  // The number of elements, kInfinite or kUnknown.
  std::int64_t cardinality() const;

  // Nothing if it depends on a function that has no output_signature.
  const std::optional<Spec>& element_spec() const;

  // All that with_options has set.
  const Options& options() const;

  // The element at `index` of that epoch. It needs random access, and reads no other.
  Element at(std::int64_t index, std::int64_t epoch = 0) const;

  // The element of epoch 0. Throws unless there is exactly one.
  Element get_single_element() const;

  // Folds epoch 0 with `state = function(state, element)`, and leaves the count of epochs alone.
  template <typename T, std::invocable<T, const Element&> F>
  T reduce(T state, F function) const {
    for (const Element& element : iterator(0)) state = function(std::move(state), element);
    return state;
  }

  // Iteration.

  // Starts the next epoch, counting from 0. Copies of a Dataset share the count, as do pipelines
  // that are derived alike from one shuffled dataset. If the dataset is one share of a shuffle,
  // this throws unless the last counted epoch was read to its end.
  Iterator iterator() const;

  // Starts the given epoch, and leaves the count alone.
  Iterator iterator(std::int64_t epoch) const;

  // Carries on from Iterator::save(), and sets the count to the epoch after the saved one. Throws
  // if `state` is damaged, or comes from a pipeline with other output.
  Iterator iterator(std::string_view state) const;

  // The same after from_streams, from the states of all the replicas at one step, in any order. The
  // number of replicas may have changed since.
  Iterator iterator(const std::vector<std::string>& states) const;

  // Lets a range-based for loop go through the next epoch.
  Iterator::Position begin() const;
  static std::default_sentinel_t end() { return {}; }

 private:
  friend struct internal::Node;

  struct Shared;

  explicit Dataset(internal::Node node);

  static Dataset generate(internal::GeneratorFactory factory, Spec spec,
                          const GeneratorOptions& options);
  static Dataset index(std::int64_t size, Function<Element> get, const MapOptions& options);

  std::shared_ptr<Shared> shared_;
};

template <std::invocable<std::int64_t> Get>
Dataset Dataset::from_indexable(std::int64_t size, Get get, const MapOptions& options) {
  auto call = [get = std::move(get)](const Element& position) mutable {
    return get(position.item<std::int64_t>());
  };
  return index(size, std::move(call), options);
}

}  // namespace headrace
#pragma GCC visibility pop
