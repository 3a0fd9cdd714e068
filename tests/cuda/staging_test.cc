#include <dlpack/dlpack.h>

#include <latch>

#include "cuda/gpu.h"
#include "cuda/runtime.h"
#include "tests/cuda/fake_runtime.h"
#include "tests/cuda/normalize_cases.h"
#include "tests/support/environment.h"
#include "tests/support/helpers.h"

namespace headrace::testing {
namespace {

using fake::Eager;

Ints iota(std::int64_t count) { return ints(Dataset::range(count)); }

TEST(BestDevice, FollowsTheLocalRankUnlessTheProgramHasChosen) {
  fake::reset(Eager::kNothing);
  for (const int rank : {0, 1, 2, 3}) {
    const Environment environment("LOCAL_RANK=" + std::to_string(rank));
    EXPECT_EQ(cuda::best_device().index(), rank % 2);
    int current = -1;
    cudaGetDevice(&current);
    EXPECT_EQ(current, rank % 2);
    cudaSetDevice(1);
    EXPECT_EQ(cuda::best_device().index(), 1);
    cudaSetDevice(0);
  }
}

TEST(BestDevice, WarnsOfAnOldDriverButNotOfNone) {
  Warnings warnings;
  fake::reset(Eager::kNothing);
  fake::claim_driver(0);
  EXPECT_TRUE(cuda::best_device().is_cpu());
  EXPECT_THAT(warnings.take(), ::testing::IsEmpty());
  fake::claim_driver(11040);
  EXPECT_TRUE(cuda::best_device().is_cpu() && cuda::best_device().is_cpu());
  EXPECT_THAT(warnings.take(),
              ::testing::ElementsAre(::testing::HasSubstr("driver is for CUDA 11")));
}

class Staging : public ::testing::TestWithParam<Eager> {
 protected:
  Staging() {
    fake::reset(GetParam());
    stream_ = cuda::make_stream();
  }

  void TearDown() override {
    EXPECT_THAT(fake::finish(), ::testing::IsEmpty());
    stream_ = nullptr;
    EXPECT_EQ(fake::counts().live_handles, 0);
    int device = -1;
    cudaGetDevice(&device);
    EXPECT_EQ(device, 0) << "the user's current device changed";
    EXPECT_FALSE(fake::counts().helper_chose_gpu_0) << "that starts a context on an unused GPU";
  }

  Dataset staged(const Dataset& dataset, ToDeviceOptions options = {}) const {
    options.stream = stream_.get();
    return dataset.to_device(cuda::open_gpu(1), options);
  }

  // Queues a kernel that appends the tensor's values to `seen`, whenever it comes to run.
  static void read_later(const Tensor& tensor, cudaStream_t stream, Ints& seen) {
    const std::span values(tensor.data<std::int64_t>(), tensor.shape().count());
    fake::launch(stream, values.data(),
                 [values, &seen] { seen.insert(seen.end(), values.begin(), values.end()); });
  }

  Ints consume(Iterator iterator) const {
    Ints seen;
    for (const Element& batch : iterator) read_later(batch.tensor(), stream_.get(), seen);
    iterator.close();
    fake::finish();
    return seen;
  }

  cuda::OwnedStream stream_;
};

TEST_P(Staging, DeliversEveryValue) {
  const Dataset rows = Dataset::range(1001);
  for (const Dataset& dataset :
       {rows, rows.batch(8), rows.map(ops::reshape({1})).batch(8).prefetch(),
        rows.batch(8).with_options({.optimize = false})}) {
    for (const std::int64_t depth : Ints{0, 1, 6, kAutotune}) {
      EXPECT_EQ(consume(staged(dataset, {.buffer_size = depth}).iterator()), iota(1001));
    }
  }
}

TEST_P(Staging, ReleasesAllWhenAFunctionDestroysItsIterator) {
  std::latch fetched(1);
  std::latch released(1);
  std::optional<Iterator> iterator;
  {
    const std::shared_ptr<std::latch> held(&released, [](std::latch* end) { end->count_down(); });
    const auto destroy = [&, held](const Element& number) {
      if (value_of(number) == 1) {
        fetched.wait();
        iterator.reset();
      }
      return number;
    };
    iterator = staged(Dataset::range(9).map(destroy), {.buffer_size = 2}).iterator();
  }
  EXPECT_TRUE(iterator->next());
  fetched.count_down();
  released.wait();
}

TEST_P(Staging, NormalizesAsTheHostDoes) {
  for (const auto& [batches, op] : normalize_cases()) {
    const Dataset on_device = staged(batches).map(op.on(0)).map(op.on(2));
    const Dataset on_host = batches.map(op.on(0)).map(op.on(2));
    EXPECT_EQ(on_device.element_spec()->to_string(), on_host.element_spec()->to_string());
    std::string seen;
    for (const Element& batch : on_device) {
      for (const Tensor& tensor : batch.tensors()) {
        const std::string_view bytes(static_cast<const char*>(tensor.raw_data()), tensor.nbytes());
        fake::launch(stream_.get(), bytes.data(), [bytes, &seen] { seen += bytes; });
      }
    }
    fake::finish();
    EXPECT_EQ(seen, bytes_of(on_host));
  }
}

TEST_P(Staging, ResumesANormalizeFromTheCpuAndCopiesOnlyItsInput) {
  const Op normalize = image::normalize(0, 1);
  const Dataset batches = Dataset::from_tensors(make_image(64, 64, 3)).repeat(8).batch(2);
  Iterator iterator = staged(batches).map(normalize).iterator(
      saved_after(batches.to_device(Device()).map(normalize), 1));
  EXPECT_EQ(std::ranges::distance(iterator.begin(), iterator.end()), 3);
  EXPECT_EQ(fake::counts().copied_bytes, 3 * 2 * 64 * 64 * 3);
  EXPECT_THAT(iterator.explain(), ::testing::HasSubstr("to_device(cuda:1) + normalize"));
  EXPECT_ERROR(staged(batches).iterator(iterator.save()), "pipeline");
}

TEST_P(Staging, FailsOnlyTheElementThatCannotBeNormalized) {
  const Dataset images = Dataset::range(2, 4).map(
      [](const Element& channels) { return make_image(4, 4, value_of(channels)); });
  Iterator iterator = staged(images).map(image::normalize({1, 2, 3}, {1})).iterator();
  EXPECT_ERROR(iterator.next(), "values for 3 channels");
  EXPECT_EQ(next_of(iterator).dtype(), DType::kFloat32);
}

TEST_P(Staging, CopiesTheNextBatchWhileAStepRunsWhateverTheSource) {
  const FIFOQueue queue(40);
  queue.enqueue_many(Tensor(iota(40)));
  queue.close();
  const auto numbers = [](const Element& /*element*/) { return Dataset::range(40); };
  for (const Dataset& source : {Dataset::range(40), counting_stream(40), Dataset::from_queue(queue),
                                Dataset::range(1).flat_map(numbers), Dataset::range(40).cache()}) {
    Ints seen;
    const std::int64_t before = fake::counts().copies;
    Iterator iterator = staged(source.batch(4)).iterator();
    for (std::int64_t step = 1; step < 10; ++step) {
      const Element batch = next_of(iterator);
      read_later(batch.tensor(), stream_.get(), seen);
      ASSERT_TRUE(eventually([&] { return fake::counts().copies > before + step; }));
    }
    iterator.close();
    fake::finish();
    EXPECT_EQ(seen, iota(36));
  }
}

TEST_P(Staging, BlamesTheCopyOnlyIfItFillsTheTime) {
  for (const bool slow : {false, true}) {
    fake::claim_copy_time(slow ? 60'000 : 0);
    Iterator iterator = staged(Dataset::range(400).batch(4)).iterator();
    while (iterator.next()) {
    }
    const Stats stats = iterator.stats();
    EXPECT_EQ(stats.bottleneck == Bottleneck::kCopy &&
                  stats.advice.find("fewer bytes") != std::string::npos,
              slow);
    EXPECT_THAT(iterator.explain(),
                ::testing::HasSubstr(slow ? "stage 3, to_device(cuda:1)" : "to_device"));
  }
}

TEST_P(Staging, OrdersADLPackConsumerThatLetsGoBeforeItsKernelsRun) {
  const cuda::OwnedStream consumer = cuda::make_stream();
  Ints seen;
  for (const Element& batch : staged(Dataset::range(400).batch(4))) {
    DLManagedTensor* shared = to_dlpack(batch.tensor(), consumer.get());
    EXPECT_EQ(shared->dl_tensor.device.device_type, kDLCUDA);
    EXPECT_EQ(shared->dl_tensor.device.device_id, 1);
    EXPECT_EQ(shared->dl_tensor.data, batch.tensor().raw_data());
    read_later(batch.tensor(), consumer.get(), seen);
    shared->deleter(shared);
  }
  fake::finish();
  EXPECT_EQ(seen, iota(400));
}

TEST_P(Staging, ServesTheDefaultStreamsAndASecondOne) {
  for (cudaStream_t other : {cudaStream_t{}, cudaStreamPerThread}) {
    Ints first;
    Ints second;
    for (const Element& batch : staged(Dataset::range(400).batch(4))) {
      batch.tensor().use_on(other);
      read_later(batch.tensor(), other, second);
      read_later(batch.tensor(), stream_.get(), first);
    }
    fake::finish();
    EXPECT_EQ(first, iota(400));
    EXPECT_EQ(second, iota(400));
  }
}

TEST_P(Staging, KeepsHeldBatchesAfterTheDatasetIsGone) {
  std::vector<Element> held;
  for (const Element& batch : staged(Dataset::range(200).batch(4))) held.push_back(batch);
  Ints seen;
  for (const Element& batch : held) read_later(batch.tensor(), stream_.get(), seen);
  held.clear();
  fake::finish();
  EXPECT_EQ(seen, iota(200));
}

TEST_P(Staging, ClosesWithCopiesInFlight) {
  Iterator iterator =
      staged(Dataset::range(1000).batch(4), {.buffer_size = 4}).shard(2, 1).iterator();
  EXPECT_EQ(next_of(iterator).tensor().device().name(), "cuda:1");
}

TEST_P(Staging, FreesBlocksOfOtherSizesToStayWithinItsLimit) {
  const auto sized = [](const Element& i) {
    return Tensor(Ints(value_of(i) % 7 * 100 + 100, value_of(i)));
  };
  const Dataset dataset = Dataset::range(120).map(sized);
  EXPECT_EQ(
      consume(staged(dataset, {.buffer_size = 0, .memory_limit = 6000}).shard(3, 0).iterator()),
      ints(dataset.shard(3, 0)));
  // Most of these are never consumed, so their blocks come back with the copy still queued.
  Iterator unused =
      staged(dataset, {.buffer_size = 1, .memory_limit = 12'000}).shard(60, 59).iterator();
  EXPECT_EQ(consume(std::move(unused)), ints(dataset.shard(60, 59)));
  EXPECT_LE(fake::counts().peak_device_bytes, 12'000);
}

TEST_P(Staging, ReadsAheadOnlyAsFarAsItsLimitAllows) {
  const Dataset dataset =
      staged(Dataset::range(3200).batch(32), {.buffer_size = 8, .memory_limit = 256});
  EXPECT_EQ(consume(dataset.iterator()), iota(3200));
  EXPECT_EQ(consume(dataset.prefetch(4).iterator()), iota(3200));
  Iterator iterator = dataset.iterator();
  const Element held = next_of(iterator);
  EXPECT_ERROR(iterator.next(),
               "to_device(cuda:1): a block of 256 bytes does not fit in the limit of 256");
}

TEST_P(Staging, CopiesAllFieldsAtOnceAndLeavesStringsOnTheHost) {
  const Dataset dataset =
      Dataset::from_tensor_slices(Element::tuple({Ints{1, 2}, Strings{"a", "b"}, Ints{3, 4}}));
  const Element batch = first_of(staged(dataset.batch(2)));
  Ints seen;
  read_later(batch[0].tensor(), stream_.get(), seen);
  read_later(batch[2].tensor(), stream_.get(), seen);
  fake::finish();
  EXPECT_EQ(seen, (Ints{1, 2, 3, 4}));
  EXPECT_EQ(contents(batch[1]), "bytes[2] a b");
  EXPECT_EQ(fake::counts().copies, 1);
  EXPECT_ERROR(batch[0].values<std::int64_t>(), "the host cannot read a tensor on cuda:1");
}

TEST_P(Staging, CopiesFromWhereOperationsWrote) {
  for (const bool optimize : {false, true}) {
    const Dataset batches = Dataset::range(1)
                                .map(own_address())
                                .batch(1)
                                .prefetch()
                                .with_options({.optimize = optimize});
    const Ints address = consume(staged(batches).iterator());
    EXPECT_EQ(address.at(0) == reinterpret_cast<std::intptr_t>(fake::last_copy_source()), optimize);
  }
}

TEST_P(Staging, AllocatesNothingAfterTheFirstEpoch) {
  const Dataset dataset = staged(Dataset::range(400).batch(4), {.buffer_size = 0});
  consume(dataset.iterator());
  const std::int64_t allocations = fake::counts().allocations;
  EXPECT_LE(allocations, 6);
  EXPECT_EQ(consume(dataset.iterator()), iota(400));
  EXPECT_EQ(fake::counts().allocations, allocations);
}

TEST_P(Staging, StopsAllocatingThoughBatchesVaryInSize) {
  constexpr std::int64_t kWarmUp = 1000;
  constexpr std::int64_t kCounted = 4000;
  const auto row = [](const Element& i) {
    return Tensor(Ints(Rng(value_of(i)).integer(250, 1000), value_of(i)));
  };
  const Dataset batches = Dataset::range(2 * (kWarmUp + kCounted)).map(row).padded_batch(2);
  std::int64_t count = 0;
  std::int64_t warm_allocations = 0;
  for (const Element& batch : staged(batches, {.buffer_size = 2})) {
    const auto* first = batch.tensor().data<std::int64_t>();
    fake::launch(stream_.get(), first, [first, count] { EXPECT_EQ(*first, 2 * count); });
    if (++count == kWarmUp) warm_allocations = fake::counts().allocations;
  }
  // Threads may put more batches in flight late on. The pool's own tests have the exact bound.
  EXPECT_LT(fake::counts().allocations - warm_allocations, kCounted / 50);
}

TEST_P(Staging, ResumesExactly) {
  const Dataset host = counting_stream(100).shuffle(8).batch(4);
  Iterator iterator = staged(host).iterator();
  for (int i = 0; i < 5; ++i) iterator.next();
  const std::string state = iterator.save();
  EXPECT_EQ(consume(staged(host).iterator(state)), ints(host.skip(5)));
  EXPECT_EQ(ints(host.iterator(state)), ints(host.skip(5)));
}

TEST_P(Staging, WaitsOutAFullGpuWhileReadingAhead) {
  fake::fail_device_allocation_once();
  EXPECT_EQ(consume(staged(Dataset::range(100).batch(4)).iterator()), iota(100));
}

TEST_P(Staging, EndsAtAFailedCopy) {
  fake::fail_copy_after(2);
  Iterator iterator = staged(Dataset::range(100).batch(4)).iterator();
  EXPECT_TRUE(iterator.next() && iterator.next());
  EXPECT_ERROR(iterator.next(), "to_device(cuda:1): cannot copy to the GPU: a made-up failure");
  EXPECT_FALSE(iterator.next());
}

TEST_P(Staging, SurvivesTheFailureOfEachCall) {
  const Ints whole = iota(40);
  int errors = 0;
  for (std::int64_t call = 0; call < 150; ++call) {
    SCOPED_TRACE(call);
    Ints seen;
    fake::fail_call_after(call);
    const std::string error = error_of([&] {
      for (const Element& batch : staged(Dataset::range(40).batch(4), {.buffer_size = 2})) {
        read_later(batch.tensor(), stream_.get(), seen);
      }
    });
    fake::fail_call_after(-1);
    ASSERT_THAT(fake::finish(), ::testing::IsEmpty());
    ASSERT_EQ(fake::counts().live_handles, 1) << "the test's own stream is one";
    // A call that only tidies up has nobody to report to.
    if (error != "no error") {
      ++errors;
      EXPECT_THAT(error, ::testing::HasSubstr("a made-up failure"));
    }
    EXPECT_EQ(seen, error == "no error" ? whole : iota(std::ssize(seen)));
  }
  EXPECT_GT(errors, 80);
}

INSTANTIATE_TEST_SUITE_P(HostileOrders, Staging,
                         ::testing::Values(Eager::kNothing, Eager::kCopies, Eager::kKernels,
                                           Eager::kRandom));

}  // namespace
}  // namespace headrace::testing
