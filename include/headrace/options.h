// The settings of each stage, and of a whole pipeline.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "headrace/device.h"
#include "headrace/element.h"

#pragma GCC visibility push(default)
namespace headrace {

// As a depth or a number of parallel calls: choose it while running.
inline constexpr std::int64_t kAutotune = -1;

// Settings for a whole pipeline. Only `seed` and `deterministic` affect the output.
struct Options {
  // The root of every shuffle and random number. Default: 0.
  std::optional<std::uint64_t> seed{};

  // The most pool threads that one iterator uses at once, up to 1024. Default: the usable cores,
  // which the ranks of one host divide between them, as they do its memory.
  std::optional<int> threads{};

  // The most bytes that one iterator reads ahead. Default: a quarter of the usable memory.
  std::optional<std::size_t> memory_budget{};

  // The default for the same option of interleave, and of maps that call a function or wait.
  std::optional<bool> deterministic{};

  // Whether stages are fused. Default: true.
  std::optional<bool> optimize{};

  // A file for a timeline that Perfetto opens, or "" for none. Default: $HEADRACE_TRACE.
  std::optional<std::filesystem::path> trace{};
};

struct GeneratorOptions {
  // A promise that every generator from the factory yields the same elements. It lets an iterator
  // be saved without state hooks; restoring then runs a new generator up to the saved position.
  bool repeatable = false;
};

struct RandomOptions {
  std::optional<std::uint64_t> seed{};  // Combined with Options::seed.

  // If false, every epoch and every pass of a repeat has the same numbers.
  bool rerandomize_each_iteration = false;
};

struct ResampleOptions {
  // The classes' shares of the input. Default: they are estimated from the elements so far.
  std::vector<double> initial_dist{};

  std::optional<std::uint64_t> seed{};  // Combined with Options::seed.
};

struct ListFilesOptions {
  bool shuffle = false;
  std::optional<std::uint64_t> seed{};  // As in ShuffleOptions.
};

struct ShuffleOptions {
  // Combined with Options::seed. Default: 0. Inputs of a zip that are given equal seeds shuffle
  // alike.
  std::optional<std::uint64_t> seed{};

  // If false, every epoch and every pass of a repeat has the same order.
  bool reshuffle_each_iteration = true;
};

struct WeightedSampleOptions {
  // If false, an epoch has no element twice.
  bool replacement = true;

  // As for a shuffle.
  std::optional<std::uint64_t> seed{};
};

struct ShardOptions {
  // Sharing out whole files, so that each shard reads only its own. Their lengths may then differ.
  // It must follow a reader of files, or maps of one.
  bool by_file = false;
};

struct MapOptions {
  // How many calls may run at once: 1 to 1024, or kAutotune. By default a function is called
  // serially and an Op uses kAutotune.
  std::optional<std::int64_t> num_parallel_calls{};

  // Set it if parallel calls wait, for a file, a lock or the network. They then run on plain
  // threads, which may far outnumber the cores, and leave the pool free to compute.
  bool blocking = false;

  // What the results must be. It also lets later stages be checked before any data is read.
  std::optional<Spec> output_signature{};

  // If false, quick elements may overtake slow ones, and the iterator cannot be saved.
  std::optional<bool> deterministic{};
};

struct InterleaveOptions {
  // How many inner datasets are open at once. kAutotune means 8, on any machine.
  std::int64_t cycle_length = kAutotune;

  // How many elements each gives in a turn.
  std::int64_t block_length = 1;

  // If set, each open dataset is read ahead on a thread of its own, this many at once.
  std::optional<std::int64_t> num_parallel_calls{};

  // If false, a dataset that is not ready loses its turn, and the iterator cannot be saved.
  std::optional<bool> deterministic{};
};

struct BatchOptions {
  bool drop_remainder = false;

  // Makes the batch in place of stacking. It is called serially.
  std::function<Element(std::span<const Element>)> collate{};
};

struct RaggedBatchOptions {
  bool drop_remainder = false;
};

enum class Side : std::uint8_t { kRight, kLeft };

// Fields are named by their paths, as in "boxes", "0" or "0.text". The empty path is every field.
struct PaddedBatchOptions {
  // Sizes to pad to. Where none is given, or it is kUnknown, the batch's largest is taken.
  std::map<std::string, Shape> padded_shapes{};

  // Scalars, converted to the field's dtype. Default: 0, or the empty string.
  std::map<std::string, Tensor> padding_values{};

  bool drop_remainder = false;

  // {{"boxes", "num_boxes"}} adds "num_boxes" to a dict: each row's first size before padding.
  std::map<std::string, std::string> lengths{};

  // Where the first dimension of each field gets its padding. Any others get it at their end.
  Side side = Side::kRight;
};

struct TokenBatchOptions {
  // How many elements are sorted at a time.
  std::int64_t buffer_size = 4096;

  // The field whose first size is an element's length. Default: the longest of those that may vary.
  std::optional<std::string> field{};

  // As for padded_batch, but a field of integers called "labels" has -100 unless it is named.
  std::map<std::string, Tensor> padding_values{};
  std::map<std::string, std::string> lengths{};
  Side side = Side::kRight;

  // For the order of the batches, as in ShuffleOptions.
  std::optional<std::uint64_t> seed{};
};

struct BucketOptions {
  PaddedBatchOptions padding{};

  // Pads each field's length to the bucket's boundary less one. The last bucket is then an error.
  bool pad_to_bucket_boundary = false;

  // Requires the elements of a bucket to have one shape.
  bool no_padding = false;
};

struct WindowOptions {
  // From the start of one window to the start of the next. Default: the size.
  std::optional<std::int64_t> shift{};

  // From one element of a window to the next.
  std::int64_t stride = 1;

  bool drop_remainder = false;
};

enum class PackStrategy : std::uint8_t {
  kInOrder,
  kBestFit,  // The oldest sequence of a buffer, with those that fill its row best. None is split.
};

// What becomes of a sequence that is longer than a row.
enum class Overflow : std::uint8_t { kError, kSplit, kTruncate, kDrop };

struct PackOptions {
  // A token to add after each sequence.
  std::optional<std::int64_t> eos{};

  // Whether sequences in order may carry on in the next row.
  bool split = true;

  // For the tokens. A field of integers called "labels" has -100 in the padding, and `eos` beside
  // `eos`. Other fields have 0 in both places.
  std::int64_t pad_value = 0;

  // Whether to drop the last tokens, if they are too few for a row.
  bool drop_remainder = false;

  PackStrategy strategy = PackStrategy::kInOrder;

  // How many sequences kBestFit chooses from, at least.
  std::int64_t buffer_size = 1000;

  // Default: it is split where others may be, and is otherwise an error.
  std::optional<Overflow> overflow{};

  // The name of the tokens.
  std::string field = "tokens";

  // Scalars for the padding of fields, by their paths.
  std::map<std::string, Tensor> padding_values{};

  // Adds "cu_seqlens", of length + 1 int32s: 0, the end of each sequence, and then the last end
  // again.
  bool cu_seqlens = false;
};

struct SampleOptions {
  // One for each dataset, and not negative. Default: equal. They may change between save and
  // restore.
  std::vector<double> weights{};

  // Combined with Options::seed.
  std::optional<std::uint64_t> seed{};

  // Whether to end at the first dataset that runs out, or go on with the others.
  bool stop_on_empty_dataset = false;

  // If false, every epoch makes the same choices. As in tf.data, it is false by default with a
  // seed.
  std::optional<bool> rerandomize_each_iteration{};

  // Makes the weights shares of this field's first size, such as the tokens, and not of elements.
  // Each element then comes from the dataset that is furthest behind its share.
  std::optional<std::string> by{};
};

struct ChooseOptions {
  // Whether to end at the first choice of a dataset that has run out, or pass over such choices.
  bool stop_on_empty_dataset = true;
};

struct IgnoreErrorsOptions {
  // Warn of every error. By default, warnings thin out after the tenth.
  bool log_warning = false;

  // Put another element, chosen at random, in a failed one's place. It needs random access, and
  // keeps it.
  bool substitute = false;
};

struct ReplicaOptions {
  // Makes each element (batch, valid): a share padded with zeros to the size of the largest, and a
  // bool for each row.
  bool pad = false;
};

// Which of the streams of from_streams a pipeline is for.
struct StreamPart {
  std::int64_t index;
  std::int64_t count;
};

// Give both or neither. By default they come from the launcher, as for for_replica.
struct StreamOptions {
  std::optional<std::int64_t> rank{};
  std::optional<std::int64_t> replicas{};
};

struct CacheOptions {
  // Your word for all that a cache file cannot compare, such as the code of a C++ function. A file
  // of another version is refused. Without one, a few elements are made again and compared instead.
  std::optional<std::string> version{};
};

struct ToDeviceOptions {
  // The stream on which batches are used. It must outlive them.
  Stream stream{};

  // How many batches are copied ahead.
  std::int64_t buffer_size = kAutotune;

  // The most GPU memory that this stage holds, counting the batches that you have not released.
  std::optional<std::size_t> memory_limit{};
};

}  // namespace headrace
#pragma GCC visibility pop
