#include <sstream>

#include "absl/strings/str_cat.h"
#include "core/encoding/wire.h"
#include "core/random.h"
#include "tests/support/helpers.h"

namespace headrace::testing {
namespace {

// Gives altered bytes a correct checksum again.
std::string resealed(const std::string& state) {
  internal::WireWriter out;
  out.bytes() = state.substr(0, state.size() - 8);
  out.number(internal::stable_hash(out.bytes()));
  return out.bytes();
}

Dataset stream_with_payload() {
  return counting_stream(20)
      .map([](const Element& element) {
        return Element::tuple(
            {Element::dict({{"n", element}, {"s", Strings{"a", "bc"}}}), std::vector<float>{1.5}});
      })
      .shuffle(3);
}

TEST(Epochs, AreCountedByEachDataset) {
  const Dataset dataset = Dataset::range(5).shuffle();
  EXPECT_EQ(dataset.iterator().epoch(), 0);
  EXPECT_EQ(Dataset(dataset).iterator().epoch(), 1);
  const std::string state = dataset.iterator(7).save();
  EXPECT_EQ(dataset.iterator().epoch(), 2);
  EXPECT_EQ(dataset.prefetch().iterator().epoch(), 0);
  EXPECT_EQ(ints(dataset.iterator(state)), ints(dataset.iterator(7)));
  EXPECT_EQ(dataset.iterator().epoch(), 8);
}

TEST(Checkpoint, OfATableIsSmallAndRestoresWithoutWork) {
  const Warnings silenced;
  std::atomic<int> calls = 0;
  const auto count = [&](const Element& element) {
    ++calls;
    return element;
  };
  const Dataset dataset =
      Dataset::range(1'000'000).shuffle().shuffle(10'000).map(count).batch(1000);
  const std::string state = saved_after(dataset.prefetch(), 20);
  EXPECT_LT(state.size(), 200);
  calls = 0;
  Iterator restored = dataset.iterator(state);
  const Element batch = next_of(restored);
  EXPECT_EQ(calls, 1000);
  EXPECT_EQ(contents(batch), contents(first_of(dataset.skip(20))));
}

TEST(Checkpoint, HoldsTheBufferOfAStreamShuffle) {
  const Dataset dataset = stream_with_payload();
  Iterator restored = dataset.iterator(saved_after(dataset, 6));
  EXPECT_EQ(drain(restored), drain(dataset.skip(6)));
}

TEST(Checkpoint, NamesTheFieldsOfItsRowsOnce) {
  const Dataset rows = counting_stream(2000).map([](const Element& number) {
    return Element::dict({{std::string(100, 'n'), number}, {"text", Tensor::scalar("ab")}});
  });
  EXPECT_LT(saved_after(rows.shuffle(1000), 1).size(), 40 * 1000);
}

TEST(Checkpoint, IsExactAcrossStamps) {
  const Dataset dataset =
      counting_stream(60'000).shuffle(50).prefetch().repeat(2).batch(7).prefetch();
  Iterator iterator = dataset.iterator(0);
  for (int turn = 0; turn < 6; ++turn) {
    drain(iterator, 2500);
    Iterator restored = dataset.iterator(iterator.save());
    EXPECT_EQ(drain(restored, 20), drain(iterator, 20));
  }
}

TEST(Checkpoint, AllowsAnotherNumberOfEpochs) {
  for (const Dataset& source : {Dataset::range(4), counting_stream(4)}) {
    const auto epochs = [&](std::int64_t count) {
      return source.shuffle(3).repeat(count).batch(2);
    };
    for (const std::size_t position : {3, 4, 5}) {
      EXPECT_EQ(ints(epochs(3).iterator(saved_after(epochs(2), position))),
                ints(epochs(3).skip(position == 3 ? 3 : 4)));
    }
    EXPECT_ERROR(epochs(1).iterator(saved_after(epochs(2), 3)),
                 "the data ends before the saved position");
  }
}

TEST(Checkpoint, IsRefusedByAnotherPipeline) {
  EXPECT_ERROR(Dataset::range(2).repeat(2).enumerate().iterator(
                   saved_after(Dataset::range(2).repeat(1).enumerate(), 3)),
               "another pipeline");
  const Dataset range = Dataset::range(20);
  const std::string state = saved_after(range.take(10).shuffle().batch(2), 1);
  for (const Dataset& other :
       {range.take(11).shuffle().batch(2), range.take(10).shuffle({.seed = 1}).batch(2),
        range.take(10).shuffle().batch(3), range.take(10).batch(2),
        range.take(10).shuffle().batch(2).with_options({.seed = 1})}) {
    EXPECT_ERROR(other.iterator(state), "restore: the checkpoint is from another pipeline");
  }
}

TEST(Checkpoint, FollowsMovedFilesButNotChangedOnes) {
  const TempDir dir;
  for (const char* name : {"here/a", "here/b", "there/a", "there/b", "grown/a"})
    dir.write(name, "1");
  dir.write("grown/b", "12");
  const std::string state = saved_after(Dataset::list_files(dir.path() / "here/*"), 1);
  Iterator moved = Dataset::list_files(dir.path() / "there/*").iterator(state);
  EXPECT_THAT(drain(moved), ::testing::ElementsAre(::testing::EndsWith("there/b")));
  EXPECT_ERROR(Dataset::list_files(dir.path() / "grown/*").iterator(state), "another pipeline");
}

TEST(Checkpoint, IsRefusedIfDamagedOrNewer) {
  const Dataset dataset = stream_with_payload();
  const std::string state = saved_after(dataset, 2);
  for (std::size_t i = 0; i < state.size(); ++i) {
    std::string altered = state;
    altered[i] ^= 0x40;
    EXPECT_ERROR(dataset.iterator(altered), i < 8 ? "not a Headrace checkpoint" : "altered");
    EXPECT_THROW(dataset.iterator(state.substr(0, i)), Error);
    // Past the checksum, nonsense must still be an Error at worst.
    error_of([&] { dataset.iterator(resealed(altered)).next(); });
  }
  std::string newer = state;
  newer[8] = 3;
  EXPECT_ERROR(dataset.iterator(resealed(newer)), "has format 3");
}

// It starts wherever `start` is, so replaying a new one would give other numbers.
struct CountingGenerator {
  std::optional<Element> operator()() {
    if (left == 0) return std::nullopt;
    --left;
    return Tensor::scalar(next++);
  }
  std::string save() const { return absl::StrCat(next, " ", left); }
  void restore(std::string_view state) { std::istringstream(std::string(state)) >> next >> left; }

  std::int64_t next;
  std::int64_t left = 9;
};

TEST(Checkpoint, ResumesAGeneratorThroughItsHooks) {
  std::atomic<std::int64_t> start = 0;
  const Dataset source = Dataset::from_generator([&] { return CountingGenerator{start += 100}; },
                                                 TensorSpec{{}, DType::kInt64});
  for (const Dataset& dataset : {source, source.shuffle(3).batch(2).to_device(Device::cpu())}) {
    for (std::size_t position = 0; position <= 10; ++position) {
      Iterator iterator = dataset.iterator(0);
      drain(iterator, position);
      Iterator restored = dataset.iterator(dataset.iterator(iterator.save()).save());
      EXPECT_EQ(drain(restored), drain(iterator));
    }
  }
  EXPECT_ERROR(counting_stream(9).iterator(saved_after(source, 1)),
               "the generator had state hooks");
}

TEST(Checkpoint, ReachesFarIntoABillionWithoutWork) {
  const Warnings silenced;
  std::atomic<int> calls = 0;
  const auto count = [&](const Element& element) {
    ++calls;
    return element;
  };
  const Dataset batches =
      Dataset::range(1'000'000'000).shuffle().map(count).batch(256).skip(900'000'000 / 256);
  const std::string state = saved_after(batches, 1);
  Iterator restored = batches.iterator(state);
  EXPECT_EQ(calls, 256);
  EXPECT_EQ(contents(next_of(restored)), contents(first_of(batches.skip(1))));
}

TEST(Checkpoint, SaysWhyItCannotBeMade) {
  const auto factory = [] { return []() -> std::optional<Element> { return Tensor(); }; };
  EXPECT_ERROR(saved_after(Dataset::from_generator(factory, TensorSpec()).prefetch(), 1),
               "repeatable = true");
}

TEST(Checkpoint, KeepsTheMessageOfAUsersException) {
  const auto thrower = [](const Element& /*element*/) -> Element {
    throw std::runtime_error("mine");
  };
  const Dataset dataset = counting_stream(2).map(thrower).shuffle(2);
  EXPECT_ERROR(dataset.iterator(saved_after(dataset, 1)).next(), "mine (element ");
}

}  // namespace
}  // namespace headrace::testing
