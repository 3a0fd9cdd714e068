// split, filter, ignore_errors, and the other stages that pick or fold elements.
#include <set>

#include "tests/support/helpers.h"

namespace headrace::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(Split, StaysDisjointOverEpochsAndSeeds) {
  const std::vector<Dataset> parts = Dataset::range(100).split({0.9, 0.1}, 4);
  const Ints held_out = ints(parts[1]);
  EXPECT_EQ(held_out.size(), 10);
  for (const std::int64_t epoch : {0, 1, 2}) {
    Ints all = ints(parts[0].shuffle().with_options({.seed = epoch}).iterator(epoch));
    all.insert(all.end(), held_out.begin(), held_out.end());
    EXPECT_THAT(all, ::testing::UnorderedElementsAreArray(ints(Dataset::range(100))));
  }
  EXPECT_EQ(ints(Dataset::range(100).split({90, 10}, 4)[1]), held_out);
  EXPECT_NE(ints(Dataset::range(100).split({90, 10}, 5)[1]), held_out);
}

TEST(Split, RefusesWhatWouldLeak) {
  const Dataset range = Dataset::range(10);
  EXPECT_ERROR(range.shuffle().split({0.5, 0.5}), "would mix the parts");
  EXPECT_ERROR(range.batch(2).split({0.5, 0.5}), "random access, which batch(2) does not have");
  EXPECT_ERROR(range.split({0.5, 0.6}), "add up to 1.1");
  EXPECT_ERROR(range.split({1.5, -0.5}), "negative");
}

TEST(Filter, KeepsAFailedPredicateAsAnError) {
  const auto predicate = [](const Element& element) {
    return value_of(failing_at(1)(element)) > 0;
  };
  EXPECT_THAT(drain(Dataset::range(3).filter(predicate)),
              ElementsAre("error: filter: injected (element 1)", "int64[] 2"));
}

TEST(IgnoreErrors, NamesTheFileAndKeepsBatchesFull) {
  const TempDir dir;
  const Strings paths = {dir.write("a", "1"), dir.path() / "missing", dir.write("b", "2"),
                         dir.write("c", "3")};
  Warnings warnings;
  EXPECT_THAT(
      drain(Dataset::from_tensor_slices(paths).map(ops::read_file()).ignore_errors().batch(3)),
      ElementsAre("bytes[3] 1 2 3"));
  EXPECT_THAT(warnings.take(),
              ElementsAre(AllOf(HasSubstr("error 1: read_file"), HasSubstr(paths[1]))));
}

TEST(IgnoreErrors, WarnsLessAndLessUnlessAsked) {
  Warnings warnings;
  const Dataset bad = Dataset::range(1).map(failing_at(0)).repeat(500);
  drain(bad.ignore_errors());
  EXPECT_EQ(warnings.take().size(), 11);
  drain(bad.ignore_errors({.log_warning = true}));
  EXPECT_EQ(warnings.take().size(), 500);
}

TEST(IgnoreErrors, PassesOnAFaultOfTheStream) {
  const auto factory = [] {
    return []() -> std::optional<Element> { throw Error(Code::kUnavailable, "gone"); };
  };
  EXPECT_ERROR(ints(Dataset::from_generator(factory, TensorSpec()).ignore_errors()), "gone");
}

TEST(IgnoreErrors, SubstitutesAnotherSampleForEachFailure) {
  const Warnings silenced;
  const Dataset patched = Dataset::range(20).map(failing_at(0)).ignore_errors({.substitute = true});
  EXPECT_EQ(patched.cardinality(), 20);
  const Ints substitutes = ints(patched.take(1).repeat(300));
  EXPECT_THAT(std::set(substitutes.begin(), substitutes.end()),
              ::testing::ElementsAreArray(ints(Dataset::range(1, 20))));
  EXPECT_ERROR(ints(Dataset::range(1).map(failing_at(0)).ignore_errors({.substitute = true})),
               "injected");
  EXPECT_ERROR(counting_stream(2).ignore_errors({.substitute = true}),
               "from_generator does not have");
}

TEST(Reduce, FoldsWithoutCountingAnEpoch) {
  const Dataset dataset = Dataset::range(10).apply([](const Dataset& all) { return all.take(5); });
  EXPECT_EQ(dataset.reduce(std::int64_t{0},
                           [](std::int64_t sum, const Element& n) { return sum + value_of(n); }),
            10);
  EXPECT_EQ(dataset.iterator().epoch(), 0);
}

}  // namespace
}  // namespace headrace::testing
