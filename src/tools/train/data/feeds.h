// The ways in which batches reach the replicas.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tools/train/data/data.h"
#include "tools/train/plan.h"

namespace headrace::train {

enum class FeedKind : std::uint8_t {
  kSynthetic,  // Batches that are already on the device.
  kFeedDict,   // The loop makes each batch itself, and then copies it from ordinary memory.
  kHeadrace,
};

const char* name_of(FeedKind kind);

struct FeedSettings {
  std::vector<Backend*> backends;  // One for each replica.
  int batch_size;
  std::uint64_t seed = 0;
  std::size_t memory_limit = kNoMemoryLimit;  // For each replica's batches.
  std::filesystem::path trace{};
};

class Feed {
 public:
  virtual ~Feed() = default;

  // A batch for each replica, or none at the end. They last until the next call.
  virtual std::span<const Batch> next() = 0;

  // The position after the last next().
  virtual std::string save() const = 0;
};

// The training data, without end. It goes on from `position`, if that is given.
std::unique_ptr<Feed> training_feed(FeedKind kind, const Data& data, const FeedSettings& settings,
                                    const std::optional<std::string>& position = {});

// One pass over the test data, for the first replica.
std::unique_ptr<Feed> test_feed(const Data& data, FeedSettings settings);

}  // namespace headrace::train
