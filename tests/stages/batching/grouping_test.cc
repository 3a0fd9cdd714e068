// Padding, buckets, packing and unbatch, beyond what the conformance harness models.
#include "tests/support/helpers.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

Dataset listed(std::vector<Element> elements) {
  const std::int64_t size = std::ssize(elements);
  return Dataset::from_indexable(size,
                                 [all = std::move(elements)](std::int64_t i) { return all[i]; });
}

Element record(const Tensor& boxes, const Strings& words) {
  return Element::dict({{"boxes", boxes}, {"words", words}});
}

TEST(PaddedBatch, PadsEveryDimensionAndGivesLengths) {
  const Dataset records = listed({record(Tensor(Ints{1, 2}).reshape({2, 1}), {"a"}),
                                  record(Tensor(Ints{3, 4}).reshape({1, 2}), {"b", "c"})});
  const Element batch = first_of(records.padded_batch(
      2, {.padded_shapes = {{"boxes", {kUnknown, 3}}},
          .padding_values = {{"", Tensor::scalar(-1.0)}, {"words", Tensor::scalar("_")}},
          .lengths = {{"boxes", "count"}}}));
  EXPECT_EQ(contents(batch["boxes"]), "int64[2,2,3] 1 -1 -1 2 -1 -1 3 4 -1 -1 -1 -1");
  EXPECT_EQ(contents(batch["words"]), "bytes[2,2] a _ b c");
  EXPECT_EQ(contents(batch["count"]), "int64[2] 2 1");
}

TEST(PaddedBatch, NeverCutsAndNamesWhatIsWrong) {
  const Dataset ragged = listed({Ints{1}, Ints{1, 2, 3}});
  EXPECT_ERROR(ints(ragged.padded_batch(2, {.padded_shapes = {{"", {2}}}})),
               "the value is [3] in element 1, which does not fit the padded shape [2]");
  EXPECT_ERROR(ints(listed({Ints{1}, Tensor()}).padded_batch(2)),
               "expected int64[?], but got float32[] in element 1");
  const Dataset known = Dataset::from_tensors(record(std::vector<std::uint8_t>{1}, {}));
  EXPECT_ERROR(known.padded_batch(2, {.padded_shapes = {{"box", {2}}}}),
               "there is no field \"box\"");
  EXPECT_ERROR(known.padded_batch(2, {.padded_shapes = {{"boxes", {2, 2}}}}),
               "cannot be padded to [2,2]");
  EXPECT_ERROR(known.padded_batch(2, {.padding_values = {{"boxes", Tensor::scalar(-1)}}}),
               "is -1, which uint8 cannot hold");
  EXPECT_ERROR(known.padded_batch(2, {.lengths = {{"boxes", "words"}}}),
               "already a field \"words\"");
}

TEST(Buckets, PutABoundaryInTheUpperOneAndCanPadToIt) {
  const auto length = [](const Element& element) { return element.shape()[0]; };
  const Dataset sequences = listed({Ints{2, 2}, Ints{1}, Ints{4, 4, 4, 4}});
  EXPECT_THAT(drain(sequences.bucket_by_sequence_length(length, {2, 4}, {9, 9, 9},
                                                        {.pad_to_bucket_boundary = true})),
              ElementsAre(HasSubstr("the length 4 is not below the last boundary"), "int64[1,1] 1",
                          "int64[1,3] 2 2 0"));
  EXPECT_ERROR(sequences.bucket_by_sequence_length(length, {2}, {1}),
               "1 boundaries need 2 batch sizes");
  EXPECT_ERROR(sequences.bucket_by_sequence_length(length, {3, 2}, {1, 1, 1}), "must ascend");
}

TEST(Pack, MarksSegmentsAndPacksOtherFieldsInStep) {
  const auto text = [](const Ints& tokens) {
    return Element::dict({{"tokens", tokens}, {"mask", std::vector<float>(tokens.size(), 1)}});
  };
  const Element rows = first_of(listed({text({1, 2}), text({3, 4, 5}), text({})})
                                    .pack(5, {.eos = 9, .pad_value = -1})
                                    .batch(2));
  EXPECT_THAT(vector_of<std::int64_t>(rows["tokens"].tensor()),
              ElementsAre(1, 2, 9, 3, 4, 5, 9, 9, -1, -1));
  EXPECT_THAT(vector_of<std::int32_t>(rows["segment_ids"].tensor()),
              ElementsAre(1, 1, 1, 2, 2, 1, 1, 2, 0, 0));
  EXPECT_THAT(vector_of<std::int32_t>(rows["positions"].tensor()),
              ElementsAre(0, 1, 2, 0, 1, 0, 1, 0, 0, 0));
  EXPECT_THAT(vector_of<float>(rows["mask"].tensor()), ElementsAre(1, 1, 0, 1, 1, 1, 0, 0, 0, 0));
}

TEST(Pack, SaysWhatItCannotPack) {
  const Dataset three = Dataset::from_tensors(std::vector<std::uint8_t>{1, 2, 3});
  EXPECT_EQ(drain(three.pack(2, {.drop_remainder = true})).size(), 1);
  EXPECT_ERROR(first_of(three.pack(2, {.split = false})), "3 tokens is longer than a row");
  EXPECT_ERROR(three.pack(2, {.eos = 300}), "eos is 300, which uint8 cannot hold");
  EXPECT_ERROR(three.map(ops::rescale(1)).pack(2), "a vector of integers");
  EXPECT_ERROR(Dataset::zip({{"tokens", three}, {"label", Dataset::range(1)}}).pack(2),
               "field \"label\" is int64[]");
  EXPECT_ERROR(first_of(listed({Element::dict({{"tokens", Ints{1}}, {"x", Ints{1, 2}}})}).pack(2)),
               "has 1 rows, but field \"x\" has 2");
}

TEST(Unbatch, KeepsAKnownCardinalityThroughErrors) {
  const MapOptions typed{.output_signature = TensorSpec{{}, DType::kInt64}};
  const Dataset rows =
      Dataset::range(7).map(failing_at(1), typed).batch(3, {.drop_remainder = true}).unbatch();
  EXPECT_EQ(rows.cardinality(), 6);
  EXPECT_EQ(drain(rows).size(), 6);
  EXPECT_ERROR(Dataset::range(3).unbatch(), "is a scalar");
}

}  // namespace
}  // namespace headrace::testing
