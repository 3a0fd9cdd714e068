// What a shuffled dataset remembers of the pipelines that have been derived from it.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <tuple>
#include <vector>

#include "core/system/mutex.h"

namespace headrace::internal {

struct Node;

// The epochs that a dataset has counted for itself.
struct EpochCount {
  std::atomic<std::int64_t> next = 0;
  std::atomic<bool> unfinished = false;  // Whether the last one was begun and not read to its end.
};

// A stage that keeps one part of its input, and leaves the rest to another.
struct Cut {
  enum class Kind : std::uint8_t { kTake, kSkip, kPart };

  std::uint64_t whole;  // Stands for the input, apart from maps and batches at its end.
  Kind kind;
  std::int64_t place;  // The count of rows, or where a part of a split starts.
  bool drifts;         // Whether rows change sides from one epoch to the next.
};

// Thread-safe.
class History {
 public:
  // The count that all pipelines with this likeness share.
  std::shared_ptr<EpochCount> count_for(std::uint64_t likeness);

  // Remembers a cut, which counts as alive as long as the result does.
  std::shared_ptr<const Cut> add(const Cut& cut);

  // Notes that a pipeline with this cut is being read. Throws if its rows may also be those of the
  // other side, and that side is in use too.
  void use(const Cut& cut, std::uint64_t seed);

 private:
  struct Uses {
    std::weak_ptr<const Cut> alive;
    std::optional<std::uint64_t> seed;  // Options::seed of the last use, if there was one.
  };

  using Key = std::tuple<std::uint64_t, Cut::Kind, std::int64_t>;

  Mutex mutex_;
  std::map<std::uint64_t, std::shared_ptr<EpochCount>> counts_ ABSL_GUARDED_BY(mutex_);
  std::map<Key, Uses> cuts_ ABSL_GUARDED_BY(mutex_);
};

// Makes `node` a cut of its input, if the input's order is drawn at random.
void mark_as_cut(Node& node, Cut::Kind kind, std::int64_t place);

// Calls History::use for every cut in the graph.
void use_cuts(const Node& root, std::uint64_t seed);

}  // namespace headrace::internal
