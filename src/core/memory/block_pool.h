// Pools that reuse large blocks of memory, since making and freeing them is slow, above all on a
// GPU.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <span>
#include <vector>

#include "core/system/mutex.h"
#include "core/system/process.h"
#include "headrace/element.h"

namespace headrace::internal {

class BlockPool;

// A piece of host, pinned or device memory that goes back to its pool when released.
class Block : public Buffer {
 public:
  virtual std::byte* data() const = 0;
  bool writable() const final { return true; }

  // The pool that this block is on loan from.
  const BlockPool* pool() const { return pool_.get(); }

 private:
  friend class BlockPool;

  // Called on release. Returns whether the block may be lent again.
  virtual bool retire() noexcept { return true; }

  void release() noexcept final;

  std::shared_ptr<BlockPool> pool_;  // Null while idle.
  std::size_t size_class_ = 0;
  std::size_t used_bytes_ = 0;  // What the present loan asked for.

  // While it is idle: when it came back, by the pool's clock, and its neighbours in its size class.
  std::uint64_t returned_at_ = 0;
  Block* older_ = nullptr;
  Block* newer_ = nullptr;
};

// Lends blocks, and never waits for one to come back. Thread-safe; blocks on loan keep it alive.
//
// A request gets the smallest idle block that holds it, even a much larger one, so that batches of
// varying size settle on one set of blocks. The pool holds up to twice the most bytes that were
// ever in use at once. Past that, the blocks that have been idle longest make way for new ones.
class BlockPool : public std::enable_shared_from_this<BlockPool> {
 public:
  using Factory = std::function<std::unique_ptr<Block>(std::size_t size)>;
  static constexpr std::size_t kNoLimit = std::numeric_limits<std::size_t>::max();

  // A pool of ordinary host memory.
  static std::shared_ptr<BlockPool> host();

  // Blocks on loan and idle ones together never take more than `limit` bytes.
  explicit BlockPool(Factory factory, std::size_t limit = kNoLimit);
  ~BlockPool();

  struct Loan {
    BufferRef reference;
    Block* block;
  };

  // Throws if that would pass the limit, or if the factory does.
  Loan acquire(std::size_t size);

  // Whether acquire(size) would stay within the limit.
  bool has_room(std::size_t size) const;

  // Frees the blocks that have been idle ever since the last call, beyond a few megabytes. Each
  // time that such a block turns out to be needed after all, it skips twice as many calls.
  void trim();

  // Frees the idle blocks, and from now on those that come back.
  void close();

 private:
  friend class Block;
  class Blocks;

  // The idle blocks of one size class.
  struct Shelf {
    Block* oldest = nullptr;
    Block* newest = nullptr;
  };

  std::unique_ptr<Block> make_block(std::size_t bytes);
  Block* reuse_or_reserve(std::size_t size, Blocks& evicted);
  void count_loan(std::size_t size) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Block* best_idle(std::size_t size_class) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool may_lend_oversized(std::size_t bytes) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Block* oldest_idle() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void shelve(Block* block) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Block* unshelve(Block* block) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void end_loan(std::size_t size_class, std::size_t size) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void take_back(Block* block) noexcept;

  const Factory factory_;
  const std::size_t limit_;
  const ProcessMark process_;

  mutable Mutex mutex_;
  std::array<Shelf, 512> shelves_ ABSL_GUARDED_BY(mutex_) = {};
  std::size_t idle_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  std::size_t lent_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  std::size_t largest_class_ ABSL_GUARDED_BY(mutex_) = 0;  // That was ever asked for.

  // The part of lent_bytes_ that the loans asked for.
  std::size_t used_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  std::size_t peak_used_bytes_ ABSL_GUARDED_BY(mutex_) = 0;

  std::uint64_t clock_ ABSL_GUARDED_BY(mutex_) = 0;  // Ticks at each loan and each trim.
  std::uint64_t loans_ ABSL_GUARDED_BY(mutex_) = 0;
  std::uint64_t peak_loans_ ABSL_GUARDED_BY(mutex_) = 0;
  std::uint64_t growing_until_ ABSL_GUARDED_BY(mutex_) = 0;  // See may_lend_oversized().

  std::uint64_t trimmed_at_ ABSL_GUARDED_BY(mutex_) = 0;
  std::size_t largest_trimmed_ ABSL_GUARDED_BY(mutex_) = 0;  // In bytes, or 0 once it was missed.
  std::uint64_t calls_per_trim_ ABSL_GUARDED_BY(mutex_) = 1;
  std::uint64_t calls_since_trim_ ABSL_GUARDED_BY(mutex_) = 0;

  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
};

// While it lives, the large tensors that this thread builds borrow their memory from `pool`.
class PoolScope {
 public:
  explicit PoolScope(BlockPool& pool);
  PoolScope(const PoolScope&) = delete;
  PoolScope& operator=(const PoolScope&) = delete;
  ~PoolScope();

  // That of this thread's innermost scope, or null.
  static BlockPool* current();

 private:
  BlockPool* outer_;
};

// An unfilled tensor in a block of its own, or inline if it is a scalar.
Tensor allocate(BlockPool& pool, const TensorSpec& spec);

// Gives each of `tensors` unfilled memory for its spec, all in one block, so that one copy can take
// them to a GPU. Byte strings are left as they are.
void allocate_together(BlockPool& pool, std::span<Tensor> tensors);

}  // namespace headrace::internal
