#include <numeric>

#include "tests/support/helpers.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;

TEST(Range, CountsLikePython) {
  EXPECT_EQ(ints(Dataset::range(2, 9, 3)), (Ints{2, 5, 8}));
  EXPECT_EQ(ints(Dataset::range(5, 1, -2).batch(2)), (Ints{5, 3}));
  EXPECT_EQ(ints(Dataset::range(5, 1)), Ints{});
  EXPECT_EQ(ints(Dataset::range(INT64_MIN, INT64_MAX, INT64_MAX)),
            (Ints{INT64_MIN, -1, INT64_MAX - 1}));
  EXPECT_ERROR(Dataset::range(0, 1, 0), "step must not be 0");
}

TEST(Slices, KeepNestingAndShareMemory) {
  const Tensor matrix = Tensor(Ints{1, 2, 3, 4}).reshape({2, 2});
  const Dataset dataset = Dataset::from_tensor_slices(
      Element::tuple({Element::dict({{"m", matrix}, {"s", Strings{"a", "bc"}}}), Ints{8, 9}}));
  EXPECT_THAT(drain(dataset), ElementsAre(R"(({"m": int64[2], "s": bytes[]}, int64[]) 1 2 a 8)",
                                          R"(({"m": int64[2], "s": bytes[]}, int64[]) 3 4 bc 9)"));
  EXPECT_THAT(drain(dataset.batch(5)),
              ElementsAre(R"(({"m": int64[2,2], "s": bytes[2]}, int64[2]) 1 2 3 4 a bc 8 9)"));
  EXPECT_EQ(first_of(dataset)[0]["m"].data<std::int64_t>(), matrix.data<std::int64_t>());
}

TEST(Slices, GatherRowsOfEveryWidth) {
  for (const std::int64_t width : {0, 1, 3, 4, 8, 100}) {
    const Tensor column = Tensor::build<std::uint8_t>(
        {9, width}, [](auto out) { std::iota(out.begin(), out.end(), 0); });
    const Dataset rows = Dataset::from_tensor_slices(column).shuffle();
    EXPECT_EQ(drain(rows.batch(4)), drain(rows.prefetch().batch(4)));
  }
}

TEST(Slices, RefuseWhatCannotBeSliced) {
  EXPECT_ERROR(Dataset::from_tensor_slices(Element::dict({{"x", Ints(3)}, {"y", Ints(2)}})),
               R"(from_tensor_slices: field "x" has 3 rows, but field "y" has 2)");
  EXPECT_ERROR(Dataset::from_tensor_slices(Tensor()), "is a scalar");
  EXPECT_ERROR(Dataset::from_tensor_slices(Element()), "no tensor");
}

TEST(FromTensors, YieldsOneElement) {
  EXPECT_THAT(drain(Dataset::from_tensors(Element::tuple({Ints{1, 2}, Tensor::scalar("x")}))),
              ElementsAre("(int64[2], bytes[]) 1 2 x"));
}

TEST(Generator, ChecksItsSignatureAndCarriesOn) {
  const auto factory = [] {
    return [size = std::make_unique<int>(0)]() -> std::optional<Element> {
      if (++*size > 3) return std::nullopt;
      return Tensor(Ints(*size == 2 ? 1 : 2));
    };
  };
  EXPECT_THAT(drain(Dataset::from_generator(factory, TensorSpec{{2}, DType::kInt64})),
              ElementsAre("int64[2] 0 0",
                          "error: from_generator: the value is int64[1], but the signature says "
                          "int64[2] (element 1)",
                          "int64[2] 0 0"));
}

TEST(Generator, ThatThrowsEndsTheStreamAfterTheCompleteBatches) {
  const auto factory = [] {
    return [next = std::int64_t{0}]() mutable -> std::optional<Element> {
      if (next == 5) throw std::out_of_range("mine");
      return Tensor::scalar(next++);
    };
  };
  const Dataset batches = Dataset::from_generator(factory, TensorSpec{{}, DType::kInt64}).batch(2);
  for (const Dataset& dataset : {batches, batches.prefetch().repeat()}) {
    Iterator iterator = dataset.iterator();
    EXPECT_THAT(drain(iterator, 2), ElementsAre("int64[2] 0 1", "int64[2] 2 3"));
    EXPECT_THROW(iterator.next(), std::out_of_range);
    EXPECT_FALSE(iterator.next());
    EXPECT_ERROR(iterator.save(), "has failed");
  }
}

TEST(ListFiles, SortsAndShufflesOnRequest) {
  const TempDir dir;
  Strings expected;
  for (const char* name : {"B.txt", "a [1].txt", "a.txt", "c.txt", "d.txt", "é.txt"}) {
    expected.push_back("str[] " + dir.write(name, ""));
  }
  dir.write("other.csv", "");
  const std::string pattern = dir.path() / "*.txt";
  EXPECT_EQ(drain(Dataset::list_files({pattern, dir.path() / "a.txt"})), expected);
  EXPECT_EQ(Dataset::list_files(dir.path() / "a [1].txt").cardinality(), 1);
  const Strings shuffled = drain(Dataset::list_files(pattern, {.shuffle = true}));
  EXPECT_NE(shuffled, expected);
  EXPECT_THAT(shuffled, ::testing::UnorderedElementsAreArray(expected));
  EXPECT_ERROR(Dataset::list_files(dir.path() / "*.jpg"), "list_files: no file matches");
}

TEST(FromIndexable, ReadsOnlyThePositionsThatComeOut) {
  Ints asked;
  const Dataset squares = Dataset::from_indexable(1000, [&](std::int64_t index) {
    asked.push_back(index);
    if (index == 999) throw Error(Code::kDataLoss, "unreadable");
    return index * index;
  });
  EXPECT_EQ(squares.cardinality(), 1000);
  EXPECT_EQ(ints(squares.skip(10).shard(400, 1)), (Ints{11 * 11, 411 * 411, 811 * 811}));
  EXPECT_EQ(asked, (Ints{11, 411, 811}));
  EXPECT_ERROR(ints(squares), "from_indexable: unreadable (element 999)");
}

}  // namespace
}  // namespace headrace::testing
