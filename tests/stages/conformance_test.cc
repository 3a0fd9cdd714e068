#include <array>

#include "tests/stages/models.h"

namespace headrace::testing {
namespace {

Tensor twice(const Element& element) { return Tensor::scalar(2 * value_of(element)); }

// All of an element's int64 values, as one vector.
Tensor flat(const Element& element) {
  Ints all;
  for (const Tensor& tensor : element.tensors())
    std::ranges::copy(tensor.values<std::int64_t>(), std::back_inserter(all));
  return all;
}

Tensor tokens(const Element& row) { return row["tokens"].tensor(); }
std::vector<Element> each_twice(std::span<const Element> rows) {
  std::vector<Element> results;
  std::ranges::transform(rows, std::back_inserter(results), twice);
  return results;
}

bool is_even(const Element& element) { return value_of(element) % 2 == 0; }
bool is_not_three(const Element& element) { return value_of(element) != 3; }
std::int64_t zero(const Element& /*element*/) { return 0; }
std::int64_t length_of(const Element& element) { return element.shape()[0]; }

Dataset run_dataset(const Element& element) {
  return Dataset::from_tensor_slices(run_of(value_of(element))).map(ops::cast(DType::kInt64));
}

std::int64_t parity(const Element& element) { return value_of(element) % 2; }
Element second(const Element& pair) { return pair[1]; }
Element ragged_values(const Element& batch) { return batch["values"]; }
Dataset whole_window(std::int64_t /*key*/, const Dataset& window) { return window.batch(9); }

// Errors are never equal.
ModelStream errors_twice(const ModelStream& input) {
  ModelStream output;
  for (const Ints& values : input) output.insert(output.end(), values.empty() ? 2 : 1, values);
  return output;
}

ModelStream paired_by_parity(const ModelStream& input) {
  ModelStream output;
  std::array<Ints, 2> open;
  for (const Ints& values : input) {
    if (values.empty()) {
      output.push_back(values);
      continue;
    }
    Ints& window = open[values[0] % 2];
    window.push_back(values[0]);
    if (window.size() == 2) output.push_back(std::exchange(window, {}));
  }
  std::ranges::copy_if(open, std::back_inserter(output),
                       [](const Ints& rest) { return !rest.empty(); });
  return output;
}

// From 1 to 4 long.
Ints sequence_of(std::int64_t n) { return Ints(n % 4 + 1, n); }
Tensor sequence(const Element& element) { return sequence_of(value_of(element)); }
ModelStream sequences(const ModelStream& input) {
  return expanded([](const Ints& values) { return ModelStream{sequence_of(values[0])}; })(input);
}

std::pair<Element, Element> add(const Element& sum, const Element& element) {
  const Tensor total = Tensor::scalar(value_of(sum) + value_of(element));
  return {total, total};
}

Element collate(std::span<const Element> rows) {
  return flat(Element::tuple({rows.begin(), rows.end()}));
}

PaddedBatchOptions minus_one() { return {.padding_values = {{"", Tensor::scalar(-1)}}}; }

std::filesystem::path new_file() {
  static const TempDir dir;
  static int count = 0;
  return dir.path() / std::to_string(count++);
}

const MapOptions kParallel{.num_parallel_calls = kAutotune};

#define STAGE(calls) [](const Dataset& input) { return input.calls; }

std::vector<StageCase> cases() {
  return {
      {"take", STAGE(take(4)), first(4)},
      {"take_none", STAGE(take(0)), first(0)},
      {"take_all", STAGE(take(-1)), same},
      {"skip", STAGE(skip(3)), after(3)},
      {"skip_all", STAGE(skip(-1)), first(0)},
      {"shard", STAGE(shard(3, 2)), keeping([](std::size_t i) { return i % 3 == 2; })},
      {"repeat", STAGE(repeat(2)), repeated(2)},
      {"repeat_never", STAGE(repeat(0)), repeated(0)},
      {"repeat_for_ever", STAGE(repeat().take(14)), then(repeated(14), first(14))},
      {"repeat_nested", STAGE(take(3).repeat(2).skip(1).repeat(2)),
       then(then(first(3), repeated(2)), then(after(1), repeated(2)))},
      {"repeat_each", STAGE(repeat_each(2)),
       [](const ModelStream& input) {
         ModelStream output;
         for (const Ints& element : input) output.insert(output.end(), 2, element);
         return output;
       }},
      {"shuffle_buffered", STAGE(shuffle(4)), same, true},
      {"shuffle_of_one", STAGE(shuffle(1)), same},
      {"shuffle_larger_than_input", STAGE(shuffle(100)), same, true},
      {"shuffle_twice", STAGE(shuffle(3).shuffle(2)), same, true},
      {"shuffle_repeat", STAGE(shuffle(3).repeat(2)), repeated(2), true},
      {"repeat_shuffle", STAGE(repeat(2).shuffle(3)), repeated(2), true},
      {"shuffle_global", STAGE(shuffle()), same, true, true},
      {"block_shuffle", STAGE(block_shuffle(3, 2)), same, true, true},
      {"block_shuffle_repeat", STAGE(block_shuffle(2, 1).repeat(2)), repeated(2), true, true},
      {"shuffle_global_in_chain", STAGE(shard(2, 1).repeat(2).map(twice).shuffle()),
       then(then(odd(), repeated(2)), doubled), true, true},
      {"map_serial", STAGE(map(twice)), doubled},
      {"map_parallel", STAGE(map(twice, {.num_parallel_calls = 3})), doubled},
      {"map_blocking", STAGE(map(twice, {.num_parallel_calls = kAutotune, .blocking = true})),
       doubled},
      {"map_rows", STAGE(map_rows(each_twice, 4)), doubled},
      {"map_rows_parallel", STAGE(map_rows(each_twice, 3, kParallel)), doubled},
      {"map_op", STAGE(map(ops::cast(DType::kFloat32)).map(ops::cast(DType::kInt64))), same},
      {"batch", STAGE(batch(3)), batched(3, false)},
      {"batch_drop", STAGE(batch(3, {.drop_remainder = true})), batched(3, true)},
      {"batch_of_batches", STAGE(batch(2, {.drop_remainder = true}).batch(2)),
       then(batched(2, true), batched(2, false))},
      {"batch_shard_repeat", STAGE(batch(2).shard(2, 1).repeat(2)),
       then(then(batched(2, false), odd()), repeated(2))},
      {"map_into_batch", STAGE(map(twice, {.num_parallel_calls = kAutotune}).batch(4)),
       then(doubled, batched(4, false))},
      {"prefetch", STAGE(prefetch()), same},
      {"prefetch_one", STAGE(prefetch(1).repeat(2)), repeated(2)},
      {"to_cpu", STAGE(batch(2).to_device(Device::cpu())), batched(2, false), false, false, true},
  };
}

#define GRAPH(expression) [](const Dataset& input) { return expression; }

std::vector<StageCase> join_cases() {
  const Model both = concatenated(same, doubled);
  const Model pairs = zipped(same, then(after(1), doubled));
  return {
      {"zip", GRAPH(Dataset::zip({input, input.skip(1).map(twice, kParallel)}).map(flat)), pairs},
      {"zip_dict_reordered",
       GRAPH(Dataset::zip({{"b", input.skip(1).map(twice)}, {"a", input}})
                 .repeat(2)
                 .shard(2, 1)
                 .map(flat)),
       then(pairs, then(repeated(2), odd()))},
      {"zip_shuffled", GRAPH(Dataset::zip({input, input.skip(1).map(twice)}).shuffle().map(flat)),
       pairs, true, true},
      {"enumerate", STAGE(enumerate().map(flat)), zipped(counted, same)},
      {"concatenate", GRAPH(input.concatenate(input.map(twice))), both},
      {"concatenate_reordered",
       GRAPH(input.concatenate(input.map(twice, kParallel)).repeat(2).shard(2, 1)),
       then(both, then(repeated(2), odd()))},
      {"concatenate_nested",
       GRAPH(input.take(2).concatenate(input.shuffle(3)).concatenate(input.map(twice)).repeat(1)),
       concatenated(first(2), both), true},
      {"concatenate_shuffled_zips",
       GRAPH(input.enumerate().concatenate(Dataset::zip({input, input})).shuffle().map(flat)),
       concatenated(zipped(counted, same), zipped(same, same)), true, true},
      {"streams",
       GRAPH(Dataset::from_streams(
           [&](const StreamPart& part) { return input.shard(part.count, part.index); }, 3)),
       same},
      {"sample",
       GRAPH(Dataset::sample_from_datasets({input, input.map(twice)}, {.weights = {1, 3}})), both,
       true},
      {"choose",
       GRAPH(Dataset::choose_from_datasets({input, input.map(twice)}, Dataset::range(2).repeat())),
       [](const ModelStream& input) {
         ModelStream output;
         for (std::size_t i = 0; i < input.size(); ++i)
           output.insert(output.end(), {input[i], doubled(input)[i]});
         return output;
       }},
      {"split", GRAPH(input.split({0.3, 0.7})[0].concatenate(input.split({0.3, 0.7})[1])), same,
       true, true},
  };
}

std::vector<StageCase> stream_cases() {
  const Model evens =
      expanded([](const Ints& values) { return ModelStream(values[0] % 2 == 0 ? 1 : 0, values); });
  const Model zeros = [](const ModelStream& input) { return ModelStream(input.size(), Ints{0}); };
  return {
      {"filter", STAGE(filter(is_even)), evens},
      {"unique", STAGE(repeat_each(2).unique()), errors_twice},
      {"rejection_resample", STAGE(rejection_resample(parity, {1, 0}).map(second)),
       expanded([](const Ints& x) { return x[0] % 2 == 0 ? ModelStream{x} : ModelStream{}; })},
      {"map_rows_after_filter", STAGE(filter(is_not_three).map_rows(each_twice, 4).prefetch()),
       then(expanded([](const Ints& x) { return x[0] == 3 ? ModelStream{} : ModelStream{x}; }),
            doubled)},
      {"filter_between_windows", STAGE(prefetch().filter(is_even).map(twice, kParallel).batch(2)),
       then(then(evens, doubled), batched(2, false))},
      {"take_while", STAGE(take_while(is_not_three)), until(3)},
      {"ignore_errors", STAGE(ignore_errors()), without_errors},
      {"substitute", STAGE(ignore_errors({.substitute = true}).shuffle().map(zero)), zeros, false,
       true},
      {"scan", STAGE(scan(Tensor::scalar(std::int64_t{0}), add)), running_sum},
      {"flat_map", STAGE(flat_map(run_dataset)), interleaved(1, 1)},
      {"interleave", STAGE(interleave(run_dataset, {3, 2})), interleaved(3, 2)},
      {"interleave_parallel", STAGE(take(9).interleave(run_dataset, {3, 2, 2})),
       then(first(9), interleaved(3, 2))},
      {"cache", STAGE(cache().repeat(2)), repeated(2)},
      {"cache_file", STAGE(shuffle(3).cache(new_file()).repeat(2)), repeated(2), true},
  };
}

std::vector<StageCase> group_cases() {
  return {
      {"collate", STAGE(batch(3, {.collate = collate})), batched(3, false)},
      {"padded_batch", STAGE(map(sequence).padded_batch(3, minus_one())),
       then(sequences, padded_in_threes)},
      {"buckets",
       STAGE(map(sequence).bucket_by_sequence_length(length_of, {3}, {2, 3}, {minus_one()})),
       then(sequences, bucketed)},
      {"unbatch", STAGE(batch(3).unbatch()), then(batched(3, false), expanded(one_by_one))},
      {"rebatch", STAGE(batch(2).rebatch({1, 3})),
       then(then(batched(2, false), expanded(one_by_one)), batched_in_turn({1, 3}))},
      {"window", STAGE(window(3, {.shift = 2, .stride = 2})), windowed(3, 2, 2, false)},
      {"window_with_gaps", STAGE(window(2, {.shift = 3, .drop_remainder = true})),
       windowed(2, 3, 1, true)},
      {"ragged_batch", STAGE(map(sequence).ragged_batch(3).map(ragged_values)),
       then(sequences, batched(3, false))},
      {"group_by_window", STAGE(group_by_window(parity, whole_window, 2)), paired_by_parity},
      {"pack", STAGE(map(sequence).pack(5, {.pad_value = -1}).map(tokens)),
       then(sequences, packed(true))},
      {"pack_whole", STAGE(map(sequence).pack(5, {.split = false, .pad_value = -1}).map(tokens)),
       then(sequences, packed(false))},
      {"for_replica", STAGE(map(twice, kParallel).batch(3).for_replica(0, 2)),
       then(doubled, first_share)},
      {"for_replica_after_relays",
       STAGE(prefetch().batch(3).repeat(2).prefetch().for_replica(0, 2)),
       then(first_share, repeated(2))},
      {"for_replica_after_collate", STAGE(batch(2, {.collate = collate}).for_replica(0, 2)),
       then(batched(2, false), expanded([](const Ints& rows) { return ModelStream{{rows[0]}}; }))},
  };
}

class Conformance : public ::testing::TestWithParam<StageCase> {};

TEST_P(Conformance, Holds) { check_conformance(GetParam()); }

INSTANTIATE_TEST_SUITE_P(Stages, Conformance, ::testing::ValuesIn(cases()),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Joins, Conformance, ::testing::ValuesIn(join_cases()),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Streams, Conformance, ::testing::ValuesIn(stream_cases()),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Groups, Conformance, ::testing::ValuesIn(group_cases()),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace headrace::testing
