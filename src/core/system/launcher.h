// What torchrun, Open MPI and Slurm tell a process through its environment.
#pragma once

#include <cstdint>

namespace headrace::internal {

// One of `count` processes.
struct RankInfo {
  std::int64_t rank = 0;
  std::int64_t count = 1;

  bool operator==(const RankInfo&) const = default;
};

// Among all the processes of the job. Throws if the variables are malformed or contradictory.
RankInfo rank_in_job();

// Among those on this host. It only shares out resources, so it ignores what makes no sense, and
// the count is 1 if the launcher does not give it.
RankInfo seat_on_host();

// How many processes the job seems to have. It is for advice, so it never throws.
std::int64_t processes_in_job();

}  // namespace headrace::internal
