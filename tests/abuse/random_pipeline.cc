#include "tests/abuse/random_pipeline.h"

#include <random>
#include <thread>

#include "absl/strings/str_cat.h"
#include "tests/stages/models.h"

namespace headrace::testing {
namespace {

constexpr std::size_t kLongest = 60;

// Stages that give more than a scalar are followed by this, so that any stage can follow any other.
std::int64_t digest(const Ints& values) {
  return std::accumulate(
      values.begin(), values.end(), std::int64_t{1},
      [](std::int64_t sum, std::int64_t value) { return (sum * 31 + value + 1) % 997; });
}

ModelStream digests(const ModelStream& input) {
  return expanded([](const Ints& values) { return ModelStream{{digest(values)}}; })(input);
}

Ints sequence_from(std::int64_t n) { return Ints(n % 4 + 1, n); }

ModelStream sequences_from(const ModelStream& input) {
  return expanded([](const Ints& values) { return ModelStream{sequence_from(values[0])}; })(input);
}

// One or more stages, and their model.
struct Step {
  enum class Order : std::uint8_t { kNeeds, kIgnores, kShuffles };

  std::string name;
  Dataset dataset;
  Model model;  // Null if there is none.
  Order order = Order::kNeeds;
};

class Builder {
 public:
  Builder(Rng& rng, std::shared_ptr<Weather> weather) : rng_(rng), weather_(std::move(weather)) {}

  RandomPipeline pipeline(std::int64_t steps) {
    const std::int64_t size = rng_.bernoulli(0.1) ? number(0, 2) : number(3, 30);
    const bool table = rng_.bernoulli(0.7);
    RandomPipeline result{table ? Dataset::range(size) : counting_stream(size),
                          absl::StrCat(table ? "range(" : "stream(", size, ")"),
                          counted(ModelStream(size))};
    for (std::size_t longest = size; steps-- > 0; longest *= 4) {
      if (result.model) longest = result.model->size();
      if (longest > kLongest) {
        add({absl::StrCat("take(", kLongest, ")"), result.dataset.take(kLongest), first(kLongest)},
            result);
        longest = kLongest;
      }
      const std::int64_t kind = number(0, 9);
      add(kind < 3   ? mapping(result.dataset)
          : kind < 6 ? picking(result.dataset)
          : kind < 8 ? grouping(result.dataset)
                     : joining(result.dataset),
          result);
    }
    return result;
  }

 private:
  using Order = Step::Order;

  static void add(Step step, RandomPipeline& pipeline) {
    pipeline.dataset = std::move(step.dataset);
    absl::StrAppend(&pipeline.description, ".", step.name);
    if (!step.model || (pipeline.shuffled && step.order == Order::kNeeds)) pipeline.model.reset();
    if (pipeline.model) pipeline.model = step.model(*pipeline.model);
    pipeline.shuffled |= step.order == Order::kShuffles;
  }

  std::int64_t number(std::int64_t least, std::int64_t most) {
    return rng_.integer(least, most + 1);
  }

  static bool is_table(const Dataset& input) {
    return error_of([&] { input.shuffle(); }) == "no error";
  }

  // A map of each element's values to their digest, on any schedule. It fails where that is a
  // multiple of `failing`.
  Step digesting(const Dataset& input, std::int64_t failing = 0) {
    const MapOptions schedules[] = {{}, {kAutotune}, {3}, {kAutotune, true}, {2, true}};
    const std::int64_t schedule = number(0, std::ssize(schedules) - 1);
    const auto fails = [=](std::int64_t value) { return failing > 0 && value % failing == 0; };
    const auto function = [weather = weather_, fails](const Element& element) {
      thread_local std::minstd_rand chance(std::random_device{}());
      if (weather->delays && chance() % 16 == 0)
        std::this_thread::sleep_for(std::chrono::microseconds(chance() % 200));
      Ints values;
      for (const Tensor& tensor : element.tensors())
        std::ranges::copy(tensor.values<std::int64_t>(), std::back_inserter(values));
      const auto result = std::make_shared<std::pair<std::int64_t, std::shared_ptr<Weather>>>(
          digest(values), weather);
      if (fails(result->first)) throw Error(Code::kDataLoss, "injected");
      return Tensor::wrap({{}, DType::kInt64}, &result->first, result);
    };
    const Model failures = expanded(
        [=](const Ints& values) { return ModelStream{fails(values[0]) ? Ints{} : values}; });
    return {absl::StrCat("map(schedule ", schedule, ", failing ", failing, ")"),
            input.map(function, schedules[schedule]), then(digests, failures), Order::kIgnores};
  }

  Step digested(const Step& step) {
    const Step map = digesting(step.dataset);
    return {step.name + "." + map.name, map.dataset,
            step.model ? then(step.model, map.model) : nullptr, step.order};
  }

  Step mapping(const Dataset& input) {
    switch (number(0, 6)) {
      case 0:
        return digesting(input, number(4, 20));
      case 1:
        return {"cast", input.map(ops::cast(DType::kInt32)).map(ops::cast(DType::kInt64)), same,
                Order::kIgnores};
      case 2: {
        const std::int64_t depth = number(kAutotune, 3);
        return {absl::StrCat("prefetch(", depth, ")"), input.prefetch(depth), same,
                Order::kIgnores};
      }
      case 3:
        return {"cache", input.cache(), same, Order::kIgnores};
      case 4: {
        const auto add_up = [](const Element& sum, const Element& element) {
          const Element total = Tensor::scalar(value_of(sum) + value_of(element));
          return std::pair(total, total);
        };
        return {"scan", input.scan(Tensor::scalar(std::int64_t{0}), add_up), running_sum};
      }
      case 5:
        return {"random",
                input.map([](const Element& /*element*/, Rng& rng) { return rng.integer(0, 997); }),
                nullptr};
      default:
        return digesting(input);
    }
  }

  Step picking(const Dataset& input) {
    const std::int64_t n = number(1, 3);
    const std::int64_t count = number(0, 20);
    switch (number(0, 7)) {
      case 0:
        return {absl::StrCat("take(", count, ")"), input.take(count), first(count)};
      case 1:
        return {absl::StrCat("skip(", n, ")"), input.skip(n), after(n)};
      case 2:
        return {absl::StrCat("shard(", n, ", ", count % n, ")"), input.shard(n, count % n),
                keeping([=](std::int64_t i) { return i % n == count % n; })};
      case 3:
        return {absl::StrCat("repeat(", n, ")"), input.repeat(n), repeated(n), Order::kIgnores};
      case 4:
        return {"filter",
                input.filter([](const Element& element) { return value_of(element) % 3 != 0; }),
                expanded([](const Ints& values) {
                  return ModelStream(values[0] % 3 != 0 ? 1 : 0, values);
                }),
                Order::kIgnores};
      case 5:
        return {"ignore_errors", input.ignore_errors(), without_errors, Order::kIgnores};
      case 6:
        if (is_table(input)) return {"shuffle()", input.shuffle(), same, Order::kShuffles};
        [[fallthrough]];
      default:
        return {absl::StrCat("shuffle(", count + 1, ")"), input.shuffle(count + 1), same,
                Order::kShuffles};
    }
  }

  Step grouping(const Dataset& input) {
    const std::int64_t n = number(1, 4);
    const std::int64_t shift = number(1, 3);
    const bool drop = rng_.bernoulli();
    const std::string arguments = absl::StrCat("(", n, ", ", shift, drop ? ", drop)" : ")");
    const Dataset sequences =
        input.map([](const Element& element) { return Tensor(sequence_from(value_of(element))); });
    const PaddedBatchOptions padding{.padding_values = {{"", Tensor::scalar(-1)}}};
    switch (number(0, 6)) {
      case 0:
        return {"batch" + arguments + ".unbatch", input.batch(n).unbatch(),
                then(batched(n, false), expanded(one_by_one))};
      case 1:
        return digested(
            {"window" + arguments, input.window(n, {shift, 1, drop}), windowed(n, shift, 1, drop)});
      case 2:
        return digested({"padded_batch", sequences.padded_batch(3, padding),
                         then(sequences_from, padded_in_threes)});
      case 3: {
        const auto length = [](const Element& element) { return element.shape()[0]; };
        return digested({"buckets",
                         sequences.bucket_by_sequence_length(length, {3}, {2, 3}, {padding}),
                         then(sequences_from, bucketed)});
      }
      case 4: {
        const auto tokens = [](const Element& row) { return row["tokens"].tensor(); };
        return digested({"pack" + arguments,
                         sequences.pack(5, {.split = drop, .pad_value = -1}).map(tokens),
                         then(sequences_from, packed(drop))});
      }
      default:
        return digested({"batch" + arguments, input.batch(n, {drop}), batched(n, drop)});
    }
  }

  Step joining(const Dataset& input) {
    const std::int64_t kind = number(0, 5);
    if (kind == 0) return digested({"enumerate", input.enumerate(), zipped(counted, same)});
    if (kind <= 2) {
      InterleaveOptions options{number(1, 3), number(1, 2)};
      if (kind == 2) options.num_parallel_calls = kAutotune;
      const auto inner = [](const Element& element) {
        return Dataset::from_tensor_slices(run_of(value_of(element)))
            .prefetch(value_of(element) % 2);
      };
      return {absl::StrCat("interleave(", options.cycle_length, ", ", options.block_length,
                           kind == 2 ? ", parallel)" : ")"),
              input.interleave(inner, options),
              interleaved(options.cycle_length, options.block_length), Order::kIgnores};
    }
    const RandomPipeline other = pipeline(number(0, 2));
    const std::string argument = "(" + other.description + ")";
    const Model fixed = [model = other.model](const ModelStream& /*input*/) { return *model; };
    const Model both = other.model ? concatenated(same, fixed) : nullptr;
    if (kind == 3) {
      return {"concatenate" + argument, input.concatenate(other.dataset), both,
              other.shuffled ? Order::kShuffles : Order::kIgnores};
    }
    if (kind == 4)
      return {"sample" + argument, Dataset::sample_from_datasets({input, other.dataset}), both,
              Order::kShuffles};
    return digested({"zip" + argument, Dataset::zip({input, other.dataset}),
                     other.model && !other.shuffled ? zipped(same, fixed) : nullptr});
  }

  Rng& rng_;
  std::shared_ptr<Weather> weather_;
};

}  // namespace

RandomPipeline random_pipeline(Rng& rng, const std::shared_ptr<Weather>& weather) {
  return Builder(rng, weather).pipeline(rng.integer(1, 8));
}

}  // namespace headrace::testing
