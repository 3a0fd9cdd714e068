// What is known about a stream without reading it. A stage starts from its input's traits, and
// amends those that it changes.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/fields.h"
#include "headrace/dataset.h"
#include "runtime/flow.h"
#include "runtime/identity/history.h"

namespace headrace::internal {

// Where to_device leaves elements.
struct Placement {
  Device device;
  Stream stream;
  bool limited;  // Whether there is a memory limit, which later stages must not spend on buffers.
};

// One of `count` replicas.
struct Replica {
  std::int64_t rank;
  std::int64_t count;
};

// `options`, with whatever `later` sets taking precedence.
void override_options(Options& options, const Options& later);

// Each group of traits ends with its rule for a stage that has several inputs. Each rule starts by
// naming every field of its group, so a field that is added without a rule does not compile.

struct ElementTraits {
  std::optional<Spec> spec;
  std::int64_t cardinality = kUnknown;
  bool endless = false;         // It may be known where the cardinality is not, as after filter.
  bool batched = false;         // Whether elements are batches that no function has had since.
  bool may_be_batched = false;  // The same, but a function may have had them. No window counts.
  std::int64_t batch_size = 0;  // Of the last batches that were made, if that size is fixed.
  bool is_ragged = false;       // Whether those batches have fields with no row for each element.
  bool padded_rows = false;     // Whether for_replica may have added rows that are not real.

  // Those of each dataset that the elements may come from. Only a stage that hands on its input's
  // values keeps them.
  std::vector<Notes> notes;

  bool are_windows() const { return batched && !may_be_batched; }

  void merge(const ElementTraits& other) {
    [[maybe_unused]] const auto& [a, b, c, d, e, f, g, h, i] = *this;
    spec.reset();  // The stage works out this and the cardinality for itself.
    cardinality = kUnknown;
    endless &= other.endless;
    batched &= other.batched;
    may_be_batched |= other.may_be_batched;
    if (batch_size != other.batch_size) batch_size = 0;
    is_ragged |= other.is_ragged;
    padded_rows |= other.padded_rows;
    notes.insert(notes.end(), other.notes.begin(), other.notes.end());
  }
};

struct AccessTraits {
  Access access = Access::kRandom;
  std::string obstacle;      // The first stage without random access.
  std::string unrepeatable;  // A source that may give other elements when it is opened again.

  void merge(const AccessTraits& other) {
    [[maybe_unused]] const auto& [a, b, c] = *this;
    if (access == Access::kRandom) obstacle = other.obstacle;
    access = std::min(access, other.access);
    if (unrepeatable.empty()) unrepeatable = other.unrepeatable;
  }
};

struct RandomTraits {
  int random_stages = 0;     // How many so far, which is the next one's number.
  bool reshuffled = false;   // Whether each epoch has its own order.
  bool substitutes = false;  // Whether ignore_errors may swap one row for another.
  bool has_copies = false;   // Whether repeat_each has given an element several times.
  std::vector<std::uint64_t> shuffle_seeds;  // The user's own, of the shuffles since any cache.
  std::shared_ptr<History> history;          // From the first stage that draws an order at random.

  void merge(const RandomTraits& other) {
    [[maybe_unused]] const auto& [a, b, c, d, e, f] = *this;
    random_stages = std::max(random_stages, other.random_stages);
    reshuffled |= other.reshuffled;
    substitutes |= other.substitutes;
    has_copies |= other.has_copies;
    shuffle_seeds.insert(shuffle_seeds.end(), other.shuffle_seeds.begin(),
                         other.shuffle_seeds.end());
    if (history == nullptr) history = other.history;
  }
};

struct JobTraits {
  bool divided = false;     // Whether the stream is one process's share of a reshuffled order.
  std::uint64_t shard = 0;  // A hash of the index of each shard so far, or 0 if there is none.
  std::optional<Replica> replica;
  bool has_streams = false;  // Whether that replica is from_streams', with a position of its own.
  std::optional<Placement> placement;
  Options options;

  void merge(const JobTraits& other) {
    [[maybe_unused]] const auto& [a, b, c, d, e, f] = *this;
    divided |= other.divided;
    has_streams |= other.has_streams;
    shard += other.shard;
    if (!replica) replica = other.replica;
    if (!placement || (other.placement && other.placement->limited)) placement = other.placement;
    override_options(options, other.options);
  }
};

struct Traits : ElementTraits, AccessTraits, RandomTraits, JobTraits {
  void merge(const Traits& other) {
    ElementTraits::merge(other);
    AccessTraits::merge(other);
    RandomTraits::merge(other);
    JobTraits::merge(other);
  }
};

}  // namespace headrace::internal
