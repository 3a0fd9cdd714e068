#include "core/block_pool.h"
#include "core/process.h"
#include "tests/support/helpers.h"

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
  EXPECT_LE(total, std::size_t{2 * 256 + 16} << 20);
  pool->close();
  EXPECT_EQ(total, 0);
}

TEST(Allowance, ObeysControlGroupsAndTheirAncestors) {
  const TempDir root;
  root.write("proc/self/cgroup", "0::/jobs/7\n");
  root.write("sys/fs/cgroup/jobs/cpu.max", "max 100000\n");
  root.write("sys/fs/cgroup/jobs/7/memory.max", "max\n");
  EXPECT_GE(internal::read_allowance(1, root.path()).cores, internal::allowance().cores);
  root.write("sys/fs/cgroup/jobs/cpu.max", "50000 100000\n");
  root.write("sys/fs/cgroup/jobs/7/memory.max", "12345\n");
  EXPECT_EQ(internal::read_allowance(1, root.path()).cores, 1);
  EXPECT_EQ(internal::read_allowance(1, root.path()).memory, 12345);
}

TEST(Allowance, ReadsVersionOne) {
  const TempDir root;
  root.write("proc/self/cgroup", "4:memory:/a\n2:cpu,cpuacct:/docker/b\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "100000\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  root.write("sys/fs/cgroup/memory/a/memory.limit_in_bytes", "999\n");
  EXPECT_EQ(internal::read_allowance(1, root.path()).cores, 1);
  EXPECT_EQ(internal::read_allowance(1, root.path()).memory, 999);
}

}  // namespace
}  // namespace headrace::testing
