#include "core/memory/block_pool.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/arithmetic.h"
#include "core/errors.h"
#include "core/memory/aligned.h"
#include "core/tensors.h"

namespace headrace::internal {
namespace {

constexpr std::size_t kAlwaysKept = std::size_t{16} << 20;

// Loans count as piling up until this many times as many have been made as were ever out at once.
constexpr std::uint64_t kTurnsToSettle = 4;

thread_local BlockPool* current_pool = nullptr;

// There are eight size classes to each power of two, so a new block wastes at most an eighth.
std::size_t class_of(std::size_t size) {
  const std::size_t last = std::max<std::size_t>(size, 256) - 1;
  const std::size_t shift = std::bit_width(last) - 4;
  return shift * 8 + (last >> shift & 7);
}

std::size_t size_of_class(std::size_t size_class) { return (size_class % 8 + 9) << size_class / 8; }

class HostBlock final : public Block {
 public:
  explicit HostBlock(std::size_t size) : memory_(allocate_host(size)) {}
  std::byte* data() const override { return memory_.get(); }

 private:
  HostMemory memory_;
};

// cudaMalloc's alignment, which libraries expect of the pointers that they are given.
std::size_t padded_bytes(const Tensor& tensor) {
  return round_up<std::size_t>(array_bytes(tensor.spec()), 256);
}

}  // namespace

// Blocks that are to be freed once the lock is released. Closing must not need memory, so they are
// linked through themselves.
class BlockPool::Blocks {
 public:
  Blocks() = default;
  Blocks(const Blocks&) = delete;
  ~Blocks() { clear(); }

  void add(Block* block) { block->older_ = std::exchange(first_, block); }

  void clear() {
    while (first_ != nullptr) delete std::exchange(first_, first_->older_);
  }

 private:
  Block* first_ = nullptr;
};

void Block::release() noexcept { std::exchange(pool_, nullptr)->take_back(this); }

std::shared_ptr<BlockPool> BlockPool::host() {
  return std::make_shared<BlockPool>(
      [](std::size_t size) { return std::make_unique<HostBlock>(size); });
}

BlockPool::BlockPool(Factory factory, std::size_t limit)
    : factory_(std::move(factory)), limit_(limit) {}

BlockPool::~BlockPool() { close(); }

BlockPool::Loan BlockPool::acquire(std::size_t size) {
  Blocks evicted;
  Block* block = reuse_or_reserve(size, evicted);
  if (block == nullptr) {
    evicted.clear();
    const std::size_t size_class = class_of(size);
    try {
      block = make_block(size_of_class(size_class)).release();
    } catch (...) {
      const Lock lock(mutex_);
      end_loan(size_class, size);
      peak_used_bytes_ = used_bytes_;  // It has counted a block that never was.
      throw;
    }
    block->size_class_ = size_class;
  }
  block->used_bytes_ = size;
  block->pool_ = shared_from_this();
  return {BufferRef(block), block};
}

// Idle blocks may be what stands in the way, so a failure frees them and tries once more.
std::unique_ptr<Block> BlockPool::make_block(std::size_t bytes) {
  try {
    return factory_(bytes);
  } catch (...) {
    Blocks evicted;
    const Lock lock(mutex_);
    if (idle_bytes_ == 0) throw;
    while (idle_bytes_ > 0) evicted.add(unshelve(oldest_idle()));
  }
  return factory_(bytes);
}

// Returns null if the caller is to make a block, which is then counted as lent already.
Block* BlockPool::reuse_or_reserve(std::size_t size, Blocks& evicted) {
  const Lock lock(mutex_);
  const std::size_t size_class = class_of(size);
  const std::size_t bytes = size_of_class(size_class);
  if (bytes > limit_ - lent_bytes_) {
    fail(Code::kResourceExhausted, "a block of ", bytes, " bytes does not fit in the limit of ",
         limit_, ", of which ", lent_bytes_,
         " are in use; raise memory_limit, or hold fewer batches and iterators at once");
  }
  count_loan(size);
  if (Block* block = best_idle(size_class)) {
    lent_bytes_ += size_of_class(block->size_class_);
    return unshelve(block);
  }
  lent_bytes_ += bytes;
  if (bytes <= largest_trimmed_) {
    largest_trimmed_ = 0;
    calls_per_trim_ *= 2;
  }
  const std::size_t most = std::min(limit_, 2 * peak_used_bytes_);
  while (idle_bytes_ > 0 && lent_bytes_ + idle_bytes_ > most) evicted.add(unshelve(oldest_idle()));
  return nullptr;
}

void BlockPool::count_loan(std::size_t size) {
  ++clock_;
  used_bytes_ += size;
  peak_used_bytes_ = std::max(peak_used_bytes_, used_bytes_);
  largest_class_ = std::max(largest_class_, class_of(size));
  if (++loans_ > peak_loans_) {
    peak_loans_ = loans_;
    growing_until_ = clock_ + kTurnsToSettle * peak_loans_;
  }
}

// The newest of a class is the likeliest to be in the processor's cache.
Block* BlockPool::best_idle(std::size_t size_class) const {
  if (Block* exact = shelves_[size_class].newest) return exact;
  for (std::size_t larger = size_class + 1; larger <= largest_class_; ++larger) {
    if (Block* block = shelves_[larger].newest)
      return may_lend_oversized(size_of_class(larger)) ? block : nullptr;
  }
  return nullptr;
}

bool BlockPool::may_lend_oversized(std::size_t bytes) const {
  // While loans pile up, as in a cache or a shuffle buffer, the block would not soon come back.
  const bool settled = clock_ > growing_until_;
  // Whatever is asked for next, the total then stays within twice the peak.
  const bool affordable = lent_bytes_ + bytes - used_bytes_ <= peak_used_bytes_;
  // A loop holds one batch while it asks for the next, which may be the largest.
  const bool leaves_room =
      bytes <= limit_ - lent_bytes_ && size_of_class(largest_class_) <= limit_ - bytes;
  return settled && affordable && leaves_room;
}

Block* BlockPool::oldest_idle() const {
  Block* oldest = nullptr;
  for (const Shelf& shelf : std::span(shelves_).first(largest_class_ + 1)) {
    if (shelf.oldest == nullptr) continue;
    if (oldest == nullptr || shelf.oldest->returned_at_ < oldest->returned_at_)
      oldest = shelf.oldest;
  }
  return oldest;
}

void BlockPool::shelve(Block* block) {
  Shelf& shelf = shelves_[block->size_class_];
  block->returned_at_ = clock_;
  block->older_ = shelf.newest;
  block->newer_ = nullptr;
  (shelf.newest != nullptr ? shelf.newest->newer_ : shelf.oldest) = block;
  shelf.newest = block;
  idle_bytes_ += size_of_class(block->size_class_);
}

Block* BlockPool::unshelve(Block* block) {
  Shelf& shelf = shelves_[block->size_class_];
  (block->older_ != nullptr ? block->older_->newer_ : shelf.oldest) = block->newer_;
  (block->newer_ != nullptr ? block->newer_->older_ : shelf.newest) = block->older_;
  idle_bytes_ -= size_of_class(block->size_class_);
  return block;
}

void BlockPool::end_loan(std::size_t size_class, std::size_t size) {
  lent_bytes_ -= size_of_class(size_class);
  used_bytes_ -= size;
  --loans_;
}

void BlockPool::take_back(Block* block) noexcept {
  if (process_.forked()) return;  // The mutex may be held for ever, and CUDA does not work.
  const bool reusable = block->retire();
  std::unique_ptr<Block> unwanted(block);  // Freed after the lock is released.
  const Lock lock(mutex_);
  end_loan(block->size_class_, block->used_bytes_);
  if (reusable && !closed_) shelve(unwanted.release());
}

bool BlockPool::has_room(std::size_t size) const {
  const Lock lock(mutex_);
  return size_of_class(class_of(size)) <= limit_ - lent_bytes_;
}

void BlockPool::trim() {
  Blocks evicted;
  const Lock lock(mutex_);
  if (++calls_since_trim_ < calls_per_trim_) return;
  calls_since_trim_ = 0;
  std::size_t stale_bytes = 0;
  for (std::size_t size_class = 0; size_class <= largest_class_; ++size_class) {
    const std::size_t bytes = size_of_class(size_class);
    Block* block = shelves_[size_class].oldest;
    while (block != nullptr && block->returned_at_ < trimmed_at_) {
      Block* stale = std::exchange(block, block->newer_);
      stale_bytes += bytes;
      if (stale_bytes <= kAlwaysKept) continue;
      evicted.add(unshelve(stale));
      largest_trimmed_ = std::max(largest_trimmed_, bytes);
    }
  }
  trimmed_at_ = ++clock_;
}

void BlockPool::close() {
  if (process_.forked()) return;
  Blocks evicted;
  const Lock lock(mutex_);
  closed_ = true;
  for (const Shelf& shelf : std::span(shelves_).first(largest_class_ + 1)) {
    while (shelf.oldest != nullptr) evicted.add(unshelve(shelf.oldest));
  }
}

PoolScope::PoolScope(BlockPool& pool) : outer_(std::exchange(current_pool, &pool)) {}
PoolScope::~PoolScope() { current_pool = outer_; }
BlockPool* PoolScope::current() { return current_pool; }

Tensor allocate(BlockPool& pool, const TensorSpec& spec) {
  if (spec.shape.rank() == 0) return Tensors::allocate(spec);
  auto [reference, block] = pool.acquire(array_bytes(spec));
  return Tensors::view(spec, std::move(reference), block->data());
}

void allocate_together(BlockPool& pool, std::span<Tensor> tensors) {
  std::size_t size = 0;
  for (const Tensor& tensor : tensors) {
    if (!is_string(tensor.dtype())) size += padded_bytes(tensor);
  }
  const auto [reference, block] = pool.acquire(size);
  std::byte* data = block->data();
  for (Tensor& tensor : tensors) {
    if (is_string(tensor.dtype())) continue;
    tensor = Tensors::view(tensor.spec(), reference, data);
    data += padded_bytes(tensor);
  }
}

}  // namespace headrace::internal
