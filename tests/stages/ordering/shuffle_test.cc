#include <set>

#include "tests/support/helpers.h"

namespace headrace::testing {
namespace {

TEST(BufferedShuffle, GivesOneOrderForTablesAndStreams) {
  for (const std::int64_t buffer : {2, 7, 299, 300, 1000}) {
    const Ints order = ints(Dataset::range(300).shuffle(buffer).repeat(2));
    EXPECT_EQ(ints(counting_stream(300).shuffle(buffer).repeat(2)), order);
    for (std::int64_t i = 0; i < 300; ++i) EXPECT_LT(order[i], i + buffer);
  }
}

TEST(BufferedShuffle, RebuildsItsBufferAtAnyPosition) {
  const Dataset dataset = Dataset::range(2000).shuffle(10);
  const Ints order = ints(dataset);
  for (std::int64_t position = 0; position < 2000; position += position < 1980 ? 33 : 1) {
    EXPECT_EQ(ints(dataset.skip(position)), Ints(order.begin() + position, order.end()));
  }
  EXPECT_EQ(ints(dataset.shard(500, 499)),
            (Ints{order[499], order[999], order[1499], order[1999]}));
}

TEST(Shuffle, DiffersByEpochPassSeedAndStage) {
  const Dataset range = Dataset::range(30);
  for (const std::int64_t buffer : {0, 30}) {
    const auto shuffle = [&](const Dataset& input, const ShuffleOptions& options = {}) {
      return buffer == 0 ? input.shuffle(options) : input.shuffle(buffer, options);
    };
    const Dataset shuffled = shuffle(range);
    const std::set<Ints> orders = {ints(range),
                                   ints(shuffled.iterator()),
                                   ints(shuffled.iterator()),
                                   ints(shuffled.repeat().take(30)),
                                   ints(shuffled.repeat().skip(30).take(30)),
                                   ints(shuffle(range, {.seed = 1})),
                                   ints(shuffled.with_options({.seed = 1}))};
    EXPECT_EQ(orders.size(), 7);

    const Dataset fixed = shuffle(range, {.reshuffle_each_iteration = false});
    EXPECT_NE(ints(fixed), ints(range));
    EXPECT_EQ(ints(fixed.iterator(5)), ints(fixed));
    EXPECT_EQ(ints(fixed.repeat(2).skip(30)), ints(fixed));
  }
}

TEST(GlobalShuffle, NamesWhatIsInItsWay) {
  const Dataset range = Dataset::range(9);
  EXPECT_ERROR(range.batch(2).take(3).shuffle(), "which batch(2) does not have");
  EXPECT_ERROR(range.shuffle(4).shuffle(), "which shuffle(4) does not have");
  EXPECT_ERROR(counting_stream(3).shuffle(), "which from_generator does not have");
  EXPECT_ERROR(range.repeat().shuffle(), "put this before repeat()");
}

}  // namespace
}  // namespace headrace::testing
