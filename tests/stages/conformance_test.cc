#include "tests/support/conformance.h"

#include <algorithm>

namespace headrace::testing {
namespace {

using Model = std::function<ModelStream(const ModelStream&)>;

ModelStream same(const ModelStream& input) { return input; }

Model keeping(const std::function<bool(std::size_t)>& keep) {
  return [=](const ModelStream& input) {
    ModelStream output;
    for (std::size_t i = 0; i < input.size(); ++i) {
      if (keep(i)) output.push_back(input[i]);
    }
    return output;
  };
}

Model repeated(std::size_t count) {
  return [=](const ModelStream& input) {
    ModelStream output;
    for (std::size_t i = 0; i < count; ++i) output.insert(output.end(), input.begin(), input.end());
    return output;
  };
}

Model batched(std::size_t size, bool drop) {
  return [=](const ModelStream& input) {
    ModelStream output;
    for (std::size_t i = 0; i + (drop ? size : 1) <= input.size(); i += size) {
      const auto rows = std::span(input).subspan(i, std::min(size, input.size() - i));
      Ints& batch = output.emplace_back();
      if (std::ranges::any_of(rows, &Ints::empty)) continue;
      for (const Ints& row : rows) batch.insert(batch.end(), row.begin(), row.end());
    }
    return output;
  };
}

ModelStream doubled(ModelStream input) {
  for (Ints& values : input) {
    for (std::int64_t& value : values) value *= 2;
  }
  return input;
}

Tensor twice(const Element& element) { return Tensor::scalar(2 * value_of(element)); }

Model then(const Model& first, const Model& second) {
  return [=](const ModelStream& input) { return second(first(input)); };
}

Model first(std::size_t count) {
  return keeping([=](std::size_t i) { return i < count; });
}
Model after(std::size_t count) {
  return keeping([=](std::size_t i) { return i >= count; });
}
Model odd() {
  return keeping([](std::size_t i) { return i % 2 == 1; });
}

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
      {"shuffle_buffered", STAGE(shuffle(4)), same, true},
      {"shuffle_of_one", STAGE(shuffle(1)), same},
      {"shuffle_larger_than_input", STAGE(shuffle(100)), same, true},
      {"shuffle_twice", STAGE(shuffle(3).shuffle(2)), same, true},
      {"shuffle_repeat", STAGE(shuffle(3).repeat(2)), repeated(2), true},
      {"repeat_shuffle", STAGE(repeat(2).shuffle(3)), repeated(2), true},
      {"shuffle_global", STAGE(shuffle()), same, true, true},
      {"shuffle_global_in_chain", STAGE(shard(2, 1).repeat(2).map(twice).shuffle()),
       then(then(odd(), repeated(2)), doubled), true, true},
      {"map_serial", STAGE(map(twice)), doubled},
      {"map_parallel", STAGE(map(twice, {.num_parallel_calls = 3})), doubled},
      {"map_blocking", STAGE(map(twice, {.num_parallel_calls = kAutotune, .blocking = true})),
       doubled},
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

class Conformance : public ::testing::TestWithParam<StageCase> {};

TEST_P(Conformance, Holds) { check_conformance(GetParam()); }

INSTANTIATE_TEST_SUITE_P(Stages, Conformance, ::testing::ValuesIn(cases()),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace headrace::testing
