#include "image/jpeg/seek_index.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <utility>

namespace headrace::image {
namespace {

// Chains then hold about ten of ImageNet's photos each, which costs a microsecond to search.
constexpr std::size_t kMaxChains = 1 << 17;
constexpr std::size_t kBytesPerChain = 1 << 14;

constexpr std::size_t kAllocationOverhead = 16;

}  // namespace

SeekIndex::SeekIndex(std::size_t byte_limit)
    : byte_limit_(byte_limit), chains_(std::min(byte_limit / kBytesPerChain + 1, kMaxChains)) {}

SeekIndex::~SeekIndex() {
  for (const Entry* entry : chains_) {
    while (entry != nullptr) delete std::exchange(entry, entry->next);
  }
}

SeekIndex::Key SeekIndex::key_of(std::string_view file) {
  const XXH128_hash_t hash = XXH3_128bits(file.data(), file.size());
  return {hash.low64, hash.high64};
}

std::span<const SeekPoint> SeekIndex::find(const Key& key) const {
  const Entry* entry = chains_[key[0] % chains_.size()].load(std::memory_order_acquire);
  while (entry != nullptr && entry->key != key) entry = entry->next;
  if (entry == nullptr) return {};
  return entry->points;
}

// Two threads that survey one file at once may both insert it, which only wastes its room.
void SeekIndex::insert(const Key& key, std::span<const SeekPoint> points) {
  const std::size_t size = sizeof(Entry) + points.size_bytes() + 2 * kAllocationOverhead;
  if (bytes_.fetch_add(size, std::memory_order_relaxed) + size > byte_limit_) {
    bytes_.fetch_sub(size, std::memory_order_relaxed);
    full_.store(true, std::memory_order_relaxed);
    return;
  }
  auto* entry = new Entry{key, nullptr, {points.begin(), points.end()}};
  std::atomic<const Entry*>& chain = chains_[key[0] % chains_.size()];
  while (!chain.compare_exchange_weak(entry->next, entry, std::memory_order_acq_rel)) {
  }
}

}  // namespace headrace::image
