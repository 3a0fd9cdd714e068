#include "tests/support/helpers.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;

Ints applied_ints(const Op& op, const Tensor& input) {
  return vector_of<std::int64_t>(applied(op, input));
}

// The example in the documentation of TensorFlow's to_hash_bucket_fast.
TEST(HashBucket, IsTensorFlows) {
  EXPECT_THAT(applied_ints(ops::hash_bucket(3), Strings{"Hello", "TensorFlow", "2.x"}),
              ElementsAre(0, 2, 2));
  EXPECT_EQ(applied_ints(ops::hash_bucket(1 << 30), Ints{-7, 12}),
            applied_ints(ops::hash_bucket(1 << 30), Strings{"-7", "12"}));
  EXPECT_ERROR(applied(ops::hash_bucket(3), Tensor::scalar(1.5)), "strings or integers");
}

TEST(Lookup, GivesPlacesOrTheFallback) {
  EXPECT_THAT(applied_ints(ops::lookup(Strings{"a", "b"}, -1), Strings{"b", "c", "a"}),
              ElementsAre(1, -1, 0));
  EXPECT_THAT(applied_ints(ops::lookup(Ints{-1, 5}, 9), std::vector<std::uint64_t>{5, ~0UL}),
              ElementsAre(1, 9));
  EXPECT_ERROR(applied(ops::lookup(Strings{"a"}), Strings{"z"}), "\"z\" is not in the vocabulary");
  EXPECT_ERROR(applied(ops::lookup(Strings{"1"}), Ints{1}), "the vocabulary is of strings");
  EXPECT_ERROR(ops::lookup(Ints{3, 3}), "has 3 twice");
  const auto with = [](const Strings& words) {
    return Dataset::from_tensor_slices(Strings{"a"}).map(ops::lookup(words));
  };
  EXPECT_ERROR(with({"a", "b"}).iterator(saved_after(with({"b", "a"}), 0)), "another pipeline");
}

TEST(StackAndSelect, GiveTheSameInRunsAsRowByRow) {
  const Dataset rows =
      Dataset::from_tensor_slices(Element::dict({{"a", Ints{1, 2, 3}},
                                                 {"b", std::vector{4.0F, 5.0F, 6.0F}},
                                                 {"c", Ints{7, 8, 9}},
                                                 {"d", Ints{0, 0, 0}}}));
  const Dataset batches =
      rows.map(ops::stack({"b", "a"}, "x", DType::kInt64)).map(ops::select({"x", "c"})).batch(3);
  const Element batch = first_of(batches);
  EXPECT_EQ(batch.to_string(), R"({"c": int64[3], "x": int64[3,2]})");
  EXPECT_THAT(vector_of<std::int64_t>(batch["x"].tensor()), ElementsAre(4, 1, 5, 2, 6, 3));
  EXPECT_EQ(drain(batches), drain(batches.with_options({.optimize = false})));
  EXPECT_ERROR(rows.map(ops::stack({"a", "b"}, "x")), "give a dtype");
  EXPECT_ERROR(rows.map(ops::stack({"a"}, "c")), "already a field \"c\"");
  EXPECT_ERROR(rows.map(ops::select({"z"})), "\"z\"");
  EXPECT_ERROR(Dataset::range(1).map(ops::select({"a"})), "applies to a dict");
}

}  // namespace
}  // namespace headrace::testing
