#include "storage/range_cache.h"

#include <algorithm>
#include <array>
#include <list>
#include <map>
#include <mutex>

#include "core/arithmetic.h"
#include "core/errors.h"
#include "core/system/mutex.h"
#include "storage/errand.h"

namespace headrace::internal {
namespace {

constexpr std::int64_t kRunPieceBytes = 4 << 20;
constexpr std::int64_t kGuessedPieceBytes = 1 << 20;
constexpr std::int64_t kLeastCacheBytes = 64 << 20;

using PieceKey = std::pair<std::size_t, std::int64_t>;  // A file's number, and an offset.

// The first thread to want a piece reads it, and the others wait for that one.
class CachedPiece {
 public:
  explicit CachedPiece(ByteRange extent) : extent_(extent) {}

  ByteRange extent() const { return extent_; }

  const std::string& bytes(const RangeCache::Source& source) {
    const std::unique_lock turn = take_turn(mutex_);
    if (failure_) throw Error(*failure_);
    if (!bytes_.empty()) return bytes_;
    std::string bytes(extent_.size(), 0);
    try {
      File(source.path, source.version)
          .read(extent_.begin, std::as_writable_bytes(std::span(bytes)));
    } catch (const Error& error) {
      if (error.code() != Code::kCancelled) failure_ = error;  // Others may be another iterator's.
      has_failed_ = true;
      throw;
    }
    return bytes_ = std::move(bytes);
  }

  bool has_failed() const { return has_failed_; }

 private:
  const ByteRange extent_;
  std::timed_mutex mutex_;
  std::string bytes_;
  std::optional<Error> failure_;
  std::atomic<bool> has_failed_ = false;
};

}  // namespace

class RangeCache::Pieces {
 public:
  // Null if it is not there, and neither `is_certain` nor often asked for.
  std::shared_ptr<CachedPiece> find(std::size_t file, ByteRange extent, bool is_certain,
                                    std::int64_t max_bytes) {
    const PieceKey key(file, extent.begin);
    const Lock lock(mutex_);
    if (const auto found = by_key_.find(key); found != by_key_.end()) {
      by_use_.splice(by_use_.begin(), by_use_, found->second);
      std::shared_ptr<CachedPiece>& piece = found->second->second;
      if (piece->has_failed()) piece = std::make_shared<CachedPiece>(extent);
      return piece;
    }
    if (!is_certain && std::ranges::count(missed_, std::optional(key)) < 2) {
      missed_[misses_++ % missed_.size()] = key;
      return nullptr;
    }
    for (bytes_ += extent.size(); bytes_ > max_bytes && !by_use_.empty(); by_use_.pop_back()) {
      bytes_ -= by_use_.back().second->extent().size();
      by_key_.erase(by_use_.back().first);
    }
    by_use_.emplace_front(key, std::make_shared<CachedPiece>(extent));
    by_key_[key] = by_use_.begin();
    return by_use_.front().second;
  }

 private:
  using Entries = std::list<std::pair<PieceKey, std::shared_ptr<CachedPiece>>>;

  Mutex mutex_;
  Entries by_use_ ABSL_GUARDED_BY(mutex_);  // The latest first.
  std::map<PieceKey, Entries::iterator> by_key_ ABSL_GUARDED_BY(mutex_);
  std::int64_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  std::array<std::optional<PieceKey>, 16> missed_ ABSL_GUARDED_BY(mutex_);
  std::size_t misses_ ABSL_GUARDED_BY(mutex_) = 0;
};

RangeCache::RangeCache(const std::optional<RunOrder>& order, std::int64_t elements,
                       std::int64_t bytes)
    : max_bytes_(kLeastCacheBytes) {
  if (!order || elements == 0) return;
  const std::int64_t open = std::min(elements, saturating_multiply(order->length, order->open));
  // The calls in flight may straddle two windows, and elements differ in size.
  const std::int64_t needed = saturating_multiply(divide_up(bytes, elements), open) / 2 * 5;
  if (std::min(needed, bytes) > static_cast<std::int64_t>(allowance().memory / 4)) return;
  run_length_ = order->length;
  max_bytes_ += needed;
}

RangeCache::~RangeCache() = default;

void RangeCache::read(const Source& source, ByteRange run, std::int64_t offset,
                      std::span<std::byte> out) const {
  const bool follows_runs = run_length_ > 0;
  if (!follows_runs) run = {0, is_remote(source.path) ? source.version.size : 0};
  const std::int64_t step = follows_runs ? kRunPieceBytes : kGuessedPieceBytes;
  while (!out.empty() && offset >= run.begin && offset < run.end) {
    const std::int64_t begin = offset - (offset - run.begin) % step;
    const std::shared_ptr<CachedPiece> piece = pieces_.get().find(
        source.number, {begin, std::min(begin + step, run.end)}, follows_runs, max_bytes_);
    if (piece == nullptr || offset >= piece->extent().end) break;
    const std::size_t count =
        piece->bytes(source).copy(reinterpret_cast<char*>(out.data()), out.size(), offset - begin);
    offset += static_cast<std::int64_t>(count);
    out = out.subspan(count);
  }
  if (!out.empty()) File(source.path, source.version).read(offset, out);
}

}  // namespace headrace::internal
