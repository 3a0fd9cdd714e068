#include <sys/resource.h>

#include <csignal>
#include <fstream>

#include "absl/cleanup/cleanup.h"
#include "tests/support/helpers.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

class Cache : public ::testing::Test {
 protected:
  Strings files() const {
    Strings names;
    for (const auto& file : std::filesystem::directory_iterator(dir.path()))
      names.push_back(file.path().filename());
    return names;
  }

  std::string stored() const {
    std::ifstream file(path, std::ios::binary);
    return {std::istreambuf_iterator(file), {}};
  }

  const TempDir dir;
  const std::filesystem::path path = dir.path() / "data";
};

TEST_F(Cache, KeepsOnlyAWholePass) {
  Warnings warnings;
  for (const auto& where : {std::filesystem::path(), path}) {
    std::atomic<std::int64_t> calls = 0;
    const Dataset cached = counting_stream(5, &calls).cache(where);
    Iterator left_early = cached.iterator();
    drain(left_early, 2);
    EXPECT_EQ(ints(cached.take(3)), (Ints{0, 1, 2}));
    EXPECT_EQ(ints(cached), ints(Dataset::range(5)));
    calls = 0;
    EXPECT_EQ(ints(cached.repeat(2)), ints(Dataset::range(5).repeat(2)));
    EXPECT_EQ(calls, 0);
    EXPECT_EQ(ints(std::move(left_early)), (Ints{2, 3, 4}));
  }
  EXPECT_THAT(files(), ElementsAre("data"));
  EXPECT_THAT(warnings.take(), IsEmpty());
}

TEST_F(Cache, FreezesWhatIsBeforeItAndNothingAfter) {
  const auto frozen = [] { return Dataset::range(9).shuffle().map(draw).cache(); };
  EXPECT_EQ(ints(frozen().iterator(0)), ints(frozen().iterator(5)));
  const Dataset cached = frozen();
  EXPECT_NE(ints(cached), ints(cached.with_options({.seed = 1})));
  EXPECT_NE(ints(cached.map(draw).iterator(0)), ints(cached.map(draw).iterator(1)));
}

TEST_F(Cache, IsCompleteAtTheLastElementOfAKnownLength) {
  Iterator iterator = Dataset::range(3).cache(path).iterator();
  drain(iterator, 3);
  EXPECT_THAT(files(), ElementsAre("data"));
}

TEST_F(Cache, DoesNotKeepAPassWithAnError) {
  Warnings warnings;
  EXPECT_EQ(drain(Dataset::range(3).map(failing_at(1)).cache(path).repeat(2)).size(), 6);
  EXPECT_THAT(files(), IsEmpty());
  EXPECT_THAT(warnings.take(), ElementsAre(HasSubstr("put ignore_errors before cache")));
}

TEST_F(Cache, NoticesAnotherPipeline) {
  const Dataset data = Dataset::from_tensor_slices(Ints{1, 2, 3});
  drain(data.take(2).cache(path));
  EXPECT_EQ(ints(data.prefetch().take(2).cache(path).with_options({.threads = 1})), (Ints{1, 2}));
  EXPECT_ERROR(data.take(3).cache(path).iterator(), "another pipeline: take(3) is another stage");
  EXPECT_ERROR(data.skip(1).cache(path).iterator(), "skip(1) is another stage");
  EXPECT_ERROR(data.take(2).with_options({.seed = 1}).cache(path).iterator(), "was 0, and is 1");
  EXPECT_ERROR(Dataset::from_tensor_slices(Ints{1, 5, 3}).take(2).cache(path).iterator(),
               "the data of from_tensor_slices differs");
  EXPECT_ERROR(data.cache(dir.write("notes", "my own file, of some length")).iterator(),
               "not a Headrace cache");
  EXPECT_ERROR(data.cache(dir.path()), "is a folder");
  EXPECT_ERROR(data.repeat().cache(), "put this before repeat()");
}

TEST_F(Cache, NoticesOtherWeights) {
  const auto mix = [&](double weight) {
    return Dataset::sample_from_datasets({Dataset::range(3), Dataset::range(3)},
                                         {.weights = {weight, 1}})
        .cache(path);
  };
  drain(mix(1));
  EXPECT_ERROR(mix(2).iterator(), "another pipeline");
}

TEST_F(Cache, DoesNotKeepWhatACancelledQueueGave) {
  const FIFOQueue queue(9);
  queue.enqueue_many(Ints{1, 2});
  queue.close(true);
  EXPECT_EQ(ints(Dataset::from_queue(queue).cache(path)), (Ints{1, 2}));
  EXPECT_THAT(files(), IsEmpty());
}

TEST_F(Cache, NeverGivesAWrongStreamFromADamagedFile) {
  const Dataset cached = Dataset::range(3).cache(path);
  drain(cached);
  const std::string sound = stored();
  const auto expect_refused = [&](const std::string& bytes) {
    dir.write("data", bytes);
    std::int64_t expected = 0;
    EXPECT_ERROR(for (const Element& element : cached) EXPECT_EQ(value_of(element), expected++),
                 path.string());
  };
  for (std::size_t i = 0; i < sound.size(); ++i) {
    std::string altered = sound;
    altered[i] ^= 2;
    expect_refused(altered);
    expect_refused(sound.substr(0, i));
  }
  std::string newer = sound;
  newer[8] = 3;
  dir.write("data", newer);
  EXPECT_ERROR(cached.iterator(), "has format 3");
}

TEST_F(Cache, LeavesNothingOnAFullDisk) {
  const Dataset cached = Dataset::range(1000).cache(path);
  {
    rlimit before{};
    getrlimit(RLIMIT_FSIZE, &before);
    const rlimit small{4096, before.rlim_max};
    const auto handler = std::signal(SIGXFSZ, SIG_IGN);
    const absl::Cleanup undo = [&] {
      setrlimit(RLIMIT_FSIZE, &before);
      std::signal(SIGXFSZ, handler);
    };
    setrlimit(RLIMIT_FSIZE, &small);
    EXPECT_ERROR(ints(cached), "cache: cannot write the file: File too large");
  }
  EXPECT_THAT(files(), IsEmpty());
  EXPECT_EQ(ints(cached).size(), 1000);
}

TEST_F(Cache, ServesSeveralWritersAtOnce) {
  dir.write("data.partial1", std::string(9999, 'x'));  // As a killed process leaves it.
  std::vector<Iterator> iterators;
  for (int i = 0; i < 3; ++i) iterators.push_back(Dataset::range(4).cache(path).iterator());
  for (Iterator& iterator : iterators) {
    EXPECT_EQ(ints(std::move(iterator)), (Ints{0, 1, 2, 3}));
    EXPECT_EQ(ints(Dataset::range(4).cache(path)), (Ints{0, 1, 2, 3}));
  }
  EXPECT_THAT(files(), ElementsAre("data"));
}

TEST_F(Cache, OfAPlainGeneratorResumesOnlyFromItsFile) {
  const auto factory = [] {
    return [left = 3]() mutable {
      return left-- > 0 ? std::optional<Element>(Tensor()) : std::nullopt;
    };
  };
  const Dataset source = Dataset::from_generator(factory, TensorSpec());
  const Dataset in_memory = source.cache();
  const Dataset on_disk = source.cache(path);
  drain(Dataset::zip({in_memory, on_disk}));
  drain(on_disk);
  EXPECT_ERROR(saved_after(in_memory, 1), "fill a cache again from a generator");
  const std::string state = saved_after(on_disk.prefetch(), 1);
  Iterator restored = on_disk.iterator(state);
  EXPECT_EQ(drain(restored).size(), 2);
  std::filesystem::remove(path);
  EXPECT_ERROR(on_disk.iterator(state), "fill a cache again");
}

}  // namespace
}  // namespace headrace::testing
