#include "core/system/launcher.h"

#include "core/system/process.h"
#include "tests/support/environment.h"
#include "tests/support/helpers.h"

namespace headrace::testing {
namespace {

using internal::RankInfo;

constexpr char kTorchrun[] =
    "TORCHELASTIC_RUN_ID=x RANK=5 WORLD_SIZE=8 LOCAL_RANK=1 LOCAL_WORLD_SIZE=4 ";
constexpr char kMpirun[] =
    "OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_SIZE=3 OMPI_COMM_WORLD_LOCAL_RANK=0 "
    "OMPI_COMM_WORLD_LOCAL_SIZE=2 ";
constexpr char kSrun[] =
    "SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_PROCID=13 SLURM_NTASKS=99 SLURM_STEP_NUM_TASKS=15 "
    "SLURM_LOCALID=1 SLURM_NODEID=3 SLURM_STEP_TASKS_PER_NODE=4(x3),2,1 ";

TEST(Launcher, TheInnermostOneSeatsTheProcess) {
  const std::string srun = kSrun;
  const struct {
    std::string variables;
    RankInfo in_job, on_host;
  } cases[] = {
      {"", {0, 1}, {0, 1}},
      {"RANK= WORLD_SIZE=", {0, 1}, {0, 1}},
      {kTorchrun, {5, 8}, {1, 4}},
      {kMpirun, {2, 3}, {0, 2}},
      {"PMI_RANK=1 PMI_SIZE=4 MPI_LOCALRANKID=1 MPI_LOCALNRANKS=2", {1, 4}, {1, 2}},
      {srun, {13, 15}, {1, 2}},
      {srun + kTorchrun, {5, 8}, {1, 4}},
      {srun + kMpirun, {2, 3}, {0, 2}},
      {srun + "WORLD_SIZE=15", {13, 15}, {1, 2}},
      {srun + "RANK=13 WORLD_SIZE=15", {13, 15}, {1, 2}},
      {srun + "RANK=27 WORLD_SIZE=30 LOCAL_RANK=3", {27, 30}, {3, 2}},
      {srun + "LOCAL_WORLD_SIZE=2", {13, 15}, {1, 2}},
      {"SLURM_PROCID=1 SLURM_NTASKS=2", {1, 2}, {0, 1}},
      // A program that a batch script runs without srun, and one in salloc's shell.
      {"SLURM_JOB_ID=7 SLURM_PROCID=0 SLURM_NTASKS=8 SLURM_NTASKS_PER_NODE=4", {0, 1}, {0, 1}},
      {"SLURM_JOB_ID=7 SLURM_NTASKS=8", {0, 1}, {0, 1}},
  };
  for (const auto& [variables, in_job, on_host] : cases) {
    const Environment environment(variables);
    EXPECT_EQ(internal::rank_in_job(), in_job) << variables;
    EXPECT_EQ(internal::seat_on_host(), on_host) << variables;
  }
}

TEST(Launcher, ErrorsNameTheVariables) {
  const std::pair<std::string, std::string> cases[] = {
      {"RANK=3 WORLD_SIZE=3", "for_replica: the environment has RANK=3 and WORLD_SIZE=3, but"},
      {"RANK=-1 WORLD_SIZE=3", "RANK=-1 and WORLD_SIZE=3"},
      {"RANK=0 WORLD_SIZE=two", "RANK=0 and WORLD_SIZE=two"},
      {"RANK=1", "RANK=1 and WORLD_SIZE unset"},
      {"WORLD_SIZE=4", "RANK unset and WORLD_SIZE=4"},
      {"RANK=0 WORLD_SIZE=2 LOCAL_WORLD_SIZE=4", "contradicts itself"},
      {"RANK=0 WORLD_SIZE=2 LOCAL_RANK=2 LOCAL_WORLD_SIZE=2",
       "LOCAL_RANK=2 and LOCAL_WORLD_SIZE=2"},
      {kMpirun + std::string("RANK=0 WORLD_SIZE=3"), "but also OMPI_COMM_WORLD_RANK=2 and"},
      {kSrun + std::string("RANK=0 WORLD_SIZE=1"), "but also SLURM_PROCID=13 and"},
  };
  for (const auto& [variables, message] : cases) {
    const Environment environment(variables);
    EXPECT_ERROR(Dataset::range(4).batch(4).for_replica(), message);
    EXPECT_GE(internal::seat_on_host().count, 1);
  }
}

TEST(Launcher, GivesForReplicaItsShare) {
  const Dataset mine = [] {
    const Environment environment(kMpirun);
    return Dataset::range(12).batch(6).for_replica();
  }();
  EXPECT_EQ(ints(mine), (Ints{4, 5, 10, 11}));
}

TEST(Launcher, RanksDivideTheHost) {
  const TempDir root;
  root.write("proc/self/cgroup", "0::/\n");
  root.write("sys/fs/cgroup/cpu.max", "200000 100000\n");
  root.write("sys/fs/cgroup/memory.max", "6000\n");
  const int cores = internal::read_allowance(1, root.path()).cores;
  for (const int ranks : {2, 3}) {
    EXPECT_EQ(internal::read_allowance(ranks, root.path()).cores, 1);
    EXPECT_EQ(internal::read_allowance(ranks, root.path()).memory, 6000 / ranks);
  }
  EXPECT_EQ(internal::read_allowance(1, root.path()).cores, cores) << "the affinity has changed";
}

}  // namespace
}  // namespace headrace::testing
