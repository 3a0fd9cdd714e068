#include <array>
#include <filesystem>
#include <set>

#include "tests/support/conformance.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;
using MakeStream = std::function<Dataset(const StreamPart&)>;

Dataset streams_for(const MakeStream& make, std::int64_t count, std::int64_t rank,
                    std::int64_t replicas) {
  return Dataset::from_streams(make, count, {.rank = rank, .replicas = replicas}).prefetch();
}

// Endless, with state in a shuffle buffer and in pack.
Dataset packed_stream(const StreamPart& part) {
  const auto document = [](const Element& n, Rng& rng) {
    return Tensor(Ints(rng.bits() % 7 + 1, value_of(n)));
  };
  return Dataset::range(500)
      .shuffle()
      .shard(part.count, part.index)
      .repeat()
      .filter([](const Element& n) { return value_of(n) % 3 != 0; })
      .shuffle(5)
      .map(document, {.num_parallel_calls = 2})
      .pack(8)
      .batch(2);
}

// All the replicas of one job.
class StreamJob {
 public:
  StreamJob(const MakeStream& make, std::int64_t count, std::int64_t replicas,
            const Strings& states = {}) {
    for (std::int64_t rank = 0; rank < replicas; ++rank) {
      const Dataset dataset = streams_for(make, count, rank, replicas);
      iterators_.push_back(states.empty() ? dataset.iterator(0) : dataset.iterator(states));
    }
  }

  // Adds the next elements of the whole to `out`.
  Strings run(int steps, Strings out = {}) {
    for (int step = 0; step < steps; ++step) {
      for (Iterator& iterator : iterators_) out.push_back(contents(next_of(iterator)));
    }
    return out;
  }

  Strings save() const {
    Strings states;
    for (const Iterator& iterator : iterators_) states.push_back(iterator.save());
    return states;
  }

 private:
  std::vector<Iterator> iterators_;
};

TEST(FromStreams, TakeTurnsAndLoseNothingOnOneReplica) {
  const auto make = [](const StreamPart& part) {
    return counting_stream(part.index + 1).map([part](const Element& n) {
      return 10 * part.index + value_of(n);
    });
  };
  EXPECT_THAT(ints(Dataset::from_streams(make, 3)), ElementsAre(0, 10, 20, 11, 21, 22));
}

TEST(FromStreams, GiveOneSequenceThroughAnyChangesOfReplicas) {
  const Strings whole = StreamJob(packed_stream, 8, 1).run(128);
  Strings seen;
  Strings states;
  for (const auto& [replicas, steps] :
       {std::pair{4, 3}, {8, 2}, {1, 3}, {4, 5}, {4, 1}, {2, 0}, {8, 3}, {2, 24}, {1, 1}}) {
    StreamJob job(packed_stream, 8, replicas, states);
    seen = job.run(steps, seen);
    states = job.save();
    std::ranges::reverse(states);
  }
  EXPECT_EQ(seen, whole);
}

TEST(FromStreams, ResumeAtEveryPositionOfOneReplica) {
  check_resuming(streams_for([](auto part) { return packed_stream(part).take(3); }, 4, 1, 2));
}

TEST(FromStreams, ReadOnlyTheReplicasOwn) {
  std::array<std::atomic<std::int64_t>, 8> calls{};
  const auto make = [&](const StreamPart& part) {
    return counting_stream(5, &calls[part.index]).repeat().take(5);
  };
  const Dataset share = streams_for(make, 8, 1, 4);
  EXPECT_EQ(share.cardinality(), 10);
  EXPECT_EQ(ints(share).size(), 10);
  for (std::size_t i = 0; i < calls.size(); ++i) EXPECT_EQ(calls[i] > 0, i % 4 == 1) << i;
}

TEST(FromStreams, ShuffleAlikeOnlyBeforeTheirOwnShard) {
  const Dataset rows = Dataset::range(64);
  const auto distinct = [](const MakeStream& make) {
    const Ints values = ints(Dataset::from_streams(make, 4));
    return std::set(values.begin(), values.end()).size();
  };
  EXPECT_EQ(distinct([&](auto part) { return rows.shuffle().shard(4, part.index); }), 64);
  EXPECT_EQ(distinct([&](auto) { return rows.take(5).map(draw); }), 20);
  EXPECT_EQ(distinct([&](auto) { return rows.shard(16, 0).map(draw); }), 16);
  EXPECT_EQ(distinct([&](auto part) {
              return rows.shuffle().shard(4, part.index).concatenate(rows.take(5).map(draw));
            }),
            64 + 20);
}

TEST(FromStreams, RefuseASeedForEachBeforeTheShard) {
  const auto seeded = [](const StreamPart& part) {
    return Dataset::range(64).shuffle({.seed = part.index}).shard(part.count, part.index);
  };
  EXPECT_ERROR(Dataset::from_streams(seeded, 4), "their parts would overlap");
}

TEST(FromStreams, WithRandomAccessAreOnlyPositions) {
  const auto make = [](const StreamPart& part) {
    return Dataset::range(1 << 20).shard(part.count, part.index).shuffle(1000).repeat().batch(64);
  };
  EXPECT_LT(saved_after(streams_for(make, 8, 0, 2), 9).size(), 2000);
}

TEST(FromStreams, HaveNoThreadsOfTheirOwnIfTheyAreMany) {
  const auto threads = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
  };
  const auto make = [](const StreamPart& part) { return packed_stream(part).prefetch(); };
  Iterator one = Dataset::from_streams(make, 1).with_options({.threads = 2}).iterator();
  drain(one, 200);
  const auto with_one = threads();
  one.close();
  Iterator many = Dataset::from_streams(make, 64).with_options({.threads = 2}).iterator();
  drain(many, 200);
  EXPECT_TRUE(eventually([&] { return threads() <= with_one; }));
  EXPECT_EQ(many.stats().stages.size(), one.stats().stages.size());
}

TEST(FromStreams, RefuseWhatCouldPutReplicasOutOfStep) {
  const auto sharded = [](auto part) { return Dataset::range(9).shard(part.count, part.index); };
  EXPECT_ERROR(streams_for(packed_stream, 8, 0, 3), "8 streams do not divide among 3 replicas");
  EXPECT_ERROR(streams_for(sharded, 4, 0, 2), "stream 1 has 2 elements and stream 0 has 3");
  EXPECT_ERROR(streams_for([](auto) { return counting_stream(4); }, 4, 0, 2), "shows only once");
  EXPECT_ERROR(
      streams_for(
          [](auto part) { return packed_stream(part).take_while([](auto&) { return true; }); }, 4,
          0, 2),
      "could end at different steps");
  EXPECT_ERROR(streams_for(packed_stream, 4, 0, 2).unbatch(), "put it inside each stream");
  EXPECT_ERROR(streams_for(packed_stream, 4, 0, 2).for_replica(0, 2),
               "divided the batches already");
  EXPECT_ERROR(first_of(streams_for([](auto) { return counting_stream(0).repeat(); }, 2, 1, 2)),
               "stream 1 repeats, but has no elements");
}

TEST(FromStreams, RefuseStatesThatAreNotThoseOfOneStep) {
  StreamJob job(packed_stream, 4, 2);
  const Strings early = job.save();
  job.run(1);
  const Strings late = job.save();
  const Dataset other = streams_for(packed_stream, 4, 0, 4);
  EXPECT_ERROR(other.iterator(late[0]), "the state of rank 1 is missing");
  EXPECT_ERROR(other.iterator(Strings{late[0], late[0]}), "rank 0 is there twice");
  EXPECT_ERROR(other.iterator(Strings{early[0], late[1]}), "from different steps");
  EXPECT_ERROR(other.iterator(Strings{late[0], StreamJob(packed_stream, 4, 4).save()[1]}),
               "another from one of 4");
  EXPECT_ERROR(other.iterator(Strings{}), "is empty");
  EXPECT_ERROR(streams_for(packed_stream, 8, 0, 4).iterator(late), "another pipeline");
  EXPECT_ERROR(other.take(9).iterator(late), "take(9) follows from_streams");
  EXPECT_ERROR(other.iterator(saved_after(Dataset::range(3), 1)), "has no from_streams");
  EXPECT_ERROR(Dataset::range(3).iterator(late), "only from_streams takes several states");
  EXPECT_ERROR(streams_for(packed_stream, 4, 1, 2).iterator(late[0]), "rank 1 is missing");
  EXPECT_NO_THROW(streams_for(packed_stream, 4, 1, 2).iterator(late[1]));
}

TEST(FromStreams, RefuseReplicasThatDoNotDivideWhatIsLeft) {
  const auto make = [](const StreamPart& part) { return packed_stream(part).take(3); };
  StreamJob job(make, 4, 2);
  job.run(1);
  EXPECT_ERROR(StreamJob(make, 4, 4, job.save()), "the 10 elements that are left do not divide");
}

}  // namespace
}  // namespace headrace::testing
