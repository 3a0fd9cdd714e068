// A parallel map, batches, and a checkpoint in the middle of the epoch.
#include <headrace/headrace.h>

#include <iostream>

namespace hr = headrace;

void print(const hr::Element& batch) {
  for (const std::int64_t value : batch.tensor().values<std::int64_t>()) std::cout << value << ' ';
  std::cout << '\n';
}

int main() {
  const auto square = [](const hr::Element& element) {
    const auto i = element.tensor().item<std::int64_t>();
    return hr::Tensor::scalar(i * i);
  };
  const hr::Dataset squares =
      hr::Dataset::range(10).map(square, {.num_parallel_calls = hr::kAutotune}).batch(4).prefetch();

  hr::Iterator iterator = squares.iterator();
  if (const std::optional<hr::Element> batch = iterator.next()) print(*batch);
  const std::string state = iterator.save();

  std::cout << "resumed\n";
  for (const hr::Element& batch : squares.iterator(state)) print(batch);
}
