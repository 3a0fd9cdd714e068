// Runs of rows reach a batch through the stages before it, and change nothing.
#include <thread>

#include "absl/strings/str_cat.h"
#include "tests/io/files.h"
#include "tests/support/conformance.h"

namespace headrace::testing {
namespace {

// Hands its input on, and notes the most rows that any call has had.
class RunWatcher final : public Operation {
 public:
  std::string name() const override { return "watch"; }
  TensorSpec output_spec(const TensorSpec& input) const override { return input; }
  bool elementwise() const override { return true; }

  Tensor apply(const Tensor& input, OpContext& /*context*/) const override {
    if (input.shape().count() > 1) saw_a_run = true;
    return input;
  }

  mutable std::atomic<bool> saw_a_run = false;
};

class Runs : public ::testing::Test {
 protected:
  // Row 4 is bad in both.
  Dataset of_csv() const {
    std::string text = "n,word\n";
    for (int i = 0; i < 14; ++i) absl::StrAppend(&text, i, i == 4 ? ",a,b" : ",w", i, "\n");
    return io::csv(dir_.write("a.csv", text));
  }

  Dataset of_examples() const {
    Strings records;
    for (std::int64_t i = 0; i < 14; ++i) {
      const Element features =
          Element::dict({{"n", Tensor::scalar(i)}, {"word", Tensor::scalar(absl::StrCat("w", i))}});
      records.push_back(i == 4 ? "" : io::serialize_example(features));
    }
    // An error spoils the whole run that a map takes, so the good rows have a file to themselves
    // too.
    dir_.write("0.tfrecord", tfrecord_file({records.begin(), records.begin() + 6}));
    dir_.write("1.tfrecord", tfrecord_file({records.begin() + 6, records.end()}));
    return io::tfrecord(dir_.path() / "*.tfrecord")
        .map(io::parse_example({{"n", io::FixedLenFeature{{}, DType::kInt64}},
                                {"word", io::FixedLenFeature{{}, DType::kBytes}}}));
  }

  const TempDir dir_;
};

TEST_F(Runs, PassThroughTakeSkipRepeatAndIgnoreErrors) {
  for (const Dataset& source : {of_csv(), of_examples()}) {
    for (const Dataset& picked : {source.take(12), source.skip(2), source.ignore_errors(),
                                  source.skip(1).ignore_errors().repeat(2).take(20)}) {
      const auto watcher = std::make_shared<RunWatcher>();
      const Dataset batches = picked.map(Op(watcher).on("n")).batch(3).map(draw);
      {
        const Warnings silenced;
        const Strings row_by_row = drain(batches.with_options({.optimize = false}));
        EXPECT_FALSE(watcher->saw_a_run);
        EXPECT_EQ(drain(batches), row_by_row);
        EXPECT_TRUE(watcher->saw_a_run);
      }
      check_resuming(picked.batch(3));
      check_resuming(picked.batch(3).prefetch());
    }
  }
}

TEST_F(Runs, OfManyMixedReadersShareAFewThreads) {
  std::string text;
  for (int i = 0; i < 20'000; ++i) absl::StrAppend(&text, i, " and some more text\n");
  const std::vector<Dataset> readers(200, io::text_lines(dir_.write("a.txt", text)));
  const auto thread_count = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
  };
  std::thread([] {}).join();  // ThreadSanitizer starts a thread of its own beside the first.
  const std::int64_t before = thread_count();
  Iterator mixed = Dataset::sample_from_datasets(readers)
                       .with_options({.threads = 2, .memory_budget = 1 << 20})
                       .iterator();
  EXPECT_EQ(drain(mixed, 3000).size(), 3000);
  EXPECT_LE(thread_count() - before, 16);
}

}  // namespace
}  // namespace headrace::testing
