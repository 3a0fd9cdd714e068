#include <fstream>
#include <sstream>
#include <thread>

#include "absl/strings/str_cat.h"
#include "core/encoding/crc32c.h"
#include "runtime/metrics/trace.h"
#include "tests/support/helpers.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;

// Each stage's level, name and count, after a whole pass.
Strings outline(const Dataset& dataset) {
  Iterator iterator = dataset.iterator();
  drain(iterator);
  iterator.close();
  Strings lines;
  for (const StageStats& stage : iterator.stats().stages) {
    lines.push_back(absl::StrCat(stage.level, " ", stage.name, " ", stage.elements));
  }
  return lines;
}

std::string text_of(const std::filesystem::path& path) {
  return (std::ostringstream() << std::ifstream(path).rdbuf()).str();
}

TEST(Stats, ListsTheStagesAsWrittenWhateverWasFused) {
  const Dataset dataset = Dataset::range(100)
                              .map(ops::cast(DType::kInt32))
                              .shuffle()
                              .map(ops::cast(DType::kInt64))
                              .batch(10)
                              .prefetch();
  const Strings lines = outline(dataset);
  EXPECT_THAT(lines, ElementsAre("0 range(0, 100, 1) 100", "0 cast(int32) 100", "0 shuffle() 100",
                                 "0 cast(int64) 100", "0 batch(10) 10", "0 prefetch 10"));
  EXPECT_EQ(outline(dataset.with_options({.optimize = false})), lines);
  EXPECT_THAT(
      outline(Dataset::from_indexable(4, [](std::int64_t i) { return i; }, {kAutotune}).batch(2)),
      ElementsAre("0 from_indexable 4", "0 batch(2) 2"));
}

TEST(Stats, KeepsBranchesApartAndAddsUpInnerDatasets) {
  const Dataset numbers = counting_stream(4);
  const Dataset inner = numbers.interleave(
      [](const Element& size) { return Dataset::range(value_of(size)).prefetch(); });
  EXPECT_THAT(
      outline(numbers.concatenate(inner).repeat(2)),
      ElementsAre("1 from_generator 8", "1 from_generator 8", "2 range(0, 0, 1) 12",
                  "2 prefetch 12", "1 interleave 12", "0 concatenate 20", "0 repeat(2) 20"));
}

TEST(Stats, ReportsErrorsHeldBytesAndWorkThatReplicasRepeat) {
  const Warnings quiet;
  Iterator iterator = Dataset::range(100)
                          .map(failing_at(3))
                          .ignore_errors()
                          .cache()
                          .shuffle(10)
                          .padded_batch(2)
                          .for_replica(0, 2)
                          .iterator();
  iterator.next();
  const std::vector<StageStats> stages = iterator.stats().stages;
  EXPECT_EQ(stages[2].errors, 1);
  EXPECT_EQ(stages[3].bytes, 11 * 8);
  EXPECT_EQ(stages[4].bytes, 9 * 8);
  EXPECT_THAT(iterator.explain(), HasSubstr("every replica does all the work"));
  EXPECT_THAT(iterator.explain(), HasSubstr("1 error\n"));
}

TEST(Stats, AnswersBeforeTheStartAndWhileANextIsStuck) {
  const FIFOQueue queue(1);
  Iterator iterator = Dataset::from_queue(queue).prefetch().iterator();
  EXPECT_EQ(iterator.stats().time, 0);
  EXPECT_THAT(iterator.explain(), HasSubstr("Too few elements"));
  const std::jthread reader([&] { iterator.next(); });
  EXPECT_TRUE(eventually([&] { return iterator.stats().startup_time > 0; }));
  EXPECT_EQ(iterator.stats().elements, 0);
  iterator.close();
}

TEST(Stats, ChargesAStageForAnIteratorThatItReads) {
  Iterator inner = Dataset::range(1000)
                       .map([](const Element& element) {
                         std::this_thread::sleep_for(std::chrono::milliseconds(20));
                         return element;
                       })
                       .prefetch()
                       .iterator();
  Iterator outer =
      Dataset::range(1000).map([&](const Element&) { return next_of(inner); }).iterator();
  while (outer.stats().stages[1].wait_time < 0.1) ASSERT_TRUE(outer.next());
}

TEST(Trace, StaysWholeAndWithinItsLimit) {
  const TempDir folder;
  const std::string path = folder.path() / "trace.json";
  Warnings warnings;
  internal::Trace trace(path, 2000);
  EXPECT_THAT(text_of(path), EndsWith("}\n]\n"));
  for (int i = 0; i < 100; ++i) trace.slice("a \"b\"\n", i, i + 0.5);
  trace.flush();
  EXPECT_THAT(text_of(path), HasSubstr(R"("a \u0022b\u0022\u000a")"));
  EXPECT_THAT(text_of(path), EndsWith("}\n]\n"));
  EXPECT_THAT(text_of(path).size(), ::testing::AllOf(::testing::Gt(1800), ::testing::Le(2000)));
  EXPECT_THAT(warnings.take(), ElementsAre(HasSubstr("size limit")));

  const internal::Trace second(path);
  EXPECT_TRUE(std::filesystem::exists(absl::StrCat(path, ".", getpid())));
  EXPECT_ERROR(Dataset::range(1).with_options({.trace = path + "/t"}).iterator(),
               "json/t: Not a directory");
}

TEST(Crc32c, MatchesTheStandardVector) {
  EXPECT_EQ(internal::crc32c("123456789"), 0xE3069283);
  EXPECT_EQ(internal::masked(internal::crc32c("123456789")), 0xC78AB0E5);
}

}  // namespace
}  // namespace headrace::testing
