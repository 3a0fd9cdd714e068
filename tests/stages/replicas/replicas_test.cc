#include <set>

#include "tests/support/helpers.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Steps = std::vector<Ints>;

// The value, with a random number in its upper digits.
std::int64_t augment(const Element& element, Rng& rng) {
  return value_of(element) + 1000 * rng.integer(1, 1000);
}

Dataset augmented(const Dataset& rows) {
  return rows.map(augment, {.num_parallel_calls = kAutotune});
}

Steps steps_of(Iterator iterator) {
  Steps steps;
  for (const Element& batch : iterator) steps.push_back(vector_of<std::int64_t>(batch.tensor()));
  return steps;
}

// The replicas' shares, put together again. `state` is from any of them, or empty.
Steps joined(const Dataset& batches, std::int64_t count, const std::string& state = "") {
  Steps whole;
  for (std::int64_t rank = 0; rank < count; ++rank) {
    const Dataset mine = batches.for_replica(rank, count);
    const Steps steps = steps_of(state.empty() ? mine.iterator(0) : mine.iterator(state));
    if (rank == 0) whole.resize(steps.size());
    EXPECT_EQ(steps.size(), whole.size()) << "rank " << rank;
    for (std::size_t i = 0; i < std::min(steps.size(), whole.size()); ++i) {
      whole[i].insert(whole[i].end(), steps[i].begin(), steps[i].end());
    }
  }
  return whole;
}

std::vector<Dataset> global_batches(std::int64_t size) {
  const Dataset table = Dataset::range(size).shuffle();
  const auto sum = [](const Element& pair) {
    return pair[0].item<std::int64_t>() + pair[1].item<std::int64_t>();
  };
  const auto sequence = [](const Element& n) {
    return Tensor(Ints(value_of(n) % 3 + 1, value_of(n)));
  };
  return {
      table.batch(8),
      augmented(table).batch(7).repeat(2).prefetch(),
      augmented(table.shuffle(5)).batch(5, {.drop_remainder = true}),
      Dataset::zip({augmented(table), table}).map(sum).concatenate(augmented(table)).batch(8),
      augmented(counting_stream(size).shuffle(5)).prefetch().batch(7),
      augmented(table.filter([](const Element& n) { return value_of(n) % 3 != 0; })).batch(8),
      augmented(table)
          .map(sequence)
          .pack(4)
          .map([](const Element& row) { return row["tokens"].tensor(); })
          .batch(3),
      augmented(table).map(sequence).padded_batch(6),
  };
}

TEST(ForReplica, SharesJoinIntoTheGlobalBatches) {
  const Warnings silenced;
  for (const std::int64_t size : {0, 2, 16, 29}) {
    for (const Dataset& batches : global_batches(size)) {
      for (const std::int64_t count : {1, 2, 3, 8})
        EXPECT_EQ(joined(batches, count), steps_of(batches.iterator(0)));
    }
  }
}

TEST(ForReplica, ResumesOnAnotherNumberOfReplicas) {
  const Warnings silenced;
  for (const Dataset& batches : global_batches(29)) {
    const Steps whole = steps_of(batches.iterator(0));
    for (std::size_t step = 0; step <= whole.size(); ++step) {
      const std::string state = saved_after(batches.for_replica(step % 2, 2).prefetch(), step);
      for (const std::int64_t count : {1, 3, 8})
        EXPECT_EQ(joined(batches, count, state), Steps(whole.begin() + step, whole.end()));
    }
  }
}

TEST(ForReplica, MakesOnlyItsOwnRows) {
  std::atomic<int> calls = 0;
  const auto count = [&](const Element& element) {
    ++calls;
    return element;
  };
  const Dataset table = Dataset::range(400).map(count, {.num_parallel_calls = 2});
  for (const Dataset& rows :
       {table.shuffle(), Dataset::zip({table, Dataset::range(400)}).shuffle(50),
        table.take(100).concatenate(table.skip(100)), table.ignore_errors({.substitute = true}),
        counting_stream(400).shuffle(9).map(count)}) {
    calls = 0;
    EXPECT_EQ(drain(rows.batch(40).prefetch().for_replica(3, 4)).size(), 10);
    EXPECT_EQ(calls, 100);
  }
}

TEST(ForReplica, PadsSoThatEachSampleCountsOnce) {
  for (const Dataset& batches :
       {Dataset::range(1, 10).batch(7), Dataset::range(1, 10).padded_batch(7),
        counting_stream(10).skip(1).batch(7)}) {
    Ints seen;
    for (std::int64_t rank = 0; rank < 3; ++rank) {
      const Dataset mine = batches.for_replica(rank, 3, {.pad = true});
      EXPECT_EQ(mine.element_spec()->to_string(), "(int64[3], bool[3])");
      for (const Element& step : mine) {
        ASSERT_EQ(step.to_string(), "(int64[3], bool[3])");
        for (int row = 0; row < 3; ++row) {
          const std::int64_t value = step[0].data<std::int64_t>()[row];
          EXPECT_EQ(step[1].data<bool>()[row], value != 0);
          if (value != 0) seen.push_back(value);
        }
      }
    }
    EXPECT_THAT(seen, ::testing::UnorderedElementsAreArray(ints(Dataset::range(1, 10))));
  }
}

TEST(ForReplica, WarnsOnceOfEmptySharesWithAdviceThatFits) {
  Warnings warnings;
  const Dataset last =
      Dataset::from_tensor_slices(Strings{"a", "b", "c"}).batch(2).for_replica(2, 3);
  EXPECT_THAT(drain(last), ElementsAre("bytes[0]", "bytes[0]"));
  EXPECT_THAT(warnings.take(), ElementsAre(HasSubstr("at least the number of replicas")));
  drain(Dataset::range(4).batch(3).for_replica(2, 3));
  EXPECT_THAT(warnings.take(), ElementsAre(HasSubstr("Give batch drop_remainder")));
}

TEST(ForReplica, RefusesToComeBeforeTheBatch) {
  const Dataset examples = Dataset::from_tensors(Ints(6));
  const auto same = [](const Element& element) { return element; };
  EXPECT_EQ(examples.batch(2).for_replica(0, 2).batch(2).cardinality(), 1);
  EXPECT_EQ(examples.batch(2).map(same).for_replica(0, 2).batch(2).cardinality(), 1);
  EXPECT_ERROR(examples.for_replica(0, 2).batch(2), "put for_replica after batch");
  EXPECT_ERROR(examples.for_replica(0, 2).map(same).padded_batch(2), "put for_replica after batch");
}

TEST(ForReplica, GivesEachRankItsOwnDrawsAfterIt) {
  std::set<std::int64_t> draws;
  for (std::int64_t rank = 0; rank < 3; ++rank) {
    for (const std::int64_t value :
         ints(Dataset::range(6).padded_batch(3).for_replica(rank, 3).map(draw)))
      draws.insert(value);
  }
  EXPECT_EQ(draws.size(), 6);
}

TEST(ForReplica, RefusesWhatCouldPutRanksOutOfStep) {
  const Dataset batches = Dataset::range(8).batch(4);
  const Dataset mine = batches.for_replica(0, 2);
  EXPECT_ERROR(mine.filter([](const Element&) { return true; }), "different numbers of steps");
  EXPECT_ERROR(mine.ignore_errors(), "put it before for_replica");
  EXPECT_ERROR(mine.unbatch(), "put it before for_replica");
  EXPECT_ERROR(mine.for_replica(0, 2), "already");
  EXPECT_ERROR(batches.for_replica(2, 2), "from 0 to 1");
  EXPECT_ERROR(Dataset::range(8).for_replica(0, 2), "after a batch of the global size");
  EXPECT_ERROR(batches.for_replica(1, 2).shuffle(2).iterator(saved_after(mine.shuffle(2), 1)),
               "another pipeline");
}

TEST(Distribute, KeepsShardsDisjointAndOtherReplicasApart) {
  const std::vector<Device> devices(3, Device::cpu());
  const auto all_values = [](const Dataset& steps) {
    std::multiset<std::int64_t> values;
    for (const Element& step : steps) {
      for (const Tensor& batch : step.tensors())
        values.insert(batch.values<std::int64_t>().begin(), batch.values<std::int64_t>().end());
    }
    return values;
  };
  const auto sharded = [](const InputContext& context) {
    return Dataset::range(12)
        .shuffle()
        .shard(context.num_input_pipelines, context.input_pipeline_id)
        .batch(context.get_per_replica_batch_size(6));
  };
  const Dataset steps = distribute_datasets_from_function(sharded, devices);
  EXPECT_EQ(steps.cardinality(), 2);
  EXPECT_THAT(all_values(steps), ::testing::ElementsAreArray(ints(Dataset::range(12))));

  const auto whole = [](const InputContext& context) {
    return Dataset::range(4 + context.input_pipeline_id).map(draw);
  };
  const auto draws = all_values(distribute_datasets_from_function(whole, devices));
  EXPECT_EQ(std::set(draws.begin(), draws.end()).size(), 12);

  EXPECT_ERROR(distribute_datasets_from_function(sharded, std::vector<Device>(4)),
               "does not divide evenly among 4");
  EXPECT_ERROR(distribute_datasets_from_function(sharded, {}), "at least 1 device");
}

}  // namespace
}  // namespace headrace::testing
