#include "plan/replica_states.h"

#include <algorithm>
#include <map>

#include "core/arithmetic.h"
#include "runtime/identity/fingerprint.h"
#include "stages/replicas/detail/stream_position.h"
#include "stages/replicas/from_streams.h"

namespace headrace::internal {
namespace {

// Tells these positions from those of any stage.
constexpr std::uint64_t kReplicaMark = 0x7265706C69636173;

[[noreturn]] void refuse_states(const auto&... cause) { fail(Code::kFailedPrecondition, cause...); }

// Throws unless there is one state from each replica of a job, all at one step.
void check_complete(const std::vector<ReplicaState>& states, const std::vector<Checkpoint>& saved) {
  const ReplicaState& first = states.front();
  std::map<std::int64_t, int> by_rank;
  for (std::size_t i = 0; i < states.size(); ++i) {
    const auto& [replica, steps, position] = states[i];
    if (replica.count != first.replica.count) {
      refuse_states("one state is from a job of ", first.replica.count,
                    " replicas, and another from one of ", replica.count);
    }
    if (++by_rank[replica.rank] > 1)
      refuse_states("the state of rank ", replica.rank, " is there twice");
    if (steps != first.steps || saved[i].epoch != saved[0].epoch) {
      refuse_states("the states are from different steps: rank ", first.replica.rank,
                    " saved at step ", first.steps, " of epoch ", saved[0].epoch, ", and rank ",
                    replica.rank, " at step ", steps, " of epoch ", saved[i].epoch);
    }
  }
  for (std::int64_t rank = 0; rank < first.replica.count; ++rank) {
    if (by_rank.contains(rank)) continue;
    refuse_states("the state of rank ", rank, " is missing; give a list of the states of all ",
                  first.replica.count, " replicas");
  }
}

// The from_streams of `root`. Throws if a later stage has a state, which would be one replica's.
const Node& streams_behind(const Node& root) {
  const Node* node = &root;
  for (; node->as<StreamsStage>() == nullptr; node = node->input().get()) {
    if (node->flow.keeps_positions() && !node->identity.holds_elements) continue;
    refuse_states("the number of replicas has changed, and ", node->name(),
                  " follows from_streams; only maps, prefetch and to_device allow that change");
  }
  return *node;
}

}  // namespace

ReplicaState ReplicaState::from(const Snapshot& snapshot) {
  const auto& [numbers, items, inputs] = *snapshot.data;
  if (numbers.empty() || numbers[0] != kReplicaMark)
    refuse_states("the checkpoint is from another pipeline, which has no from_streams");
  State::expect(numbers.size() == 4 && inputs.size() == 1 && numbers[1] < numbers[2] &&
                std::max(numbers[2], numbers[3]) < kInt64Max / 2);
  const auto number = [&](int index) {
    return static_cast<std::int64_t>(snapshot.data->numbers[index]);
  };
  return {{number(1), number(2)}, number(3), inputs[0]};
}

Snapshot ReplicaState::to_snapshot() const {
  const auto data = std::make_shared<Snapshot::Data>();
  data->numbers = {kReplicaMark};
  for (const std::int64_t number : {replica.rank, replica.count, steps})
    data->numbers.push_back(number);
  data->inputs = {position};
  return {data};
}

ReplicaState state_for_replica(const Node& root, const std::vector<Checkpoint>& saved) {
  const Replica own = root.traits.replica.value_or(Replica{0, 1});
  std::vector<ReplicaState> states;
  for (const Checkpoint& each : saved) states.push_back(ReplicaState::from(each.position));
  const auto is_own = [&](const ReplicaState& state) {
    return state.replica.rank == own.rank && state.replica.count == own.count;
  };
  if (states.size() > 1 || !is_own(states.front())) check_complete(states, saved);

  const auto checked = [&, fingerprint =
                               Fingerprint(root, Fingerprint::Of::kPosition)](std::size_t index) {
    WireReader in(saved[index].fingerprint);
    return fingerprint.compare(in, kAnotherPipeline).apply(states[index].position);
  };
  const std::int64_t steps = states.front().steps;
  if (const auto found = std::ranges::find_if(states, is_own); found != states.end())
    return {own, steps, checked(found - states.begin())};

  const std::int64_t count = std::ssize(streams_behind(root).inputs);
  std::vector<StreamsPosition> positions;
  for (std::size_t i = 0; i < states.size(); ++i)
    positions.push_back(StreamsPosition::from(checked(i), count));
  return {own, steps, StreamsPosition::dealt(positions, own, count).to_snapshot()};
}

}  // namespace headrace::internal
