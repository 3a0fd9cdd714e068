#include "tests/support/conformance.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

Dataset always(std::int64_t value) { return Dataset::from_tensors(Tensor::scalar(value)).repeat(); }

TEST(Zip, NestsAndKeepsRowsTogetherUnderAShuffle) {
  const Dataset range = Dataset::range(50);
  const Dataset pairs = Dataset::zip({{"x", range}, {"y", Dataset::zip({range, always(7)})}});
  EXPECT_EQ(pairs.element_spec()->to_string(), R"({"x": int64[], "y": (int64[], int64[])})");
  for (const Element& row : pairs.shuffle())
    EXPECT_EQ(row["x"].item<std::int64_t>(), row["y"][0].item<std::int64_t>());
  EXPECT_ERROR(Dataset::zip({{"x", range}, {"x", range}}), "zip: the name \"x\" is repeated");
  EXPECT_ERROR(Dataset::zip(std::vector<Dataset>()), "at least 1 dataset");
}

TEST(Concatenate, ResumesHoweverItIsNested) {
  const Dataset a = counting_stream(2);
  const Dataset b = Dataset::range(10, 13).shuffle();
  const Dataset nested = a.concatenate(b).concatenate(a.take(0).concatenate(b.concatenate(a)));
  EXPECT_EQ(ints(nested).size(), 10);
  check_resuming(nested.map(draw));
}

TEST(Concatenate, OfManyDatasetsResumes) {
  Dataset all = counting_stream(2);
  for (int i = 0; i < 1100; ++i) all = all.concatenate(counting_stream(1));
  Iterator iterator = all.iterator();
  drain(iterator, 1);
  Iterator resumed = all.iterator(iterator.save());
  EXPECT_EQ(drain(resumed).size(), 1101);
}

TEST(Enumerate, KeepsTheOrderOfItsInput) {
  const Dataset shuffled = Dataset::range(9).shuffle();
  const Element both = first_of(shuffled.enumerate(-2).batch(9));
  EXPECT_EQ(vector_of<std::int64_t>(both[0].tensor()), ints(Dataset::range(-2, 7)));
  EXPECT_EQ(vector_of<std::int64_t>(both[1].tensor()), ints(shuffled));
}

TEST(Concatenate, WidensShapesAndRefusesOtherConflicts) {
  const Dataset two = Dataset::from_tensors(Ints{1, 2});
  EXPECT_EQ(two.concatenate(Dataset::from_tensors(Ints{3})).element_spec()->to_string(),
            "int64[?]");
  EXPECT_ERROR(two.concatenate(two.map(ops::cast(DType::kInt8))),
               "the value is int64[2] in one dataset, but int8[2] in another");
  EXPECT_ERROR(two.concatenate(two.enumerate()), "but another has (int64[], int64[2])");
  EXPECT_EQ(ints(always(1).concatenate(always(2)).skip(1'000'000'000'000).take(1)), Ints{1});
}

TEST(Sample, FollowsItsWeights) {
  const Dataset mix =
      Dataset::sample_from_datasets({always(0), always(1), always(2)}, {.weights = {3, 1, 0}});
  EXPECT_EQ(mix.cardinality(), kInfinite);
  const Ints values = ints(mix.take(10'000));
  EXPECT_NEAR(std::ranges::count(values, 1), 2500, 200);
  EXPECT_EQ(std::ranges::count(values, 2), 0);
  EXPECT_NE(values, ints(mix.take(10'000).iterator(1)));

  const Dataset seeded =
      Dataset::sample_from_datasets({always(0), always(1)}, {.seed = 1}).take(99);
  EXPECT_EQ(ints(seeded), ints(seeded.iterator(1)));

  const Ints stopped = ints(Dataset::sample_from_datasets({always(0), always(1).take(3)},
                                                          {.stop_on_empty_dataset = true}));
  EXPECT_EQ(std::ranges::count(stopped, 1), 3);
  EXPECT_ERROR(Dataset::sample_from_datasets({mix}, {.weights = {1, 2}}),
               "1 datasets, but 2 weights");
  EXPECT_ERROR(Dataset::sample_from_datasets({mix, mix}, {.weights = {2, -1}}), "not negative");
}

TEST(Sample, ResumesWithOtherWeightsAndLosesNothing) {
  const auto mix = [](double weight) {
    return Dataset::sample_from_datasets({Dataset::range(100), Dataset::range(100, 200)},
                                         {.weights = {weight, 1}})
        .prefetch();
  };
  Iterator before = mix(9).iterator();
  Ints values;
  while (values.size() < 50) values.push_back(value_of(next_of(before)));
  const Ints rest = ints(mix(1e-9).iterator(before.save()));
  EXPECT_GE(rest.front(), 100);
  values.insert(values.end(), rest.begin(), rest.end());
  EXPECT_THAT(values, ::testing::UnorderedElementsAreArray(ints(Dataset::range(200))));
}

TEST(Sample, ResumesExactlyAfterAChangeOfWeights) {
  const auto mix = [](double weight) {
    return Dataset::sample_from_datasets({Dataset::range(100), Dataset::range(100, 200)},
                                         {.weights = {weight, 1}})
        .prefetch()
        .shuffle(4)
        .prefetch();
  };
  const std::string state = saved_after(mix(9), 20);
  const Ints rest = ints(mix(0.1).iterator(state));
  for (std::size_t position = 0; position < 12; ++position) {
    Iterator changed = mix(0.1).iterator(state);
    drain(changed, position);
    EXPECT_EQ(ints(mix(0.1).iterator(changed.save())), Ints(rest.begin() + position, rest.end()));
  }
}

TEST(Choose, PassesOverEndedDatasetsOnlyIfAsked) {
  const std::vector datasets = {Dataset::range(1), Dataset::range(10, 13)};
  const Dataset turns = Dataset::range(2).repeat();
  EXPECT_EQ(ints(Dataset::choose_from_datasets(datasets, turns)), (Ints{0, 10}));
  EXPECT_EQ(ints(Dataset::choose_from_datasets(datasets, turns, {.stop_on_empty_dataset = false})),
            (Ints{0, 10, 11, 12}));
  EXPECT_ERROR(ints(Dataset::choose_from_datasets(datasets, always(2))), "from 0 to 1, but got 2");
}

}  // namespace
}  // namespace headrace::testing
