// What each stage does, on plain vectors.
#pragma once

#include <algorithm>
#include <numeric>

#include "tests/support/conformance.h"

namespace headrace::testing {

using Model = std::function<ModelStream(const ModelStream&)>;

inline ModelStream same(const ModelStream& input) { return input; }

inline Model keeping(const std::function<bool(std::size_t)>& keep) {
  return [=](const ModelStream& input) {
    ModelStream output;
    for (std::size_t i = 0; i < input.size(); ++i) {
      if (keep(i)) output.push_back(input[i]);
    }
    return output;
  };
}

inline Model repeated(std::size_t count) {
  return [=](const ModelStream& input) {
    ModelStream output;
    for (std::size_t i = 0; i < count; ++i) output.insert(output.end(), input.begin(), input.end());
    return output;
  };
}

inline Model batched(std::size_t size, bool drop) {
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

inline ModelStream doubled(ModelStream input) {
  for (Ints& values : input) {
    for (std::int64_t& value : values) value *= 2;
  }
  return input;
}

inline Model then(const Model& first, const Model& second) {
  return [=](const ModelStream& input) { return second(first(input)); };
}

inline Model first(std::size_t count) {
  return keeping([=](std::size_t i) { return i < count; });
}
inline Model after(std::size_t count) {
  return keeping([=](std::size_t i) { return i >= count; });
}
inline Model odd() {
  return keeping([](std::size_t i) { return i % 2 == 1; });
}

// Replaces each element that has not failed by what `expand` makes of it.
inline Model expanded(const std::function<ModelStream(const Ints&)>& expand) {
  return [=](const ModelStream& input) {
    ModelStream output;
    for (const Ints& values : input) {
      const ModelStream part = values.empty() ? ModelStream(1) : expand(values);
      output.insert(output.end(), part.begin(), part.end());
    }
    return output;
  };
}

// The values of `rows` one after another, or none if a row has failed.
inline Ints joined(const ModelStream& rows) {
  if (std::ranges::any_of(rows, &Ints::empty)) return {};
  Ints all;
  for (const Ints& row : rows) all.insert(all.end(), row.begin(), row.end());
  return all;
}

inline Model zipped(const Model& left, const Model& right) {
  return [=](const ModelStream& input) {
    const ModelStream a = left(input);
    const ModelStream b = right(input);
    ModelStream output;
    for (std::size_t i = 0; i < std::min(a.size(), b.size()); ++i)
      output.push_back(joined({a[i], b[i]}));
    return output;
  };
}

inline Model concatenated(const Model& left, const Model& right) {
  return [=](const ModelStream& input) {
    ModelStream output = left(input);
    std::ranges::copy(right(input), std::back_inserter(output));
    return output;
  };
}

inline ModelStream counted(const ModelStream& input) {
  ModelStream output;
  for (std::int64_t i = 0; i < std::ssize(input); ++i) output.push_back({i});
  return output;
}

inline ModelStream without_errors(ModelStream input) {
  std::erase(input, Ints{});
  return input;
}

inline ModelStream running_sum(ModelStream input) {
  std::int64_t sum = 0;
  for (Ints& values : input) {
    if (!values.empty()) values[0] = sum += values[0];
  }
  return input;
}

inline Model until(std::int64_t value) {
  return [=](const ModelStream& input) {
    return ModelStream(input.begin(), std::ranges::find(input, Ints{value}));
  };
}

// n stands for n % 4 numbers from 10 n on.
inline Ints run_of(std::int64_t n) {
  Ints run(n % 4);
  std::iota(run.begin(), run.end(), 10 * n);
  return run;
}

inline ModelStream one_by_one(const Ints& values) {
  ModelStream output;
  for (const std::int64_t value : values) output.push_back({value});
  return output;
}

// Of run_of(), as tf.data does it.
inline Model interleaved(std::size_t cycle, std::size_t block) {
  return [=](ModelStream input) {
    std::vector<std::optional<ModelStream>> slots(cycle);
    ModelStream output;
    for (std::size_t turn = 0; !input.empty() || slots != decltype(slots)(cycle); ++turn) {
      std::optional<ModelStream>& slot = slots[turn % cycle];
      if (!slot && !input.empty()) {
        slot = input[0].empty() ? ModelStream(1) : one_by_one(run_of(input[0][0]));
        input.erase(input.begin());
      }
      if (!slot) continue;
      const auto end = slot->begin() + std::min(block, slot->size());
      output.insert(output.end(), slot->begin(), end);
      if (slot->size() < block) {
        slot.reset();
      } else {
        slot->erase(slot->begin(), end);
      }
    }
    return output;
  };
}

inline Model windowed(std::size_t size, std::size_t shift, std::size_t stride, bool drop) {
  return [=](const ModelStream& input) {
    ModelStream output;
    for (std::size_t start = 0; start < input.size(); start += shift) {
      ModelStream rows;
      for (std::size_t i = start; i < input.size() && rows.size() < size; i += stride)
        rows.push_back(input[i]);
      if (!drop || rows.size() == size) output.push_back(joined(rows));
    }
    return output;
  };
}

inline Model batched_in_turn(const std::vector<std::size_t>& sizes) {
  return [=](const ModelStream& input) {
    ModelStream output;
    for (auto row = input.begin(); row != input.end();) {
      const auto end =
          row + std::min<std::size_t>(sizes[output.size() % sizes.size()], input.end() - row);
      output.push_back(joined({std::exchange(row, end), end}));
    }
    return output;
  };
}

// Rows are padded with -1.
inline Ints padded(ModelStream rows) {
  std::size_t longest = 0;
  for (const Ints& row : rows) longest = std::max(longest, row.size());
  for (Ints& row : rows) row.resize(row.empty() ? 0 : longest, -1);
  return joined(rows);
}

inline ModelStream padded_in_threes(const ModelStream& input) {
  ModelStream output;
  for (std::size_t i = 0; i < input.size(); i += 3) {
    output.push_back(padded({input.begin() + i, input.begin() + std::min(i + 3, input.size())}));
  }
  return output;
}

// Lengths below 3 go in twos, and the others in threes.
inline ModelStream bucketed(const ModelStream& input) {
  ModelStream output;
  std::array<ModelStream, 2> buckets;
  for (const Ints& row : input) {
    if (row.empty()) {
      output.emplace_back();
      continue;
    }
    const std::size_t index = row.size() < 3 ? 0 : 1;
    buckets[index].push_back(row);
    if (buckets[index].size() == index + 2)
      output.push_back(padded(std::exchange(buckets[index], {})));
  }
  for (const ModelStream& rest : buckets) {
    if (!rest.empty()) output.push_back(padded(rest));
  }
  return output;
}

// Into rows of 5, padded with -1.
inline Model packed(bool split) {
  return [=](const ModelStream& input) {
    ModelStream output;
    Ints row;
    const auto flush = [&] {
      row.resize(5, -1);
      output.push_back(std::exchange(row, {}));
    };
    for (const Ints& sequence : input) {
      if (sequence.empty()) output.emplace_back();
      if (!split && row.size() + sequence.size() > 5) flush();
      for (const std::int64_t token : sequence) {
        row.push_back(token);
        if (row.size() == 5) flush();
      }
    }
    if (!row.empty()) flush();
    return output;
  };
}

// The first of two replicas' shares of batches of 3, when only its own rows can fail it.
inline ModelStream first_share(const ModelStream& input) {
  ModelStream output;
  for (std::size_t i = 0; i < input.size(); i += 3) {
    output.push_back(
        joined({input.begin() + i, input.begin() + i + (i + 3 <= input.size() ? 2 : 1)}));
  }
  return output;
}

}  // namespace headrace::testing
