#include "core/block_pool.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/arithmetic.h"
#include "core/errors.h"
#include "core/memory.h"
#include "core/tensors.h"

namespace headrace::internal {
namespace {

constexpr std::size_t kAlwaysKept = std::size_t{16} << 20;

thread_local BlockPool* current_pool = nullptr;

// There are eight size classes to each power of two, so a block wastes at most an eighth.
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

  void add(Block* block) { block->next_idle_ = std::exchange(first_, block); }

  void clear() {
    while (first_ != nullptr) delete std::exchange(first_, first_->next_idle_);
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
  const std::size_t size_class = class_of(size);
  Blocks evicted;
  Block* block = reuse_or_reserve(size_class, evicted);
  if (block == nullptr) {
    evicted.clear();
    try {
      block = factory_(size_of_class(size_class)).release();
    } catch (...) {
      const Lock lock(mutex_);
      lent_bytes_ -= size_of_class(size_class);
      throw;
    }
    block->size_class_ = size_class;
  }
  block->pool_ = shared_from_this();
  return {BufferRef(block), block};
}

Block* BlockPool::reuse_or_reserve(std::size_t size_class, Blocks& evicted) {
  const Lock lock(mutex_);
  const std::size_t size = size_of_class(size_class);
  if (size > limit_ - lent_bytes_) {
    fail(Code::kResourceExhausted, "a block of ", size, " bytes does not fit in the limit of ",
         limit_, ", of which ", lent_bytes_,
         " are in use; raise memory_limit, or hold fewer batches and iterators at once");
  }
  lent_bytes_ += size;
  peak_lent_bytes_ = std::max(peak_lent_bytes_, lent_bytes_);
  if (Block* block = pop_idle(size_class)) return block;
  // Without a bound, elements of many sizes would leave a peak's worth idle in every class.
  evict_down_to(std::min(limit_ - lent_bytes_, peak_lent_bytes_ + kAlwaysKept), evicted);
  return nullptr;
}

Block* BlockPool::pop_idle(std::size_t size_class) {
  Block* block = idle_[size_class];
  if (block != nullptr) {
    idle_[size_class] = block->next_idle_;
    idle_bytes_ -= size_of_class(size_class);
  }
  return block;
}

void BlockPool::evict_down_to(std::size_t bytes, Blocks& evicted) {
  for (std::size_t size_class = idle_.size(); idle_bytes_ > bytes;) {
    while (idle_[size_class - 1] == nullptr) --size_class;
    evicted.add(pop_idle(size_class - 1));
  }
}

void BlockPool::take_back(Block* block) noexcept {
  if (process_.forked()) return;  // The mutex may be held for ever, and CUDA does not work.
  const std::size_t size = size_of_class(block->size_class_);
  const bool reusable = block->retire();
  std::unique_ptr<Block> unwanted(block);  // Freed after the lock is released.
  const Lock lock(mutex_);
  lent_bytes_ -= size;
  if (reusable && !closed_) {
    block->next_idle_ = std::exchange(idle_[block->size_class_], unwanted.release());
    block->stale_ = false;
    idle_bytes_ += size;
  }
}

bool BlockPool::has_room(std::size_t size) const {
  const Lock lock(mutex_);
  return size_of_class(class_of(size)) <= limit_ - lent_bytes_;
}

void BlockPool::trim() {
  Blocks evicted;
  const Lock lock(mutex_);
  std::size_t stale_bytes = 0;
  for (Block*& top : idle_) {
    for (Block** link = &top; *link != nullptr;) {
      Block* block = *link;
      const std::size_t size = size_of_class(block->size_class_);
      if (std::exchange(block->stale_, true) && (stale_bytes += size) > kAlwaysKept) {
        *link = block->next_idle_;
        evicted.add(block);
        idle_bytes_ -= size;
      } else {
        link = &block->next_idle_;
      }
    }
  }
}

void BlockPool::close() {
  if (process_.forked()) return;
  Blocks evicted;
  const Lock lock(mutex_);
  closed_ = true;
  evict_down_to(0, evicted);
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
    if (tensor.dtype() != DType::kBytes) size += padded_bytes(tensor);
  }
  const auto [reference, block] = pool.acquire(size);
  std::byte* data = block->data();
  for (Tensor& tensor : tensors) {
    if (tensor.dtype() == DType::kBytes) continue;
    tensor = Tensors::view(tensor.spec(), reference, data);
    data += padded_bytes(tensor);
  }
}

}  // namespace headrace::internal
