#include "tests/fuzz/targets.h"

#include <sys/mman.h>
#include <unistd.h>

#include <fstream>
#include <sstream>

#include "core/encoding/wire.h"
#include "core/random.h"
#include "io/megatron/megatron_index.h"
#include "io/records/stored_index.h"
#include "runtime/caller.h"
#include "tests/io/files.h"
#include "tests/io/megatron/index_file.h"
#include "tests/support/image_files.h"
#include "tests/support/photos.h"
#include "tests/support/sounds.h"
#include "tools/train/checkpoint_format.h"

namespace headrace::testing {
namespace {

// A file in memory, which the next call overwrites.
std::string file_of(const std::string& bytes) {
  static const std::string path = "/proc/self/fd/" + std::to_string(memfd_create("input", 0));
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

// Reads on past errors, and then throws the first.
void read_all(Iterator iterator) {
  std::exception_ptr first;
  for (int count = 0; count < 300; ++count) {
    try {
      const std::optional<Element> element = iterator.next();
      if (!element) break;
      internal::WireWriter().element(*element);  // It touches every byte.
    } catch (const Error&) {
      if (!first) first = std::current_exception();
    }
  }
  if (first) std::rethrow_exception(first);
}

// On this thread alone, so that coverage is a function of the input.
FuzzTarget reading(const std::function<Iterator(const std::string&)>& open, Strings seeds) {
  const auto parse = [open](const std::string& bytes) {
    const internal::InlineScope on_this_thread;
    read_all(open(bytes));
  };
  return {parse, std::move(seeds)};
}

// The length chooses between a stream and an index.
FuzzTarget records(Dataset (*source)(const std::string&, const io::ReadOptions&), Strings seeds) {
  const auto open = [source](const std::string& bytes) {
    const bool index = bytes.size() % 2 == 1 && !bytes.starts_with('\x1F');
    return source(file_of(bytes), {.index = index, .max_record_bytes = 1 << 20}).iterator();
  };
  return reading(open, std::move(seeds));
}

FuzzTarget examples() {
  const io::Features features = {
      {"floats", io::FixedLenFeature{{2}, DType::kFloat32}},
      {"ints", io::VarLenFeature{DType::kInt64}},
      {"text", io::FixedLenFeature{{}, DType::kBytes, Tensor::scalar("")}}};
  const Op parsers[] = {io::parse_example(features),
                        io::parse_example(features, {{"ints", io::VarLenFeature{DType::kInt64}}}),
                        io::parse_example({{"floats", io::FixedLenFeature{{2}, DType::kFloat32}}})};
  const auto open = [parsers](const std::string& bytes) {
    return io::tfrecord(file_of(tfrecord_file({bytes, bytes})))
        .map(parsers[bytes.size() % 3])
        .batch(2)
        .iterator();
  };
  return reading(open, {io::serialize_example(Element::dict({{"floats", std::vector{1.0F, 2.0F}},
                                                             {"ints", Ints{1, -1, 300}},
                                                             {"text", Tensor::scalar("abc")}}))});
}

// The second visit to a JPEG goes through its seek index.
FuzzTarget images() {
  const auto open = [](const std::string& bytes) {
    return Dataset::from_tensors(Tensor::scalar(bytes))
        .repeat(3)
        .map(image::decode({.apply_orientation = bytes.size() % 2 == 0, .max_pixels = 1 << 18}))
        .map(image::random_resized_crop(16))
        .iterator();
  };
  Rng rng(0);
  Strings seeds = four_colour_files();
  seeds.insert(seeds.end(), {encode_jpeg(make_image(40, 72, 3)), encode_jpeg(make_image(17, 9, 1)),
                             random_png({9, 7, 3}, rng)});
  return reading(open, std::move(seeds));
}

// The bytes are both the vocabulary and the text.
FuzzTarget wordpieces() {
  const auto open = [](const std::string& bytes) {
    const Warnings silenced;
    return Dataset::from_tensors(Tensor::scalar(bytes))
        .map(text::wordpiece(file_of(bytes)))
        .iterator();
  };
  return reading(open, {"[UNK]\n[CLS]\n[SEP]\ncaf\n##e\n\xC3\x89\n\xE6\xB0\xB4\nCaf\xC3\xA9!\n"});
}

// The bytes are a position, and get the header and the checksum that let them reach the stages.
FuzzTarget checkpoints() {
  const auto inner = [](const Element& n) { return Dataset::range(value_of(n) & 3); };
  const auto sequence = [](const Element& n) { return Tensor(Ints((value_of(n) & 3) + 1, 1)); };
  const auto length = [](const Element& tokens) {
    return std::ssize(tokens.values<std::int64_t>());
  };
  const Dataset numbers =
      Dataset::sample_from_datasets({counting_stream(20).shuffle(4).interleave(inner, {2}),
                                     Dataset::range(20).shuffle(5).repeat(2).skip(0).take(30)});
  const Dataset dataset = numbers.map(sequence)
                              .bucket_by_sequence_length(length, {3}, {2, 2})
                              .unbatch()
                              .pack(5)
                              .window(2, {.shift = 1});
  constexpr std::size_t kHeader = 32;
  const auto open =
      [dataset, header = saved_after(dataset, 0).substr(0, kHeader)](const std::string& bytes) {
        internal::WireWriter state;
        state.number(internal::stable_hash(state.bytes() = header + bytes));
        return dataset.iterator(state.bytes());
      };
  Strings seeds;
  for (const int position : {0, 1, 7}) {
    const std::string state = saved_after(dataset, position);
    seeds.push_back(state.substr(kHeader, state.size() - kHeader - 8));
  }
  return reading(open, seeds);
}

FuzzTarget sounds() {
  const Op decode = audio::decode({.sample_rate = 16'000, .max_samples = 1 << 18});
  const auto open = [decode](const std::string& bytes) {
    const Dataset clips = Dataset::from_tensors(Tensor::scalar(bytes)).map(decode);
    return (bytes.size() % 2 == 0 ? clips : clips.map(audio::random_crop(100))).iterator();
  };
  Strings seeds;
  for (const SoundFormat format : kSoundFormats)
    seeds.push_back(sound_file(format, tone(440, 8000, 3000), 8000));
  return reading(open, seeds);
}

FuzzTarget caches() {
  const Dataset rows =
      Dataset::from_tensor_slices(Element::dict({{"n", Ints{1, 2}}, {"text", Strings{"a", "bc"}}}));
  const TempDir folder;
  drain(rows.cache(folder.path() / "cache"));
  const auto open = [rows](const std::string& bytes) {
    return rows.cache(file_of(bytes)).iterator();
  };
  return reading(open,
                 {(std::ostringstream() << std::ifstream(folder.path() / "cache").rdbuf()).str()});
}

// The bytes are a whole file if they start as one, and otherwise parts with checksums that fit.
FuzzTarget trainer_checkpoints() {
  std::string seed;
  const train::ByteSink out = [&](std::string_view bytes) { seed += bytes; };
  train::write_header(out, {"a run", 7});
  for (const char* part : {"some weights", "a position"}) train::write_part(out, part);
  const auto parse = [magic = seed.substr(0, 8)](const std::string& bytes) {
    std::string file = magic;
    for (int i = 0; i < 2; ++i) train::write_part([&](auto more) { file += more; }, bytes);
    train::parse_checkpoint(bytes.starts_with(magic) ? bytes : file);
  };
  return {parse, {seed}};
}

FuzzTarget megatron_indexes() {
  const auto parse = [](const std::string& bytes) {
    const internal::MegatronIndex index(bytes);
    index.data_bytes();
    for (std::int64_t i = 0; i < std::min<std::int64_t>(index.documents(), 300); ++i)
      index.range_of(i);
  };
  return {parse, {megatron_index({2, 1, 3}, {0, 2, 2, 3})}};
}

// The bytes get the magic and the checksum that let them reach the parser. What it accepts must
// name only places within the file, in order.
FuzzTarget stored_indexes() {
  constexpr std::size_t kMagic = 8;
  internal::IndexSubject subject;
  subject.size = 300;
  internal::FileIndex index;
  index.places = {{0, 1}, {7, 2}, {200, 5}};
  index.end = 290;
  const std::string whole = internal::encode_index(subject, index);
  const auto parse = [magic = whole.substr(0, kMagic)](const std::string& bytes) {
    internal::WireWriter file;
    file.number(internal::bulk_hash(file.bytes() = magic + bytes));
    const std::optional<internal::StoredIndex> stored = internal::decode_index(file.bytes());
    if (!stored) throw Error(Code::kDataLoss, "the index is refused");
    const auto& places = stored->index.places;
    if (!std::ranges::is_sorted(places, {}, &internal::Place::offset) ||
        (!places.empty() && places.back().offset > stored->subject.size))
      throw std::logic_error("the index has a place that is out of order, or past the end");
  };
  return {parse, {whole.substr(kMagic, whole.size() - kMagic - 8)}};
}

}  // namespace

const std::map<std::string, FuzzTarget>& fuzz_targets() {
  using Read = const io::ReadOptions&;
  using Path = const std::string&;
  const std::string values(24, '\1');
  static const std::map<std::string, FuzzTarget> targets = {
      {"audio", sounds()},
      {"cache", caches()},
      {"checkpoint", checkpoints()},
      {"csv", records([](Path path, Read read) { return io::csv(path, {.read = read}); },
                      {"a,b,c\n1,2.5,x\n3,4e2,\"y,\"\"\nz\"\n",
                       "\xEF\xBB\xBFTitle\r\n\r\na;b\r\ntrue;-1\r\n"})},
      {"example", examples()},
      {"idx", reading([](Path bytes) { return io::idx(file_of(bytes)).iterator(); },
                      {idx_file(0x0B, {2, 3, 2}, values)})},
      {"image", images()},
      {"index", stored_indexes()},
      {"jsonl", records([](Path path, Read read) { return io::jsonl(path, {.read = read}); },
                        {R"({"a": [[1, 2]], "b": {"c": "\u00e9", "d": [{"e": 1.5}]}, "f": true})"
                         "\n"})},
      {"megatron", megatron_indexes()},
      {"npy",
       reading([](Path bytes) { return io::npy(file_of(bytes)).batch(2).iterator(); },
               {npy_file("<i2", "(2, 3, 2)", values), npy_file(">f4", "(3, 2)", values, true)})},
      {"text_lines", records([](Path path, Read read) { return io::text_lines(path, read); },
                             {"a\r\n\nb", gzipped("a\nb\n")})},
      {"tfrecord", records([](Path path, Read read) { return io::tfrecord(path, read); },
                           {tfrecord_file({"one", "", "three"}), gzipped(tfrecord_file({"one"}))})},
      {"train_dir", trainer_checkpoints()},
      {"webdataset",
       records([](Path path, Read read) { return io::webdataset(path, {.read = read}); },
               {tar_file({{"a/1.txt", "one"}, {"a/1.cls", "1"}, {"2.txt", "two"}})})},
      {"wordpiece", wordpieces()},
  };
  return targets;
}

}  // namespace headrace::testing
