// What is promised of several pipelines that come from one shuffle.
#include "tests/support/helpers.h"

namespace headrace::testing {
namespace {

using ::testing::UnorderedElementsAreArray;

bool stay_paired(const Dataset& first, const Dataset& second) {
  const Dataset pairs = Dataset::zip({first, second}).repeat(2);
  bool paired = true;
  for (const Element& pair : pairs) paired &= value_of(pair[0]) == value_of(pair[1]);
  return paired;
}

TEST(Zip, ShufflesAlikeOnlyForEqualSeedsThatWereGiven) {
  const Dataset table = Dataset::range(50);
  const Dataset drawn = table.map([](const Element& element, Rng& /*rng*/) { return element; });
  EXPECT_TRUE(stay_paired(table.shuffle({.seed = 0}), drawn.shuffle({.seed = 0})));
  EXPECT_TRUE(
      stay_paired(table.shuffle(9, {.seed = 3}), counting_stream(50).shuffle(9, {.seed = 3})));
  EXPECT_FALSE(stay_paired(table.shuffle({.seed = 1}), table.shuffle({.seed = 2})));
  EXPECT_FALSE(stay_paired(table.shuffle(), table.shuffle()));
}

TEST(TakeAndSkip, OfOneReshuffledDatasetAreRefusedTogether) {
  const Dataset shuffled = Dataset::range(50).shuffle();
  const Dataset alone = shuffled.take(10);
  const Ints first = ints(alone.iterator());
  EXPECT_NE(ints(alone.iterator()), first);
  EXPECT_ERROR(shuffled.skip(10).batch(2).iterator(), "use split");
}

TEST(TakeAndSkip, OfAFixedShuffleShareNoRow) {
  const Dataset shuffled = Dataset::range(50).shuffle({.reshuffle_each_iteration = false});
  const Dataset head = shuffled.take(10);
  EXPECT_THAT(ints(head.concatenate(shuffled.skip(10))),
              UnorderedElementsAreArray(ints(Dataset::range(50))));
  EXPECT_ERROR(shuffled.skip(10).with_options({.seed = 1}).iterator(), "share rows");
}

TEST(Split, RefusesSubstitutesFromAnotherPart) {
  EXPECT_ERROR(Dataset::range(10).ignore_errors({.substitute = true}).split({0.5, 0.5}), "split");
}

TEST(Epochs, OfAShareMustEndBeforeTheNextIsCounted) {
  const Dataset share = Dataset::range(8).shuffle().shard(2, 0);
  EXPECT_EQ(ints(share.iterator()).size(), 4);
  Iterator counted = share.iterator();
  for (int step = 0; step < 4; ++step) counted.next();
  share.iterator().next();
  EXPECT_ERROR(share.iterator(), "epoch=");
  EXPECT_EQ(ints(share.iterator(3)).size(), 4);
}

TEST(Epochs, GoOnInAPipelineThatIsDerivedAlike) {
  const Dataset shuffled = Dataset::range(8).shuffle();
  const auto epoch_of = [&](std::int64_t factor, std::int64_t size) {
    const auto scale = [factor](const Element& x) { return Tensor::scalar(factor * value_of(x)); };
    return shuffled.map(scale).batch(size).iterator().epoch();
  };
  EXPECT_EQ(epoch_of(2, 4), 0);
  EXPECT_EQ(epoch_of(2, 4), 1);
  EXPECT_EQ(epoch_of(3, 4), 0);
  EXPECT_EQ(epoch_of(2, 2), 0);
}

TEST(Checkpoints, FollowTheFolderOfThePathsThatTheyHold) {
  const TempDir dir;
  const auto lines = [&](const char* folder) {
    return Dataset::list_files(dir.path() / folder / "*")
        .interleave(
            [](const Element& path) {
              return io::text_lines(std::string(path.item<std::string_view>()));
            },
            {.cycle_length = 2});
  };
  for (const std::string name : {"a", "b", "c"})
    dir.write("old/" + name, name + "1\n" + name + "2\n");
  const std::string state = saved_after(lines("old"), 1);
  const Strings rest = drain(lines("old").skip(1));
  std::filesystem::rename(dir.path() / "old", dir.path() / "new");
  Iterator resumed = lines("new").iterator(state);
  EXPECT_EQ(drain(resumed), rest);
}

TEST(Checkpoints, NameTheStageThatDiffers) {
  const std::string state = saved_after(Dataset::range(9).shuffle().batch(2).repeat(), 1);
  EXPECT_ERROR(Dataset::range(9).shuffle().batch(3).repeat().iterator(state),
               "batch(3) is another stage");
}

}  // namespace
}  // namespace headrace::testing
