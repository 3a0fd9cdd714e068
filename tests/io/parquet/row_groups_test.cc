// The engine's side of Parquet, with a decoder that makes the rows up.
#include "io/parquet/row_groups.h"

#include "runtime/caller.h"
#include "tests/io/arrow/batches.h"
#include "tests/support/conformance.h"

namespace headrace::testing {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::UnorderedElementsAreArray;

class RowGroups : public ::testing::Test {
 protected:
  // The rows count up from 0 through all the files.
  Dataset source(const std::vector<Ints>& layout, bool shuffle_files = false) {
    ArrowSchema schema{};
    fill_arrow_schema(&schema);
    internal::GroupedFiles all{
        .files = {},
        .columns = std::make_shared<internal::ArrowColumns>(schema, Strings{}, io::Defaults{}),
        .decoder = {},
        .shuffle_files = shuffle_files};
    Ints firsts = {0};
    for (const Ints& groups : layout) {
      const std::string path = dir_.write(std::to_string(files_++), "rows");
      all.files.push_back({path, internal::version_of(path), groups, 8, 0, all.files.size()});
      firsts.push_back(std::reduce(groups.begin(), groups.end(), firsts.back()));
    }
    all.decoder = [this, firsts](const internal::GroupedFile& file, std::size_t group,
                                 std::int64_t most) {
      ++decoded_;
      const Ints& rows = file.group_rows;
      std::int64_t next =
          std::reduce(rows.begin(), rows.begin() + static_cast<int>(group), firsts[file.number]);
      return [=, this, end = next + rows[group]]() mutable {
        if (next == damaged_) throw Error(Code::kDataLoss, "damaged");
        const auto batch = std::make_shared<internal::ArrowOwner<ArrowArray>>();
        const std::int64_t count = std::min(most, end - next);
        fill_arrow_batch(std::exchange(next, next + count), count, batch.get());
        made_ += count;
        return internal::DecodedBatch{batch, 8 * count};
      };
    };
    return internal::read_row_groups(std::move(all));
  }

  static Ints numbers(const Dataset& rows) { return ints(rows.map(column_n)); }

  TempDir dir_;
  int files_ = 0;
  std::atomic<int> decoded_ = 0;
  std::atomic<std::int64_t> made_ = 0;
  std::int64_t damaged_ = -1;  // The first row of a group that fails.
};

TEST_F(RowGroups, ComeInOrderAndResumeAnywhere) {
  const Dataset rows = source({{3, 0, 2}, {}, {4}});
  EXPECT_EQ(rows.cardinality(), 9);
  EXPECT_EQ(numbers(rows.batch(4)), ints(Dataset::range(9)));
  EXPECT_EQ(numbers(rows.shard(2, 1)), ints(Dataset::range(1, 9, 2)));
  EXPECT_EQ(numbers(rows.shard(2, 0, {.by_file = true})), ints(Dataset::range(9)));
  EXPECT_EQ(numbers(rows.shuffle().batch(4)), ints(Dataset::range(9).shuffle()));
  EXPECT_EQ(numbers(rows.block_shuffle(3, 2)), ints(Dataset::range(9).block_shuffle(3, 2)));
  check_resuming(rows.batch(2));
  check_resuming(rows.block_shuffle(3, 2).repeat(2).batch(4));
  check_resuming(rows.shuffle().concatenate(rows.shuffle()).shard(2, 0));
}

TEST_F(RowGroups, ShuffleTheirFilesInEachEpoch) {
  const Dataset rows = source(std::vector(8, Ints{1, 1}), true);
  const Dataset values = rows.map(column_n);
  EXPECT_NE(ints(values.iterator(0)), ints(values.iterator(1)));
  EXPECT_THAT(ints(values), UnorderedElementsAreArray(ints(Dataset::range(16))));
  check_resuming(rows);
  EXPECT_ERROR(rows.shuffle(), "leave out shuffle_files");
}

TEST_F(RowGroups, AreDecodedOnlyWhereTheyAreNeeded) {
  const Dataset rows = source({Ints(40, 100)});
  const std::string state = saved_after(rows, 3950);
  decoded_ = 0;
  EXPECT_EQ(ints(rows.map(column_n).skip(3950)).size(), 50);
  Iterator resumed = rows.iterator(state);
  EXPECT_EQ(drain(resumed).size(), 50);
  EXPECT_EQ(decoded_.exchange(0), 2);
  const internal::InlineScope in_order;
  EXPECT_EQ(numbers(rows.block_shuffle(100, 4).batch(64)).size(), 4000);
  EXPECT_EQ(decoded_, 40);
}

TEST_F(RowGroups, StayWithinTheBudget) {
  const Dataset huge = source({{10'000'000}}).with_options({.memory_budget = 1 << 20});
  EXPECT_EQ(first_of(huge)["n"].item<std::int64_t>(), 0);
  EXPECT_LT(8 * made_, 1 << 20);
  EXPECT_ERROR(first_of(huge.shuffle()), "needs all the row groups in memory");
  const Dataset many = source({Ints(1000, 10'000)}).with_options({.memory_budget = 1 << 20});
  EXPECT_NO_THROW(first_of(many.block_shuffle(10'000, 4)));
  EXPECT_ERROR(first_of(many.block_shuffle(10'000, 900)), "its window's row groups");
  EXPECT_ERROR(first_of(many.block_shuffle(10, 4)), "use block_shuffle(10000, window)");
}

TEST_F(RowGroups, FailOnlyTheRowsOfADamagedOne) {
  damaged_ = 2;
  const Dataset rows = source({{2, 3, 2}});
  const Warnings silenced;
  EXPECT_THAT(drain(rows), Contains(HasSubstr("damaged")).Times(3));
  EXPECT_EQ(numbers(rows.ignore_errors().batch(3)), (Ints{0, 1, 5, 6}));
  EXPECT_THAT(numbers(rows.shuffle().ignore_errors().batch(3)),
              UnorderedElementsAreArray({0, 1, 5, 6}));
}

}  // namespace
}  // namespace headrace::testing
