#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "headrace/device.h"
#include "headrace/element.h"

namespace headrace {

// As a depth or a number of parallel calls: choose it while running.
inline constexpr std::int64_t kAutotune = -1;

// Settings for a whole pipeline. Only the seed affects the output.
struct Options {
  // The root of every shuffle and random number. Default: 0.
  std::optional<std::uint64_t> seed{};

  // The most pool threads that one iterator uses at once, up to 1024. Default: the usable cores.
  std::optional<int> threads{};

  // The most bytes that one iterator reads ahead. Default: a quarter of the usable memory.
  std::optional<std::size_t> memory_budget{};

  // Whether stages are fused. Default: true.
  std::optional<bool> optimize{};
};

struct GeneratorOptions {
  // A promise that every generator from the factory yields the same elements. It lets an iterator
  // be saved; restoring then runs a new generator up to the saved position.
  bool repeatable = false;
};

struct ListFilesOptions {
  bool shuffle = false;
  std::uint64_t seed = 0;
};

struct ShuffleOptions {
  // Combined with Options::seed.
  std::uint64_t seed = 0;

  // If false, every epoch and every pass of a repeat has the same order.
  bool reshuffle_each_iteration = true;
};

struct MapOptions {
  // How many calls may run at once: 1 to 1024, or kAutotune. By default a function is called
  // serially and an Op uses kAutotune. The order of the results is kept either way.
  std::optional<std::int64_t> num_parallel_calls{};

  // Set it if parallel calls wait, for a file, a lock or the network. They then run on plain
  // threads, which may far outnumber the cores, and leave the pool free to compute.
  bool blocking = false;

  // What the results must be. It also lets later stages be checked before any data is read.
  std::optional<Spec> output_signature{};
};

struct BatchOptions {
  bool drop_remainder = false;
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
