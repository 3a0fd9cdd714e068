// Each allocation, thread and descriptor that a pipeline asks for is refused in turn.
#include <dlfcn.h>
#include <pthread.h>
#include <sys/resource.h>

#include <cstdlib>
#include <iostream>

#include "tests/abuse/resources.h"
#include "tests/io/files.h"
#include "tests/support/allocations.h"
#include "tests/support/photos.h"

namespace {
std::atomic<std::int64_t> threads_before_failure = -1;
std::atomic<bool> spare_tbb_threads = true;
}  // namespace

// Once it has failed, it goes on failing, as a limit on processes would. oneTBB's threads are
// the ones with attributes.
extern "C" int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                              void* (*start)(void*), void* argument) noexcept {
  static const auto real =
      reinterpret_cast<decltype(&pthread_create)>(dlsym(RTLD_NEXT, "pthread_create"));
  if (attributes != nullptr && spare_tbb_threads) return real(thread, attributes, start, argument);
  std::int64_t left = threads_before_failure;
  while (left > 0 && !threads_before_failure.compare_exchange_weak(left, left - 1)) {
  }
  return left == 0 ? EAGAIN : real(thread, attributes, start, argument);
}

namespace headrace::testing {
namespace {

class Faults : public ::testing::Test {
 protected:
  Faults() {
    for (const std::string number : {"0", "1", "2"}) {
      folder_.write(number + ".csv", "a,b\n1,x\n2,y\n" + number + ",z\n");
      folder_.write(number + ".jsonl", R"({"a": [1, 2], "b": "x"})");
      folder_.write(number + ".tar", tar_file({{"1.txt", "one"}, {"2.txt", "two"}}));
      folder_.write(
          number + ".tfrecord",
          gzipped(tfrecord_file({io::serialize_example(Element::dict({{"a", Ints{7}}}))})));
      folder_.write("photos/" + number + ".jpg", encode_jpeg(make_image(48, 64, 3)));
    }
    const MapOptions parallel{.num_parallel_calls = kAutotune};
    const MapOptions blocking{.num_parallel_calls = 3, .blocking = true};
    const auto inner = [](const Element& n) { return Dataset::range(value_of(n)).map(draw); };
    pipelines_ = {
        Dataset::range(12).shuffle().map(draw, parallel).batch(4).prefetch(),
        counting_stream(8)
            .shuffle(3)
            .map(draw, blocking)
            .padded_batch(3)
            .unbatch()
            .to_device(Device::cpu()),
        Dataset::range(4).interleave(inner, {2, 1, kAutotune}),
        io::csv(files("*.csv"), {.read = {.num_parallel_reads = 2}}).batch(4),
        io::jsonl(files("*.jsonl"), {.read = {.index = true}}),
        io::webdataset(files("*.tar")),
        io::tfrecord(files("*.tfrecord"))
            .map(io::parse_example({{"a", io::FixedLenFeature{{}, DType::kInt64}}}))
            .batch(2),
        Dataset::list_files(files("photos/*"))
            .map(ops::read_file())
            .map(image::decode())
            .map(image::random_resized_crop(8))
            .batch(2),
    };
  }

  std::string files(const std::string& pattern) const { return folder_.path() / pattern; }

  // Reads to the first error, with a save and a restore on the way. Returns whether there was none.
  static bool read(const Dataset& dataset, std::vector<Element>& elements) {
    try {
      std::optional<Iterator> iterator = dataset.iterator(0);
      while (std::optional<Element> element = iterator->next()) {
        elements.push_back(*std::move(element));
        if (elements.size() == 1) iterator = dataset.iterator(iterator->save());
      }
      return true;
    } catch (const std::exception&) {
      return false;
    }
  }

  // `arm(n)` sets up the fault number n, and `disarm()` says whether there may be a later one. Each
  // must give the right elements up to an error, and leave nothing behind.
  void check(const std::function<void(std::int64_t)>& arm,
             const std::function<bool(bool)>& disarm) {
    int errors = 0;
    for (const Dataset& dataset : pipelines_) {
      const Strings whole = drain(dataset);  // It also starts oneTBB's threads.
      const std::int64_t descriptors = open_descriptors();
      const std::int64_t most_threads = threads() + pool_threads();
      const std::int64_t heap = heap_bytes();
      bool more = true;
      for (std::int64_t fault = 0; more; ++fault) {
        SCOPED_TRACE(::testing::Message()
                     << "pipeline " << &dataset - pipelines_.data() << ", fault " << fault);
        std::vector<Element> elements;
        elements.reserve(whole.size());
        arm(fault);
        const bool complete = read(dataset, elements);
        more = disarm(complete);
        errors += complete ? 0 : 1;
        ASSERT_TRUE(complete ? elements.size() == whole.size() : elements.size() <= whole.size());
        for (std::size_t i = 0; i < elements.size(); ++i)
          ASSERT_EQ(contents(elements[i]), whole[i]);
        ASSERT_EQ(open_descriptors(), descriptors);
      }
      EXPECT_TRUE(eventually([&] { return threads() <= most_threads; }));
      EXPECT_LT(heap_bytes() - heap, 256 << 10) << "more than malloc's and oneTBB's own caches";
      EXPECT_EQ(drain(dataset), whole);
    }
    EXPECT_GE(errors, 5);
  }

  TempDir folder_;
  std::vector<Dataset> pipelines_;
};

TEST_F(Faults, OfAllocation) {
  std::int64_t failing = 0;
  check([&](std::int64_t fault) { failing = allocations() + fault, fail_allocation_after(fault); },
        [&](bool /*complete*/) { return fail_allocation_after(-1), allocations() > failing; });
}

TEST_F(Faults, OfThreadCreation) {
  check([](std::int64_t fault) { threads_before_failure = fault; },
        [](bool /*complete*/) { return threads_before_failure.exchange(-1) == 0; });
}

TEST(FaultsDeathTest, ALimitThatLeavesNoRoomForThePoolIsAnError) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // A new process, whose pool has no threads.
  const auto read_under_the_limit_and_without = [] {
    const Dataset dataset =
        Dataset::range(100).map(draw, {.num_parallel_calls = 8}).with_options({.threads = 8});
    spare_tbb_threads = false;
    threads_before_failure = 4;
    try {
      dataset.iterator().next();
    } catch (const Error& error) {
      std::cerr << error.what();
    }
    threads_before_failure = -1;
    std::_Exit(static_cast<int>(drain(dataset).size()));
  };
  EXPECT_EXIT(read_under_the_limit_and_without(), ::testing::ExitedWithCode(100),
              "the pool needs [0-9]+ more threads.*raise the limit");
}

TEST_F(Faults, OfDescriptors) {
  rlimit usual{};
  getrlimit(RLIMIT_NOFILE, &usual);
  check(
      [&](std::int64_t fault) {
        const rlimit few{static_cast<rlim_t>(fault), usual.rlim_max};
        setrlimit(RLIMIT_NOFILE, &few);
      },
      [&](bool complete) { return setrlimit(RLIMIT_NOFILE, &usual), !complete; });
}

TEST_F(Faults, OfAFileThatIsRemovedInMidEpoch) {
  Iterator iterator = Dataset::list_files(files("*.csv"))
                          .map(ops::read_file(), {.num_parallel_calls = 1})
                          .with_options({.memory_budget = 0})
                          .iterator();
  iterator.next();
  std::filesystem::remove(files("2.csv"));
  EXPECT_THAT(drain(iterator), ::testing::ElementsAre(::testing::Not(error_with()),
                                                      error_with("No such file", "2.csv")));
}

}  // namespace
}  // namespace headrace::testing
