#include <numeric>
#include <set>

#include "tests/support/helpers.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;

TEST(Arguments, AreCheckedAtOnce) {
  const Dataset range = Dataset::range(3);
  EXPECT_ERROR(range.batch(0), "batch(0): the batch size must be at least 1");
  EXPECT_ERROR(range.shuffle(0), "at least 1");
  EXPECT_ERROR(range.take(-2), "take(-2)");
  EXPECT_ERROR(range.skip(-2), "skip(-2)");
  EXPECT_ERROR(range.repeat(-2), "repeat(-2)");
  EXPECT_ERROR(range.shard(2, 2), "from 0 to 1");
  EXPECT_ERROR(range.prefetch(-2), "buffer size");
  EXPECT_ERROR(range.map(draw, {.num_parallel_calls = 0}), "num_parallel_calls");
  EXPECT_ERROR(range.with_options({.threads = 0}), "threads");
  EXPECT_ERROR(range.map(ops::one_hot(3).on("label")), "one_hot(3): there is no field \"label\"");
  EXPECT_ERROR(range.to_device(Device::cpu()).batch(2), "put it before to_device");
  EXPECT_ERROR(range.to_device(Device::cpu()).map(draw), "put it before to_device");
}

TEST(Repeat, OfNothingEnds) {
  EXPECT_EQ(Dataset::range(0).repeat().cardinality(), 0);
  EXPECT_EQ(ints(counting_stream(0).repeat().skip(5).batch(2).prefetch()), Ints{});
  EXPECT_EQ(ints(counting_stream(3).batch(4, {.drop_remainder = true}).repeat()), Ints{});
}

TEST(Map, DrawsDifferByElementPassEpochSeedAndStage) {
  const Dataset once = Dataset::from_tensors(Tensor()).repeat(10).map(draw);
  std::set<std::int64_t> draws;
  for (const Ints& some : {ints(once), ints(once.iterator(1)), ints(once.map(draw)),
                           ints(once.repeat(2)), ints(once.with_options({.seed = 1}))}) {
    draws.insert(some.begin(), some.end());
  }
  EXPECT_EQ(draws.size(), 60);
}

TEST(Map, RefusesAnOperationTheDrawsOfAnotherStage) {
  struct Undeclared final : Operation {
    std::string name() const override { return "undeclared"; }
    TensorSpec output_spec(const TensorSpec& input) const override { return input; }
    Tensor apply(const Tensor& /*input*/, OpContext& context) const override {
      return Tensor::scalar(context.rng(0).integer(0, 10));
    }
  };
  EXPECT_ERROR(Dataset::range(1).map(Op(std::make_shared<Undeclared>())).iterator().next(),
               "override random_sequences()");
}

TEST(Map, DrawsFollowTheElement) {
  const Ints all = ints(Dataset::range(6).map(draw));
  EXPECT_EQ(ints(Dataset::range(6).shard(2, 1).prefetch().map(ops::cast(DType::kInt8)).map(draw)),
            (Ints{all[1], all[3], all[5]}));
}

TEST(Map, IsNotCalledForWhatIsSkipped) {
  std::atomic<int> calls = 0;
  const auto count = [&](const Element& element) {
    ++calls;
    return element;
  };
  EXPECT_EQ(ints(Dataset::range(100).map(count).shard(50, 1)), (Ints{1, 51}));
  EXPECT_EQ(ints(counting_stream(9).map(count, {.num_parallel_calls = 2}).batch(4).skip(2)),
            Ints{8});
  EXPECT_EQ(calls, 3);
}

TEST(Map, PassesOnTheUsersOwnException) {
  struct Mine {};
  Iterator iterator = Dataset::range(4)
                          .map(
                              [](const Element& element) {
                                if (value_of(element) == 1) throw Mine();
                                return element;
                              },
                              {.num_parallel_calls = 2})
                          .batch(2)
                          .prefetch()
                          .iterator();
  EXPECT_THROW(iterator.next(), Mine);
  EXPECT_THAT(drain(iterator), ElementsAre("int64[2] 2 3"));
}

TEST(Map, ChecksItsOutputSignature) {
  const Dataset dataset =
      Dataset::range(1).map(draw, {.output_signature = TensorSpec{{}, DType::kInt32}});
  EXPECT_ERROR(ints(dataset),
               "map: the value is int64[], but the signature says int32[] (element 0)");
}

// Each element's length is that of `lengths`, and so is every value in it.
Dataset ragged(const Ints& lengths) {
  return Dataset::from_tensor_slices(lengths).map(
      [](const Element& length) {
        return Element::dict(
            {{"name", Tensor::scalar("n")}, {"x", Ints(value_of(length), value_of(length))}});
      },
      {.num_parallel_calls = kAutotune});
}

TEST(Batch, FollowsAChangeOfShapeAndNamesAMismatch) {
  for (const bool optimize : {false, true}) {
    // With no budget, each batch is laid out after the one before it has been seen.
    EXPECT_THAT(
        drain(ragged({1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 1})
                  .batch(2)
                  .with_options({.memory_budget = 0, .optimize = optimize})
                  .skip(1)),
        ElementsAre(
            R"({"name": bytes[2], "x": int64[2,1]} n n 1 1)",
            R"({"name": bytes[2], "x": int64[2,1]} n n 1 1)",
            R"(error: batch(2): field "x" is int64[1] in element 6 but int64[2] in element 7; resize first, or use padded_batch)",
            R"({"name": bytes[2], "x": int64[2,2]} n n 2 2 2 2)",
            R"({"name": bytes[1], "x": int64[1,1]} n 1)"));
  }
}

TEST(Batch, NamesAMismatchedStructure) {
  const Dataset dataset = Dataset::range(2).map([](const Element& element) {
    return value_of(element) == 0 ? element : Element::tuple({element});
  });
  EXPECT_ERROR(ints(dataset.batch(2)), "got int64[] in element 0 but (int64[]) in element 1");
}

TEST(Batch, StaysValidWhileItIsHeld) {
  std::vector<Element> held;
  for (const Element& batch : Dataset::range(400).map(ops::reshape({1})).batch(4).prefetch())
    held.push_back(batch);
  for (std::int64_t i = 0; i < 100; ++i)
    EXPECT_EQ(held[i].tensor().values<std::int64_t>()[3], 4 * i + 3);
}

TEST(MapIntoBatch, WritesResultsInPlace) {
  for (const bool optimize : {false, true}) {
    const Tensor batch =
        first_of(Dataset::range(4).map(own_address()).batch(4).with_options({.optimize = optimize}))
            .tensor();
    const auto* last_row = batch.data<std::int64_t>() + 9;
    EXPECT_EQ(*last_row == reinterpret_cast<std::intptr_t>(last_row), optimize);
  }
}

TEST(Batch, ConvertsATablesRowsInBulkWithTheSameResult) {
  Ints values(700 * 33);
  std::iota(values.begin(), values.end(), 0);
  const Dataset batches =
      Dataset::from_tensor_slices(Element::tuple({Tensor(values).reshape({700, 33}), Ints(700, 3)}))
          .shuffle()
          .map(ops::rescale(0.5, 1).on(0))
          .map(ops::cast(DType::kInt16).on(0))
          .batch(300);
  EXPECT_EQ(drain(batches), drain(batches.with_options({.optimize = false})));
}

}  // namespace
}  // namespace headrace::testing
