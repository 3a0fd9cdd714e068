#include "core/system/launcher.h"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/errors.h"

namespace headrace::internal {
namespace {

// An environment variable. An empty one counts as unset.
class Variable {
 public:
  Variable(const char* name) : name_(name) {
    if (const char* text = std::getenv(name)) text_ = text;
  }

  explicit operator bool() const { return !text_.empty(); }
  Variable otherwise(const Variable& other) const { return *this ? *this : other; }

  const std::string& text() const { return text_; }
  std::string describe() const { return absl::StrCat(name_, *this ? "=" : " unset", text_); }

  std::optional<std::int64_t> number() const {
    std::int64_t value = 0;
    return absl::SimpleAtoi(text_, &value) && value >= 0 ? std::optional(value) : std::nullopt;
  }

 private:
  const char* name_;
  std::string text_;
};

struct Launcher {
  std::string describe() const { return rank.describe() + " and " + count.describe(); }

  Variable rank, count, local_rank, local_count;
  bool certain;  // Whether the launcher itself has set them, and not a script.
  std::int64_t host = 0;
};

// Innermost first: torchrun may be run by mpirun, and either of them by Slurm.
std::vector<Launcher> launchers() {
  std::vector<Launcher> all = {
      {"RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE",
       static_cast<bool>(Variable("TORCHELASTIC_RUN_ID"))},
      {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
       "OMPI_COMM_WORLD_LOCAL_SIZE", true},
      {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS", true}};
  // The shell of sbatch or salloc is one process, though it has the whole job's count of tasks.
  const Variable rank("SLURM_PROCID");
  const bool shell = Variable("SLURM_JOB_ID") && !Variable("SLURM_STEP_ID") && rank.number() == 0;
  if (rank && !shell) {
    all.push_back({rank, Variable("SLURM_STEP_NUM_TASKS").otherwise("SLURM_NTASKS"),
                   "SLURM_LOCALID",
                   Variable("SLURM_STEP_TASKS_PER_NODE").otherwise("SLURM_NTASKS_PER_NODE"), true,
                   Variable("SLURM_NODEID").number().value_or(0)});
  }
  return all;
}

// Slurm lists the count for each host, as in "4(x3),2". The others give one number.
std::optional<std::int64_t> local_count(const Launcher& launcher) {
  std::optional<std::int64_t> count;
  std::int64_t before = launcher.host;
  for (const auto entry : absl::StrSplit(launcher.local_count.text(), ',')) {
    const std::pair<std::string, std::string> parts =
        absl::StrSplit(absl::StripSuffix(entry, ")"), "(x");
    std::int64_t hosts = 1;
    if (!absl::SimpleAtoi(parts.first, &count.emplace()) || *count < 1 ||
        (!parts.second.empty() && (!absl::SimpleAtoi(parts.second, &hosts) || hosts < 1))) {
      return std::nullopt;
    }
    if ((before -= hosts) < 0) break;
  }
  return count;
}

RankInfo seat_from(const Launcher& launcher) {
  const auto rank = launcher.rank.number();
  const auto count = launcher.count.number();
  if (!rank || !count || *rank >= *count) {
    fail(Code::kInvalidArgument, "the environment has ", launcher.describe(),
         ", but needs a count of at least 1, and a rank from 0 to one less than that");
  }
  const auto local = local_count(launcher);
  if (local && (*local > *count || launcher.local_rank.number() >= *local)) {
    fail(Code::kInvalidArgument, "the environment contradicts itself: it has ", launcher.describe(),
         ", but on this host ", launcher.local_rank.describe(), " and ",
         launcher.local_count.describe());
  }
  return {*rank, *count};
}

// Whether each process at `outer` could have started an equal number of those at `inner`.
bool is_within(const RankInfo& inner, const RankInfo& outer) {
  return inner.count % outer.count == 0 && inner.rank / (inner.count / outer.count) == outer.rank;
}

}  // namespace

RankInfo rank_in_job() {
  const std::vector<Launcher> all = launchers();
  const auto has_rank = [](const Launcher& launcher) { return static_cast<bool>(launcher.rank); };
  const auto inner = std::ranges::find_if(all, has_rank);
  const RankInfo place = inner != all.end() ? seat_from(*inner) : RankInfo{};
  // Scripts for Slurm often export WORLD_SIZE alone.
  for (const Launcher& unranked : std::ranges::subrange(all.begin(), inner)) {
    if (unranked.count && unranked.count.number() != place.count) seat_from(unranked);
  }
  if (inner == all.end() || inner->certain) return place;
  const auto outer = std::ranges::find_if(inner + 1, all.end(), has_rank);
  if (outer != all.end() && !is_within(place, seat_from(*outer))) {
    fail(Code::kInvalidArgument, "two launchers contradict each other: the environment has ",
         inner->describe(), ", but also ", outer->describe(),
         ". Unset one pair, or give the rank and the count");
  }
  return place;
}

RankInfo seat_on_host() {
  // A script may export one of the two, and leave the other to the launcher.
  std::optional<std::int64_t> rank;
  std::optional<std::int64_t> count;
  for (const Launcher& launcher : launchers()) {
    if (!rank) rank = launcher.local_rank.number();
    if (!count) count = local_count(launcher);
  }
  return {rank.value_or(0), count.value_or(1)};
}

std::int64_t processes_in_job() {
  try {
    return std::max(rank_in_job().count, seat_on_host().count);
  } catch (const Error&) {
    return seat_on_host().count;
  }
}

}  // namespace headrace::internal
