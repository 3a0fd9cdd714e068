#include "core/memory/block_pool.h"

#include <deque>

#include "tests/support/helpers.h"
#include "tests/support/size_spreads.h"

namespace headrace::testing {
namespace {

using internal::BlockPool;

// Records how many bytes exist.
class CountedBlock final : public internal::Block {
 public:
  CountedBlock(std::size_t size, std::size_t& total) : size_(size), total_(total += size) {}
  ~CountedBlock() override { total_ -= size_; }
  std::byte* data() const override { return nullptr; }

 private:
  std::size_t size_;
  std::size_t& total_;
};

std::shared_ptr<BlockPool> counted_pool(std::size_t& total,
                                        std::size_t limit = BlockPool::kNoLimit) {
  return std::make_shared<BlockPool>(
      [&](std::size_t size) { return std::make_unique<CountedBlock>(size, total); }, limit);
}

TEST(BlockPool, ReusesBlocksAndWastesLittle) {
  for (const std::size_t size : {256, 257, 1000, 4096, 4097, 1'000'000}) {
    std::size_t total = 0;
    const auto pool = counted_pool(total);
    const internal::Block* first = pool->acquire(size).block;
    EXPECT_EQ(pool->acquire(size).block, first);
    EXPECT_GE(total, size);
    EXPECT_LE(total, size + size / 8);
  }
}

TEST(BlockPool, StaysWithinItsLimit) {
  std::size_t total = 0;
  const auto pool = counted_pool(total, 4096);
  pool->acquire(2048);
  const auto held = pool->acquire(3072);
  EXPECT_EQ(total, 3072) << "the idle block makes way";
  EXPECT_FALSE(pool->has_room(2048));
  EXPECT_ERROR(pool->acquire(2048), "does not fit in the limit of 4096");
}

TEST(BlockPool, DoesNotKeepEverySizeThatItHasSeen) {
  std::size_t total = 0;
  const auto pool = counted_pool(total);
  for (std::size_t megabytes = 1; megabytes <= 256; ++megabytes) pool->acquire(megabytes << 20);
  EXPECT_LE(total, std::size_t{2 * 256} << 20);
  pool->close();
  EXPECT_EQ(total, 0);
}

// A loop that keeps `depth` batches in flight, and a record of what its pool does meanwhile.
class BatchLoop {
 public:
  explicit BatchLoop(std::size_t depth, std::size_t limit = BlockPool::kNoLimit)
      : depth_(depth),
        pool_(std::make_shared<BlockPool>(
            [this](std::size_t size) {
              ++allocations;
              return std::make_unique<CountedBlock>(size, total);
            },
            limit)) {}

  // Under a limit, it holds fewer batches when the next does not fit, but always the last one.
  void step(std::size_t size) {
    while (held_.size() >= depth_ || (held_.size() > 1 && !pool_->has_room(size))) {
      in_use_ -= held_.front().second;
      held_.pop_front();
    }
    held_.emplace_back(pool_->acquire(size), size);
    in_use_ += size;
    peak_in_use = std::max(peak_in_use, in_use_);
  }

  BlockPool& pool() const { return *pool_; }

  std::int64_t allocations = 0;
  std::size_t total = 0;
  std::size_t peak_in_use = 0;

 private:
  std::size_t depth_;
  std::size_t in_use_ = 0;
  std::shared_ptr<BlockPool> pool_;
  std::deque<std::pair<BlockPool::Loan, std::size_t>> held_;
};

constexpr int kWarmUpBatches = 10'000;
constexpr int kCountedBatches = 40'000;

TEST(BlockPool, SettlesForAnySpreadOfSizesWithinTwiceThePeak) {
  for (const SizeSpread& spread : size_spreads()) {
    for (const std::size_t depth : {1, 2, 3, 8, 32}) {
      SCOPED_TRACE(spread.name + " at a depth of " + std::to_string(depth));
      BatchLoop loop(depth);
      Rng rng(depth);
      for (int i = 0; i < kWarmUpBatches + kCountedBatches; ++i) {
        if (i == kWarmUpBatches) loop.allocations = 0;
        loop.step(spread.draw(rng, i));
        if (i % 20 == 0) loop.pool().trim();  // As a tuner does, with steps of 0.1 s.
        ASSERT_LE(loop.total, 2 * loop.peak_in_use);
      }
      EXPECT_LT(loop.allocations, kCountedBatches / 1000);
    }
  }
}

TEST(BlockPool, SettlesUnderALimitThatHoldsTwoOfTheLargest) {
  for (const std::size_t limit : {16 << 20, 24 << 20, 40 << 20}) {
    BatchLoop loop(8, limit);
    Rng rng(0);
    for (int i = 0; i < kWarmUpBatches + kCountedBatches; ++i) {
      if (i == kWarmUpBatches) loop.allocations = 0;
      loop.step(rng.integer(2 << 20, 8 << 20));
      ASSERT_LE(loop.total, limit);
    }
    EXPECT_LT(loop.allocations, kCountedBatches / 1000) << limit;
  }
}

TEST(BlockPool, LeavesRoomUnderItsLimitForTheLargestBatchBesideASmallOne) {
  BatchLoop loop(2, 5 << 20);
  for (int i = 0; i < 100; ++i) {
    for (const std::size_t size : {4 << 20, 1024, 2048, 4096 + 512 * i})
      EXPECT_NO_THROW(loop.step(size));
  }
}

TEST(BlockPool, GivesUpIdleBlocksWhenMemoryRunsOut) {
  constexpr std::size_t kMemory = 5 << 20;
  std::size_t total = 0;
  const auto pool = std::make_shared<BlockPool>([&](std::size_t size) {
    if (total + size > kMemory) throw std::bad_alloc();
    return std::make_unique<CountedBlock>(size, total);
  });
  pool->acquire(3 << 20);
  EXPECT_NO_THROW(pool->acquire(4 << 20));
  EXPECT_THROW(pool->acquire(6 << 20), std::bad_alloc);
}

TEST(BlockPool, PutsNothingThatPilesUpInALargerBlock) {
  constexpr std::size_t kRow = 1 << 17;
  constexpr std::size_t kBatch = 32 * kRow;
  std::size_t total = 0;
  const auto pool = counted_pool(total);
  std::vector<BlockPool::Loan> cached;
  for (int i = 0; i < 10'000; ++i) {
    cached.push_back(pool->acquire(kRow));
    if (i % 32 == 31) pool->acquire(kBatch);
  }
  EXPECT_EQ(total, cached.size() * kRow + kBatch);
}

TEST(BlockPool, TrimsOnlyWhatHasStayedIdle) {
  struct Counted final : internal::Block {
    explicit Counted(int& count) : live(++count) {}
    ~Counted() override { --live; }
    std::byte* data() const override { return nullptr; }
    int& live;
  };
  int live = 0;
  const auto pool = std::make_shared<internal::BlockPool>(
      [&](std::size_t /*size*/) { return std::make_unique<Counted>(live); });
  const auto borrow = [&](int count) {
    std::vector<internal::BlockPool::Loan> loans;
    while (std::ssize(loans) < count) loans.push_back(pool->acquire(64 << 20));
  };
  borrow(10);
  pool->trim();
  EXPECT_EQ(live, 10);
  borrow(3);
  pool->trim();
  EXPECT_EQ(live, 3);
  pool->acquire(256 << 20);
  pool->trim();
  EXPECT_EQ(live, 1) << "the large block is in use, and the small ones are not";
}

}  // namespace
}  // namespace headrace::testing
