#include "image/jpeg/seek_index.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "storage/cache_folder.h"

namespace headrace::image {
namespace {

// Chains then hold about ten of ImageNet's photos each, which costs a microsecond to search.
constexpr std::size_t kMaxChains = 1 << 17;
constexpr std::size_t kBytesPerChain = 1 << 14;

constexpr std::size_t kAllocationOverhead = 16;

// It is added to each key. Change it with the form or the spacing of points, so that those in a
// cache folder are not taken for the new kind.
constexpr std::uint64_t kFormat = 1;

}  // namespace

SeekIndex::SeekIndex(std::size_t byte_limit)
    : byte_limit_(byte_limit), chains_(std::min(byte_limit / kBytesPerChain + 1, kMaxChains)) {}

SeekIndex::~SeekIndex() {
  for (const Entry* entry : chains_) {
    while (entry != nullptr) delete std::exchange(entry, entry->next);
  }
}

bool SeekIndex::fill(std::string_view file, std::span<SeekPoint> points,
                     absl::FunctionRef<bool()> survey) {
  const XXH128_hash_t hash = XXH3_128bits(file.data(), file.size());
  const Key key = {hash.low64 + kFormat, hash.high64};
  visits_.fetch_add(1, std::memory_order_relaxed);
  if (find(key, points)) return true;
  const internal::ContentStore* shared = internal::shared_content_store();
  if (shared != nullptr && shared->get(key, std::as_writable_bytes(points))) return true;

  const auto start = std::chrono::steady_clock::now();
  if (!survey()) return false;
  const std::chrono::nanoseconds time = std::chrono::steady_clock::now() - start;
  surveys_.fetch_add(1, std::memory_order_relaxed);
  survey_nanoseconds_.fetch_add(time.count(), std::memory_order_relaxed);
  if (shared == nullptr || !shared->put(key, std::as_bytes(points))) insert(key, points);
  return true;
}

SeekIndex::Totals SeekIndex::totals() const {
  return {visits_.load(), surveys_.load(), 1e-9 * static_cast<double>(survey_nanoseconds_.load())};
}

bool SeekIndex::find(const Key& key, std::span<SeekPoint> points) const {
  const Entry* entry = chains_[key[0] % chains_.size()].load(std::memory_order_acquire);
  while (entry != nullptr && (entry->key != key || entry->points.size() != points.size()))
    entry = entry->next;
  if (entry == nullptr) return false;
  std::ranges::copy(entry->points, points.begin());
  return true;
}

// Two threads that survey one file at once may both insert it, which only wastes its room.
void SeekIndex::insert(const Key& key, std::span<const SeekPoint> points) {
  const std::size_t size = sizeof(Entry) + points.size_bytes() + 2 * kAllocationOverhead;
  if (bytes_.fetch_add(size, std::memory_order_relaxed) + size > byte_limit_) {
    bytes_.fetch_sub(size, std::memory_order_relaxed);
    return;
  }
  auto* entry = new Entry{key, nullptr, {points.begin(), points.end()}};
  std::atomic<const Entry*>& chain = chains_[key[0] % chains_.size()];
  while (!chain.compare_exchange_weak(entry->next, entry, std::memory_order_acq_rel)) {
  }
}

}  // namespace headrace::image
