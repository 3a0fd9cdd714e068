#include "tests/support/conformance.h"

#include <algorithm>
#include <set>

namespace headrace::testing {
namespace {

enum class Source : std::uint8_t { kTable, kStream, kParallelStream };

// The optimised build tries every position. The sanitizers' builds, which are far slower, try every
// third in the middle of a long stream, and that still meets each of the settings.
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
constexpr std::size_t kPositionStride = 3;
#else
constexpr std::size_t kPositionStride = 1;
#endif
constexpr std::size_t kEdgePositions = 3;

const std::vector<Options>& settings() {
  static const std::vector<Options> all = {{.threads = 1, .optimize = false},
                                           {.threads = 2},
                                           {.threads = 16, .optimize = false},
                                           {.threads = 16},
                                           {.threads = 1, .memory_budget = 0}};
  return all;
}

Dataset make_input(Source source, std::int64_t size, std::int64_t bad) {
  const Dataset input = source == Source::kTable ? Dataset::range(size) : counting_stream(size);
  if (bad < 0 && source != Source::kParallelStream) return input;
  MapOptions options{.output_signature = input.element_spec()};
  if (source != Source::kStream) options.num_parallel_calls = kAutotune;
  return input.map(failing_at(bad), options);
}

void check_against_model(const StageCase& stage, const Dataset& dataset, ModelStream expected) {
  ModelStream actual;
  Iterator iterator = dataset.iterator(0);
  for (Element element;;) {
    try {
      if (!iterator.next(element)) break;
      actual.push_back(vector_of<std::int64_t>(element.tensor()));
      if (const auto& spec = dataset.element_spec()) {
        EXPECT_TRUE(spec->tensor().accepts(element.tensor().spec()));
      }
    } catch (const Error& error) {
      EXPECT_EQ(error.cause(), "injected");
      actual.emplace_back();
    }
  }
  EXPECT_FALSE(iterator.next());
  // As in tf.data, a stream that is repeated for ever is assumed not to be empty.
  if (dataset.cardinality() >= 0 && (!actual.empty() || stage.name != "repeat_for_ever")) {
    EXPECT_EQ(dataset.cardinality(), std::ssize(actual));
  }
  if (stage.shuffles) {
    std::ranges::sort(actual);
    std::ranges::sort(expected);
  }
  EXPECT_EQ(actual, expected);
}

Dataset with_draws(const Dataset& dataset) {
  return dataset.map([](const Element& element, Rng& rng) {
    return Element::tuple({element, Tensor::scalar(static_cast<std::int64_t>(rng.bits()))});
  });
}

void check_position(const Dataset& dataset, const Strings& whole, std::size_t position) {
  SCOPED_TRACE("position " + std::to_string(position));
  const auto under = [&](std::size_t turn) {
    // A prefetch at the end changes where the position is kept, but not what it means.
    const Dataset read_ahead = (position + turn) % 2 == 0 ? dataset : dataset.prefetch();
    return read_ahead.with_options(settings()[(position + turn) % settings().size()]);
  };
  const auto rest = [&](std::size_t from) {
    return Strings(whole.begin() + static_cast<std::ptrdiff_t>(std::min(from, whole.size())),
                   whole.end());
  };
  EXPECT_EQ(drain(under(0).skip(static_cast<std::int64_t>(position))), rest(position));

  Iterator first = under(0).iterator(0);
  drain(first, position);
  const std::string state = first.save();
  EXPECT_EQ(drain(first), rest(position)) << "saving disturbed the iterator";

  Iterator second = under(1).iterator(state);
  Strings resumed = drain(second, 1);
  Iterator third = under(2).iterator(second.save());
  std::ranges::copy(drain(third), std::back_inserter(resumed));
  EXPECT_EQ(resumed, rest(position));
}

void check_input(const StageCase& stage, Source source, std::int64_t size, std::int64_t bad) {
  SCOPED_TRACE(::testing::Message() << "source " << static_cast<int>(source) << ", size " << size
                                    << ", error at " << bad);
  ModelStream input;
  for (std::int64_t i = 0; i < size; ++i) input.push_back(i == bad ? Ints{} : Ints{i});
  const Dataset upstream = make_input(source, size, bad);
  check_against_model(stage, stage.stage(upstream), stage.model(input));

  const Dataset dataset =
      stage.ends_on_device ? stage.stage(with_draws(upstream)) : with_draws(stage.stage(upstream));
  if (bad < 0) {
    const Strings whole = drain(dataset);
    std::set<std::string> draws;
    for (const std::string& text : whole) draws.insert(text.substr(text.rfind(' ')));
    EXPECT_EQ(draws.size(), whole.size());
  }
  check_resuming(dataset);
}

}  // namespace

void check_resuming(const Dataset& dataset) {
  const Warnings silenced;
  const Strings whole = drain(dataset);
  for (const Options& options : settings()) EXPECT_EQ(drain(dataset.with_options(options)), whole);
  // One past the size is the position after next() has returned nothing.
  for (std::size_t position = 0; position <= whole.size() + 1; ++position) {
    const bool near_an_end =
        position < kEdgePositions || position + kEdgePositions > whole.size() + 1;
    if (near_an_end || position % kPositionStride == 0) check_position(dataset, whole, position);
  }
}

void check_conformance(const StageCase& stage) {
  const Warnings silenced;
  for (const Source source : {Source::kTable, Source::kStream, Source::kParallelStream}) {
    if (stage.needs_random_access && source != Source::kTable) continue;
    for (const std::int64_t size : {0, 1, 6, 19}) check_input(stage, source, size, -1);
    for (std::int64_t bad = 0; bad < 5; ++bad) check_input(stage, source, 5, bad);
  }
}

}  // namespace headrace::testing
