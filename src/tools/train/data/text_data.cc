#include <algorithm>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "headrace/headrace.h"
#include "io/columns/columns.h"
#include "io/columns/names.h"
#include "io/columns/values.h"
#include "text/wordpiece.h"
#include "text/words.h"
#include "tools/train/data/data.h"
#include "tools/train/data/splits.h"

namespace headrace::train {
namespace {

namespace fs = std::filesystem;
using namespace internal;

constexpr std::size_t kMostWords = 30'000;
constexpr std::size_t kMostClasses = 10'000;
constexpr std::int64_t kMostTokens = 512;

struct ColumnNames {
  std::string text;
  std::string label;
};

std::vector<std::string> columns_of(const fs::path& path, std::optional<bool> quotes) {
  std::vector<std::string> names;
  for (const auto& child :
       io::csv(path, {.quotes = quotes}).element_spec().value_or(Spec()).structure().children())
    names.push_back(child.name);
  return names;
}

// Fills in the names that were not given: by the usual ones, or as the other of two columns.
ColumnNames find_columns(const fs::path& path, const TextSettings& settings) {
  ColumnNames given{settings.text_column, settings.label_column};
  if (!given.text.empty() && !given.label.empty()) return given;
  const std::vector<std::string> names = columns_of(path, settings.quotes);
  const auto guess = [&](std::string& name, std::initializer_list<std::string_view> usual) {
    for (const std::string_view word : usual) {
      const auto found = std::ranges::find(
          names, word, [](const std::string& one) { return absl::AsciiStrToLower(one); });
      if (name.empty() && found != names.end()) name = *found;
    }
  };
  const auto other_than = [&](const std::string& name) {
    return names.size() != 2 || name.empty() ? "" : names[same_name(names[0], name) ? 1 : 0];
  };
  guess(given.text, {"text", "sentence", "review", "content"});
  guess(given.label, {"label", "category", "class", "target"});
  if (given.text.empty()) given.text = other_than(given.label);
  if (given.label.empty()) given.label = other_than(given.text);
  if (!given.text.empty() && !given.label.empty()) return given;
  fail(Code::kInvalidArgument, path.string(), " has the columns ",
       excerpt(absl::StrJoin(names, ", "), 200),
       "; say which to use with --text_column and --label_column");
}

// Elements are {"text": bytes[], "label": bytes[]}.
Dataset read_rows(const fs::path& path, const ColumnNames& names, std::optional<bool> quotes,
                  bool index) {
  const Dataset rows =
      io::csv(path, {.columns = {names.text, names.label},
                     .dtypes = {{names.text, DType::kText}, {names.label, DType::kText}},
                     .quotes = quotes,
                     .read = {.index = index}});
  if (rows.cardinality() == 0) fail(Code::kInvalidArgument, path.string(), " has no rows");
  return rows.map([names](const Element& row) {
    const std::string_view label = trimmed(row[names.label].item<std::string_view>());
    if (label.empty()) fail(Code::kInvalidArgument, "the row has no label");
    return Element::dict({{"text", row[names.text]}, {"label", Tensor::scalar(label)}});
  });
}

std::vector<std::string> classes_of(const Dataset& rows) {
  std::set<std::string> classes;
  for (const Element& row : rows) {
    classes.emplace(row["label"].item<std::string_view>());
    if (classes.size() > kMostClasses)
      fail(Code::kResourceExhausted, "there are over ", kMostClasses,
           " classes; check --label_column");
  }
  return {classes.begin(), classes.end()};
}

// The commonest words. Those that come only once are left out, so that [UNK] is trained too.
std::vector<std::string> vocabulary_of(const Dataset& rows) {
  absl::flat_hash_map<std::string, std::int64_t> counts;
  // As a map, so that an error has the row's line.
  const auto count_words = [&](const Element& row) {
    each_word(row["text"].item<std::string_view>(), /*lowercase=*/true,
              [&](std::string_view word) { return ++counts[std::string(word)], true; });
    return row;
  };
  for ([[maybe_unused]] const Element& row : rows.map(count_words)) {
  }
  std::vector<std::pair<std::int64_t, std::string>> ranking;
  for (const auto& [word, count] : counts) {
    if (count > 1) ranking.emplace_back(-count, word);
  }
  std::ranges::sort(ranking);
  ranking.resize(std::min(ranking.size(), kMostWords));
  std::vector<std::string> tokens = {"[UNK]"};
  for (auto& [rank, word] : ranking) tokens.push_back(std::move(word));
  return tokens;
}

Dataset prepare(const Dataset& rows, const Op& tokeniser, const std::vector<std::string>& classes) {
  const auto number_label = [classes](const Element& row) {
    const auto label = row["label"].item<std::string_view>();
    const auto found = std::ranges::lower_bound(classes, label, std::less());
    if (found == classes.end() || *found != label)
      fail(Code::kInvalidArgument, "the class ", excerpt(label), " is not in the training file");
    return row.with("label", Tensor::scalar<std::int64_t>(found - classes.begin()));
  };
  // Adding 1 leaves 0 to the padding.
  return rows.map(number_label).map(tokeniser.on("text")).map(ops::rescale(1, 1).on("text"));
}

// Few widths, since each has kernels of its own.
Dataset batch_by_length(const Dataset& examples, std::int64_t size) {
  std::vector<std::int64_t> boundaries;
  for (std::int64_t width = 8; width <= kMostTokens; width *= 2) boundaries.push_back(width + 1);
  return examples.bucket_by_sequence_length(
      [](const Element& example) { return example["text"].shape()[0]; }, boundaries,
      std::vector(boundaries.size() + 1, size), {.pad_to_bucket_boundary = true});
}

}  // namespace

Data load_text(const fs::path& directory, const TextSettings& settings) {
  std::vector<fs::path> tables = list(directory);
  std::erase_if(tables, [](const fs::path& path) {
    return !lower_name(path).ends_with(".csv") && !lower_name(path).ends_with(".tsv");
  });
  const std::optional<fs::path> train = find_split(tables, "train");
  if (!train) fail(Code::kNotFound, directory.string(), " has no train.csv");
  std::optional<fs::path> test = find_split(tables, "val");
  if (!test) test = find_split(tables, "dev");
  if (!test) test = find_split(tables, "test");

  const ColumnNames names = find_columns(*train, settings);
  if (test && !internal::NameIndex(columns_of(*test, settings.quotes)).find(names.label))
    test.reset();
  const Dataset in_order = read_rows(*train, names, settings.quotes, /*index=*/false);
  const Splits splits =
      split(read_rows(*train, names, settings.quotes, /*index=*/true),
            test ? std::optional(read_rows(*test, names, settings.quotes, /*index=*/true))
                 : std::nullopt);
  const std::vector<std::string> classes = classes_of(in_order);
  const std::vector<std::string> tokens =
      settings.vocab.empty() ? vocabulary_of(in_order) : read_vocabulary(settings.vocab);
  const Op tokeniser = in_file("wordpiece", settings.vocab, [&] {
    return wordpiece_of(tokens, {.add_special_tokens = false, .max_length = kMostTokens});
  });
  const Data data{
      .train = prepare(splits.train, tokeniser, classes),
      .test = prepare(splits.test, tokeniser, classes),
      .task = {{1, 1, 1, 1}, static_cast<int>(classes.size()), static_cast<int>(tokens.size()) + 1},
      .held_out = splits.held_out,
      .class_names = classes,
      .batch = batch_by_length};
  // A bad test row is better found before training than after it.
  for ([[maybe_unused]] const Element& example : *data.test) {
  }
  return data;
}

}  // namespace headrace::train
