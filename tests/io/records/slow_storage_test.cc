#include "tests/support/storage.h"

#include <thread>

#include "absl/strings/str_cat.h"
#include "storage/file.h"
#include "tests/io/files.h"

namespace headrace::testing {
namespace {

using namespace std::chrono_literals;
using Call = Storage::Call;

Dataset contents_of(const std::string& path) {
  return Dataset::list_files(path).map(ops::read_file());
}

TEST(FlakyStorage, TransientErrorsAreTriedAgain) {
  const TempDir folder;
  const Dataset file = contents_of(folder.write("a", "hello"));
  for (const int error : {EIO, ETIMEDOUT, EAGAIN, ESTALE, EINTR}) {
    std::atomic<int> opens = 0;
    std::atomic<int> reads = 0;
    const Storage storage(
        [&](Call call) { return ++(call == Call::kOpen ? opens : reads) <= 2 ? error : 0; });
    EXPECT_EQ(first_of(file).item<std::string_view>(), "hello");
    EXPECT_EQ(reads, 3);
    EXPECT_EQ(opens, error == ESTALE ? 5 : 3) << "only a stale handle is opened again";
  }
}

TEST(FlakyStorage, TriesAreBoundedAndLastingErrorsGetOne) {
  const TempDir folder;
  const Dataset file = contents_of(folder.write("a", "hello"));
  std::atomic<int> calls = 0;
  {
    const Storage storage([&](Call call) { return call == Call::kRead ? (++calls, EIO) : 0; });
    EXPECT_THAT(rows(file), ::testing::ElementsAre(error_with("5 tries: Input/output", "/a)")));
    EXPECT_EQ(calls.exchange(0), 5);
  }
  for (const int error : {ENOENT, EACCES, EMFILE}) {
    const Storage storage([&](Call /*call*/) { return ++calls, error; });
    EXPECT_ERROR(first_of(file), "cannot open the file: ");
    EXPECT_EQ(calls.exchange(0), 1);
  }
}

TEST(FlakyStorage, AStaleHandleIsNotFollowedToAnotherFile) {
  const TempDir folder;
  const internal::File file(folder.write("a", "hello"));
  folder.write("a", "something else");
  const Storage storage([](Call call) { return call == Call::kRead ? ESTALE : 0; });
  std::byte out[5];
  EXPECT_ERROR(file.read(0, out), "replaced");
}

class SlowStorage : public ::testing::Test {
 protected:
  // Files of one record, of none, and of several blocks, plain and compressed.
  SlowStorage() {
    int number = 0;
    for (const int count : {1, 0, 300, 2, 150, 0, 1, 1, 1, 130}) {
      Strings records(count);
      for (std::string& record : records) record = absl::StrCat(++number, std::string(9000, 'x'));
      const std::string bytes = tfrecord_file(records);
      paths_.push_back(
          folder_.write(absl::StrCat(paths_.size()), count == 150 ? gzipped(bytes) : bytes));
    }
  }

  Storage slow(int fails_one_in = 0) {
    return Storage([this, fails_one_in](Call /*call*/) {
      if (++at_once_ > 1) overlapped_ = true;
      std::this_thread::sleep_for(12ms);
      --at_once_;
      return fails_one_in > 0 && ++calls_ % fails_one_in == 0 ? ETIMEDOUT : 0;
    });
  }

  Dataset records(const io::ReadOptions& options = {}) const {
    return io::tfrecord(paths_, options).with_options({.threads = 4});
  }

  TempDir folder_;
  Strings paths_;
  std::atomic<int> calls_ = 0;
  std::atomic<int> at_once_ = 0;
  std::atomic<bool> overlapped_ = false;
};

TEST_F(SlowStorage, OneReaderHasSeveralCallsOutAtOnce) {
  const Strings expected = drain(records());
  const Storage storage = slow(/*fails_one_in=*/11);
  EXPECT_TRUE(drain(records()) == expected);
  EXPECT_TRUE(overlapped_);
}

TEST_F(SlowStorage, OrdersAndCheckpointsAreThoseOfFastStorage) {
  for (const io::ReadOptions& options :
       {io::ReadOptions{.shuffle_files = true}, io::ReadOptions{.num_parallel_reads = 3}}) {
    const Strings expected = drain(records(options));
    const std::string state = saved_after(records(options), 250);
    const Storage storage = slow();
    EXPECT_TRUE(drain(records(options)) == expected);
    Iterator resumed = records(options).iterator(saved_after(records(options), 250));
    EXPECT_TRUE(drain(resumed) == Strings(expected.begin() + 250, expected.end()));
    resumed = records(options).iterator(state);
    EXPECT_TRUE(drain(resumed) == Strings(expected.begin() + 250, expected.end()));
  }
}

TEST_F(SlowStorage, FilesThatHaveChangedOrGoneGiveWhatTheyWouldOtherwise) {
  const Dataset dataset = records();
  std::filesystem::resize_file(paths_[2], 1'500'000);
  std::filesystem::remove(paths_[4]);
  folder_.write("5", tfrecord_file({"new"}));
  folder_.write("6", tfrecord_file(Strings(200, std::string(9000, 'y'))));
  const Strings expected = drain(dataset);
  EXPECT_THAT(expected, ::testing::Contains(error_with("cannot open")));
  const Storage storage = slow();
  EXPECT_TRUE(drain(dataset) == expected);
}

TEST_F(SlowStorage, IndexingTakesFewerAndLargerReads) {
  const Storage storage = slow(/*fails_one_in=*/1000);
  EXPECT_EQ(io::tfrecord(paths_[2], {.index = true}).cardinality(), 300);
  EXPECT_LT(calls_, 20) << "its usual blocks would take more than 70";
}

}  // namespace
}  // namespace headrace::testing
