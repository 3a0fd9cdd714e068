#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <span>
#include <vector>

#include "core/mutex.h"
#include "core/process.h"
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
  Block* next_idle_ = nullptr;
  bool stale_ = false;  // Idle since before the last trim().
};

// Lends blocks, and makes a new one only when none of the right size is idle. It never waits for a
// block to come back. Thread-safe; blocks on loan keep it alive.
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

  // Frees the blocks that have been idle ever since the last call, beyond a few megabytes.
  void trim();

  // Frees the idle blocks, and from now on those that come back.
  void close();

 private:
  friend class Block;
  class Blocks;

  Block* reuse_or_reserve(std::size_t size_class, Blocks& evicted);
  Block* pop_idle(std::size_t size_class) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void evict_down_to(std::size_t bytes, Blocks& evicted) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void take_back(Block* block) noexcept;

  const Factory factory_;
  const std::size_t limit_;
  const ProcessMark process_;

  mutable Mutex mutex_;
  std::array<Block*, 512> idle_ ABSL_GUARDED_BY(mutex_) = {};  // A stack for each size class.
  std::size_t idle_bytes_ ABSL_GUARDED_BY(mutex_) = 0;

  std::size_t lent_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  std::size_t peak_lent_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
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
