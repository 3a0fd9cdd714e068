#include "core/system/process.h"
#include "tests/support/helpers.h"

namespace headrace::testing {
namespace {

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
