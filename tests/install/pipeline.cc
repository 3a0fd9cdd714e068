// A user's program, which goes through every part of the library and so needs every dependency.
#include <headrace/headrace.h>

#include <fstream>
#include <iostream>

namespace hr = headrace;

namespace {

// A PNG file of one red pixel.
constexpr char kPhoto[] =
    "\x89\x50\x4E\x47\x0D\x0A\x1A\x0A\x00\x00\x00\x0D\x49\x48\x44\x52\x00\x00\x00\x01\x00\x00\x00"
    "\x01\x08\x02\x00\x00\x00\x90\x77\x53\xDE\x00\x00\x00\x0C\x49\x44\x41\x54\x78\x9C\x63\xF8\xCF"
    "\xC0\x00\x00\x03\x01\x01\x00\xC9\xFE\x92\xEF\x00\x00\x00\x00\x49\x45\x4E\x44\xAE\x42\x60\x82";

void write_files() {
  std::ofstream("vocab.txt") << "[UNK]\n[CLS]\n[SEP]\nred\n";
  hr::io::TFRecordWriter writer("rows.tfrecord", hr::io::Compression::kGzip);
  for (int row = 0; row < 8; ++row) {
    writer.write(hr::io::serialize_example(
        hr::Element::dict({{"image", hr::Tensor::scalar({kPhoto, sizeof(kPhoto) - 1})},
                           {"text", hr::Tensor::scalar("Red")}})));
  }
}

}  // namespace

int main() {
  write_files();
  const hr::io::FixedLenFeature bytes{{}, hr::DType::kBytes};
  const hr::Dataset batches = hr::io::tfrecord("rows.tfrecord")
                                  .map(hr::io::parse_example({{"image", bytes}, {"text", bytes}}))
                                  .map(hr::image::decode().on("image"))
                                  .map(hr::image::resize(2).on("image"))
                                  .map(hr::text::wordpiece("vocab.txt").on("text"))
                                  .batch(4);
  hr::Iterator first = batches.iterator();
  first.next();
  int count = 0;
  for (const hr::Element& batch : batches.iterator(first.save())) {
    if (batch["image"].values<std::uint8_t>()[0] != 255) return 1;
    if (batch["text"].values<std::int64_t>()[1] != 3) return 1;
    ++count;
  }
  std::cout << batches.to_device(hr::Device::best()).iterator().next()->to_string() << '\n';
  try {
    hr::Device::cuda(1000);
  } catch (const hr::Error& error) {  // Its type has crossed from the library.
    std::cout << error.what() << '\n';
    return count == 1 ? 0 : 1;
  }
  return 1;
}
