// The stages that count tokens: best-fit packing, batch_by_tokens and mixtures by length.
#include <map>
#include <numeric>

#include "stages/batching/detail/best_fit.h"
#include "tests/support/conformance.h"

namespace headrace::testing {
namespace {

using ::testing::DoubleNear;
using ::testing::ElementsAre;

// Sequence n has lengths[n] tokens, each n + 1.
Dataset sequences_of(const Ints& lengths) {
  return Dataset::range(std::ssize(lengths)).map([lengths](const Element& n) {
    return Tensor(Ints(lengths[value_of(n)], value_of(n) + 1));
  });
}

Ints random_lengths(std::size_t count, std::int64_t least, std::int64_t most) {
  Rng rng(1);
  Ints lengths(count);
  for (std::int64_t& length : lengths)
    length = least + static_cast<std::int64_t>(rng.bits() % (most - least + 1));
  return lengths;
}

std::vector<Ints> packed_tokens(const Ints& lengths, std::int64_t length,
                                const PackOptions& options) {
  std::vector<Ints> rows;
  for (const Element& row : sequences_of(lengths).pack(length, options))
    rows.push_back(vector_of<std::int64_t>(row["tokens"].tensor()));
  return rows;
}

TEST(BestFit, FindsTheFullestChoice) {
  Rng rng(0);
  for (int round = 0; round < 200; ++round) {
    Ints sizes(8);
    for (std::int64_t& size : sizes) size = 1 + static_cast<std::int64_t>(rng.bits() % 150);
    const auto room = static_cast<std::int64_t>(rng.bits() % 300);
    std::int64_t fullest = 0;
    for (unsigned choice = 0; choice < 256; ++choice) {
      std::int64_t sum = 0;
      for (int i = 0; i < 8; ++i) sum += (choice >> i & 1) * sizes[i];
      if (sum <= room) fullest = std::max(fullest, sum);
    }
    const std::vector<std::size_t> chosen = internal::best_fit(sizes, room);
    EXPECT_EQ(std::ranges::adjacent_find(chosen, std::greater_equal()), chosen.end());
    for (const std::size_t index : chosen) fullest -= sizes[index];
    EXPECT_EQ(fullest, 0);
  }
}

TEST(BestFit, KeepsEverySequenceWholeAndFillsRows) {
  const Ints lengths = random_lengths(2000, 60, 400);
  const std::vector<Ints> rows = packed_tokens(lengths, 1024, {.strategy = PackStrategy::kBestFit});
  Ints found(lengths.size());
  for (const Ints& row : rows) {
    std::map<std::int64_t, std::int64_t> counts;
    for (const std::int64_t token : row) ++counts[token];
    counts.erase(0);
    for (const auto& [token, count] : counts) EXPECT_EQ(std::exchange(found[token - 1], count), 0);
  }
  EXPECT_EQ(found, lengths);
  EXPECT_GT(std::reduce(lengths.begin(), lengths.end()), std::ssize(rows) * 1024 * 99 / 100);
}

TEST(BestFit, TreatsOverflowAsAsked) {
  const auto rows = [](std::optional<Overflow> overflow) {
    return packed_tokens({2, 5, 1}, 4,
                         {.eos = 9, .strategy = PackStrategy::kBestFit, .overflow = overflow});
  };
  const Ints first = {1, 1, 9, 0};
  EXPECT_THAT(rows(Overflow::kSplit), ElementsAre(first, Ints{2, 2, 2, 2}, Ints{2, 9, 3, 9}));
  EXPECT_THAT(rows(Overflow::kTruncate), ElementsAre(first, Ints{2, 2, 2, 2}, Ints{3, 9, 0, 0}));
  EXPECT_THAT(rows(Overflow::kDrop), ElementsAre(first, Ints{3, 9, 0, 0}));
  EXPECT_ERROR(rows({}), "a sequence of 6 tokens is longer than a row");
}

TEST(BestFit, ResumesAnywhere) {
  const Dataset sequences = sequences_of(random_lengths(20, 0, 12)).map([](const Element& tokens) {
    if (tokens.shape()[0] == 3) throw Error(Code::kDataLoss, "injected");
    return tokens;
  });
  for (const Overflow overflow : {Overflow::kError, Overflow::kSplit, Overflow::kTruncate}) {
    check_resuming(sequences.pack(
        8, {.eos = 0, .strategy = PackStrategy::kBestFit, .buffer_size = 4, .overflow = overflow}));
  }
}

TEST(Pack, NamesPadsAndBoundsItsFields) {
  const Dataset chat = Dataset::from_tensors(
      Element::dict({{"ids", Ints{1, 2}}, {"labels", Ints{-100, 2}}, {"weight", Ints{0, 1}}}));
  const PackOptions options{
      .field = "ids", .padding_values = {{"weight", Tensor::scalar(-1)}}, .cu_seqlens = true};
  const Element row = first_of(chat.repeat(2).pack(5, options));
  EXPECT_EQ(vector_of<std::int64_t>(row["ids"].tensor()), (Ints{1, 2, 1, 2, 0}));
  EXPECT_EQ(vector_of<std::int64_t>(row["labels"].tensor()), (Ints{-100, 2, -100, 2, -100}));
  EXPECT_EQ(vector_of<std::int64_t>(row["weight"].tensor()), (Ints{0, 1, 0, 1, -1}));
  EXPECT_THAT(vector_of<std::int32_t>(row["cu_seqlens"].tensor()), ElementsAre(0, 2, 4, 4, 4, 4));
  EXPECT_ERROR(chat.pack(5, {.field = "ids", .padding_values = {{"mask", Tensor::scalar(1)}}}),
               "no field \"mask\"");
  EXPECT_ERROR(chat.pack(5, {.field = "ids"}).iterator(saved_after(chat.pack(5, options), 0)),
               "another pipeline");
}

TEST(Pack, GivesAnEmptySequenceTheOthersDtype) {
  const Dataset sequences = Dataset::range(3).map([](const Element& n) {
    return value_of(n) == 1 ? Tensor(std::vector<double>()) : Tensor(std::vector<std::int32_t>{1});
  });
  EXPECT_THAT(vector_of<std::int32_t>(first_of(sequences.pack(5, {.eos = 9}))["tokens"].tensor()),
              ElementsAre(1, 9, 9, 1, 9));
}

TEST(BatchByTokens, KeepsWithinTheLimitAndPadsLittle) {
  const Ints lengths = random_lengths(1000, 1, 100);
  Ints found(lengths.size());
  Ints widths;
  std::int64_t room = 0;
  for (const Element& batch : sequences_of(lengths).batch_by_tokens(400)) {
    EXPECT_LE(batch.shape().count(), 400);
    room += batch.shape().count();
    widths.push_back(batch.shape()[1]);
    for (const std::int64_t token : batch.values<std::int64_t>()) {
      if (token > 0) ++found[token - 1];
    }
  }
  EXPECT_EQ(found, lengths);
  EXPECT_GT(std::reduce(lengths.begin(), lengths.end()), room * 95 / 100);
  EXPECT_FALSE(std::ranges::is_sorted(widths) || std::ranges::is_sorted(widths, std::greater()));
}

TEST(BatchByTokens, ResumesAnywhereAndRefusesWhatCannotFit) {
  check_resuming(sequences_of(random_lengths(25, 0, 11)).batch_by_tokens(10, {.buffer_size = 7}));
  EXPECT_ERROR(first_of(sequences_of({11}).batch_by_tokens(10)),
               "11 tokens is longer than a batch");
  EXPECT_ERROR(first_of(Dataset::range(3).batch_by_tokens(10)), "has no length");
}

TEST(PaddedBatch, PadsOnTheLeftIfAsked) {
  const Dataset batches = sequences_of({1, 3, 0}).padded_batch(3, {.side = Side::kLeft});
  EXPECT_EQ(ints(batches), (Ints{0, 0, 1, 2, 2, 2, 0, 0, 0}));
  EXPECT_ERROR(sequences_of({1, 3, 0}).padded_batch(3).iterator(saved_after(batches, 0)),
               "another pipeline");
}

std::vector<double> shares_after(Iterator iterator, std::size_t count) {
  drain(iterator, count);
  return iterator.stats().stages.back().shares;
}

TEST(MixtureByLength, GivesEachInputItsShareOfTheTokens) {
  const std::vector<Dataset> inputs = {sequences_of({90, 110}).repeat(),
                                       sequences_of({3, 0, 5}).repeat()};
  const auto mixed = [&](std::vector<double> weights) {
    return Dataset::sample_from_datasets(inputs, {.weights = std::move(weights), .by = "tokens"});
  };
  // An empty sequence takes one token's turn.
  EXPECT_THAT(shares_after(mixed({1, 1}).iterator(), 3000),
              ElementsAre(DoubleNear(9.0 / 17, 0.01), DoubleNear(8.0 / 17, 0.01)));
  EXPECT_THAT(shares_after(mixed({9, 8}).iterator(saved_after(mixed({1, 1e-6}), 500)), 3000),
              ElementsAre(DoubleNear(0.56, 0.01), DoubleNear(0.44, 0.01)));
  EXPECT_THAT(
      shares_after(Dataset::sample_from_datasets(inputs, {.weights = {1, 3}}).iterator(), 3000),
      ElementsAre(DoubleNear(0.25, 0.03), DoubleNear(0.75, 0.03)));
}

TEST(MixtureByLength, ResumesAnywhereAndNamesAMissingField) {
  check_resuming(Dataset::sample_from_datasets(
      {sequences_of(random_lengths(5, 5, 9)), sequences_of(random_lengths(12, 0, 3))},
      {.by = "n"}));
  const Dataset rows = Dataset::from_tensors(Element::dict({{"text", Tensor::scalar("a")}}));
  EXPECT_ERROR(Dataset::sample_from_datasets({rows}, {.by = "ids"}), "no field \"ids\"");
  EXPECT_ERROR(Dataset::sample_from_datasets({rows}, {.by = "text"}), "tokenise it first");
}

}  // namespace
}  // namespace headrace::testing
