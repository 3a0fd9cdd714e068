#include "tests/support/helpers.h"

#include <chrono>
#include <cstdlib>
#include <fstream>
#include <mutex>
#include <stdexcept>
#include <thread>

#include "core/warnings.h"

namespace headrace::testing {
namespace {

std::mutex warnings_mutex;
Strings warnings;

}  // namespace

Warnings::Warnings() {
  take();
  internal::set_warning_handler([](const std::string& message) {
    const std::lock_guard lock(warnings_mutex);
    warnings.push_back(message);
  });
}

Warnings::~Warnings() { internal::set_warning_handler(nullptr); }

Strings Warnings::take() {
  const std::lock_guard lock(warnings_mutex);
  return std::exchange(warnings, {});
}

std::string saved_after(const Dataset& dataset, std::size_t count) {
  Iterator iterator = dataset.iterator(0);
  drain(iterator, count);
  return iterator.save();
}

Tensor draw(const Element& /*element*/, Rng& rng) {
  return Tensor::scalar(static_cast<std::int64_t>(rng.bits()));
}

std::function<Element(const Element&)> failing_at(std::int64_t bad) {
  return [bad](const Element& element) {
    if (value_of(element) == bad) throw Error(Code::kDataLoss, "injected");
    return element;
  };
}

Element next_of(Iterator& iterator) {
  Element element;
  if (!iterator.next(element)) throw std::logic_error("the stream ended early");
  return element;
}

Element first_of(const Dataset& dataset) {
  Iterator iterator = dataset.iterator(0);
  return next_of(iterator);
}

Ints ints(Iterator iterator) {
  Ints values;
  for (const Element& element : iterator) {
    for (const std::int64_t value : element.tensor().values<std::int64_t>())
      values.push_back(value);
  }
  return values;
}

Ints ints(const Dataset& dataset) { return ints(dataset.iterator(0)); }

std::string contents(const Element& element) {
  std::string text = element.to_string();
  for (const Tensor& tensor : element.tensors()) {
    if (tensor.dtype() == DType::kInt64) {
      for (const std::int64_t value : tensor.values<std::int64_t>())
        text.append(" ").append(std::to_string(value));
    } else if (is_string(tensor.dtype())) {
      for (const std::string_view value : tensor.values<std::string_view>())
        text.append(" ").append(value);
    } else {
      const std::string_view bytes(static_cast<const char*>(tensor.raw_data()), tensor.nbytes());
      text += " #" + std::to_string(std::hash<std::string_view>()(bytes));
    }
  }
  return text;
}

Strings drain(Iterator& iterator, std::size_t most) {
  Strings results;
  for (Element element; results.size() < most;) {
    try {
      if (!iterator.next(element)) break;
      results.push_back(contents(element));
    } catch (const std::exception& error) {
      results.push_back(std::string("error: ") + error.what());
    }
  }
  return results;
}

Strings drain(const Dataset& dataset) {
  Iterator iterator = dataset.iterator(0);
  return drain(iterator);
}

Dataset counting_stream(std::int64_t count, std::atomic<std::int64_t>* calls) {
  const auto factory = [=] {
    return [=, next = std::int64_t{0}]() mutable -> std::optional<Element> {
      if (calls != nullptr) {
        ++*calls;
        calls->notify_all();
      }
      if (next == count) return std::nullopt;
      return Tensor::scalar(next++);
    };
  };
  return Dataset::from_generator(factory, TensorSpec{{}, DType::kInt64}, {.repeatable = true});
}

void await(const std::atomic<std::int64_t>& counter, std::int64_t value) {
  for (std::int64_t seen = counter; seen < value; seen = counter) counter.wait(seen);
}

bool eventually(const std::function<bool()>& holds) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (!holds()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::yield();
  }
  return true;
}

Tensor applied(const Op& op, const Tensor& input) {
  return first_of(Dataset::from_tensors(input).map(op)).tensor();
}

Op own_address() {
  class OwnAddress final : public Operation {
   public:
    std::string name() const override { return "own_address"; }
    TensorSpec output_spec(const TensorSpec& /*input*/) const override {
      return {{3}, DType::kInt64};
    }
    Tensor apply(const Tensor& /*input*/, OpContext& context) const override {
      return context.build<std::int64_t>({3}, [](std::span<std::int64_t> out) {
        std::ranges::fill(out, reinterpret_cast<std::intptr_t>(out.data()));
      });
    }
  };

  return Op(std::make_shared<OwnAddress>());
}

TempDir::TempDir() {
  std::string name = std::filesystem::temp_directory_path() / "headrace-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make " + name);
  path_ = name;
}

TempDir::~TempDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string TempDir::write(const std::string& name, std::string_view bytes) const {
  const std::filesystem::path file = path_ / name;
  std::filesystem::create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << bytes;
  return file;
}

std::string idx_file(int type, const Ints& sizes, std::string_view values) {
  std::string file = {0, 0, static_cast<char>(type), static_cast<char>(sizes.size())};
  for (const std::int64_t size : sizes) {
    for (const int shift : {24, 16, 8, 0}) file += static_cast<char>(size >> shift);
  }
  return file.append(values);
}

std::filesystem::path test_data(const std::string& name) {
  const char* root = std::getenv("HEADRACE_TEST_DATA");
  return std::filesystem::path(root != nullptr ? root : "$HEADRACE_TEST_DATA") / name;
}

}  // namespace headrace::testing
