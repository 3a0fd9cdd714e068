// The encoding of a saved position, which docs/compatibility.md lays out.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/cursor.h"

namespace headrace::internal {

// How a refusal of one starts.
inline constexpr char kAnotherPipeline[] = "the checkpoint is from another pipeline";

struct Checkpoint {
  std::string fingerprint;  // As Fingerprint::write() gives it.
  std::int64_t epoch;
  Snapshot position;
  std::optional<std::uint64_t> format1_fingerprint{};  // In place of the other, from that format.
};

std::string encode(const Checkpoint& checkpoint);

// Throws if `bytes` is not a whole checkpoint in a format that this release knows.
Checkpoint decode(std::string_view bytes);

}  // namespace headrace::internal
