// A loop that waits for a serial map, and what explain() says of it.
#include <headrace/headrace.h>

#include <chrono>
#include <iostream>
#include <thread>

namespace hr = headrace;
using namespace std::chrono_literals;

int main() {
  const auto download = [](const hr::Element& index) {
    std::this_thread::sleep_for(5ms);
    return index;
  };
  hr::Iterator batches = hr::Dataset::range(80).map(download).batch(4).iterator();
  while (batches.next()) std::this_thread::sleep_for(2ms);  // The training step.
  std::cout << batches.explain() << '\n';
}
