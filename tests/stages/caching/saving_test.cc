#include "tests/support/conformance.h"

namespace headrace::testing {
namespace {

TEST(Save, StoresElementsWithTheirSpecForLoad) {
  const TempDir dir;
  const Dataset rows = Dataset::from_tensor_slices(
                           Element::dict({{"n", Ints{1, 2, 3}}, {"text", Strings{"a", "", "c"}}}))
                           .batch(2);
  rows.save(dir.path() / "a/b");
  const Dataset loaded = Dataset::load(dir.path() / "a/b");
  EXPECT_EQ(drain(loaded), drain(rows));
  EXPECT_EQ(loaded.cardinality(), 2);
  EXPECT_EQ(loaded.element_spec().value_or(Spec()).to_string(),
            rows.element_spec().value_or(Spec()).to_string());
  check_resuming(loaded.map(draw));
}

TEST(Save, ChangesNothingUnlessEveryElementIsSound) {
  const TempDir dir;
  EXPECT_ERROR(Dataset::load(dir.path()), "has saved no dataset here");
  Dataset::range(3).save(dir.path());
  const Dataset loaded = Dataset::load(dir.path());
  EXPECT_ERROR(Dataset::range(9).map(failing_at(5)).save(dir.path()), "injected");
  EXPECT_ERROR(Dataset::counter().save(dir.path()), "never ends");
  EXPECT_EQ(ints(loaded), (Ints{0, 1, 2}));
  Dataset::range(2).save(dir.path());
  EXPECT_EQ(ints(Dataset::load(dir.path())), (Ints{0, 1}));
  EXPECT_ERROR(ints(loaded), "elements.cache");
  std::filesystem::resize_file(dir.path() / "elements.cache", 60);
  EXPECT_ERROR(Dataset::load(dir.path()), "save the dataset again");
}

TEST(Snapshot, HasAFileForEachPipeline) {
  const TempDir dir;
  std::atomic<int> calls = 0;
  const auto snapshot = [&](std::int64_t size) {
    const auto counted = [&](const Element& n) {
      ++calls;
      return n;
    };
    return ints(Dataset::range(size).map(counted).snapshot(dir.path() / "new", {.version = "1"}));
  };
  for (const std::int64_t size : {3, 2, 3, 2})
    EXPECT_EQ(snapshot(size), ints(Dataset::range(size)));
  EXPECT_EQ(calls, 5);
}

}  // namespace
}  // namespace headrace::testing
