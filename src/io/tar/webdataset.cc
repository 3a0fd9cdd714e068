#include <algorithm>
#include <ranges>
#include <set>

#include "absl/strings/ascii.h"
#include "core/encoding/utf8.h"
#include "core/random.h"
#include "core/tensors.h"
#include "io/columns/columns.h"
#include "io/columns/values.h"
#include "io/records/records.h"
#include "io/records/unpacking/archive.h"
#include "io/tar/tar_reader.h"

namespace headrace {
namespace internal {
namespace {

constexpr char kKey[] = "__key__";
constexpr std::size_t kMarkedBytes = 32;  // Of each member. See Record::mark.

// What to make of the members.
struct SampleRules {
  // For the members with this extension, or null if nothing was said of them.
  const Column* column(const std::string& extension) const {
    const auto named = [&](const Column& one) {
      return equal_but_for_case(one.path[0], extension);
    };
    const auto found = std::ranges::find_if(columns, named);
    return found != columns.end() ? &*found : nullptr;
  }

  std::vector<Column> columns;
  bool only_columns;
  SizeLimit limit;
};

struct Member {
  std::string key;
  std::string extension;
  std::int64_t size;
  bool is_link;
  bool is_sparse;
};

// Nothing for what is no part of a sample, such as a hidden file or the archive's own notes.
std::optional<Member> member_of_sample(const Archive::Member& member) {
  const std::string& name = member.name;
  const std::size_t base = name.rfind('/') + 1;
  const std::size_t dot = name.find('.', base);
  const std::string_view top = std::string_view(name).substr(0, name.find('/'));
  const bool notes = top.size() >= 4 && top.starts_with("__") && top.ends_with("__");
  if (!(member.is_file || member.is_link) || notes || dot == std::string::npos || dot == base)
    return std::nullopt;
  return Member{name.substr(0, dot), absl::AsciiStrToLower(name.substr(dot + 1)), member.size,
                member.is_link, member.is_sparse};
}

class SampleScanner final : public Scanner {
 public:
  SampleScanner(Input& input, std::int64_t number, const SampleRules& rules)
      : input_(input),
        rules_(rules),
        place_{input.offset(), number},
        archive_(input),
        next_(next_member()) {}

  bool scan(Chunk& chunk) override {
    if (!next_) return false;
    const std::string key = next_->key;
    Record record{.place = place_, .mark = stable_hash(key)};
    fields_.clear();
    if (!rules_.only_columns || rules_.column(kKey) != nullptr)
      add(kKey, Tensors::as(DType::kText, Tensor::scalar(key)));
    std::uint64_t size = 0;
    bool has_link = false;
    pass_sample([&](const Member& member) {
      if (rules_.only_columns && rules_.column(member.extension) == nullptr) return;
      has_link |= member.is_link;
      rules_.limit.check(size += member.size, "the sample");
      Tensor bytes = read(member);
      record.mark = stable_hash(bytes.item<std::string_view>().substr(0, kMarkedBytes),
                                record.mark + member.size);
      add(member.extension, std::move(bytes));
    });
    Element& element = chunk.elements.emplace_back();
    try {
      if (has_link)
        fail(Code::kInvalidArgument,
             "a member is only a link; make the file with tar --dereference --hard-dereference");
      assemble(element);
    } catch (const Error& error) {
      record.error = std::make_exception_ptr(
          Error(error.code(), absl::StrCat("in sample ", excerpt(key, 200), ", ", error.cause())));
    }
    chunk.records.push_back(std::move(record));
    return true;
  }

  bool pass(Chunk& chunk) override {
    if (!next_) return false;
    const Place place = place_;
    pass_sample([](const Member& /*member*/) {});
    chunk.records.push_back({place});
    return true;
  }

  Place place() const override { return place_; }

 private:
  using Field = std::pair<std::string, Tensor>;

  // Only the next sample's header, or the archive's end, shows that a sample is whole.
  void pass_sample(const auto& visit) {
    for (const std::string key = next_->key; next_ && next_->key == key; next_ = next_member()) {
      visit(*next_);
    }
    place_ = {archive_.header_offset(), place_.number + 1};
  }

  std::optional<Member> next_member() {
    while (const std::optional<Archive::Member> entry = archive_.next()) {
      if (std::optional<Member> member = member_of_sample(*entry)) return member;
    }
    return std::nullopt;
  }

  // Memory grows with what arrives, not with what the header claims.
  Tensor read(const Member& member) {
    constexpr std::int64_t kTrusted = 4 << 20;
    constexpr std::int64_t kWorthBypassing = 16 << 10;
    // The rest of a large member goes straight from the file to its place, and the archive skips
    // it.
    const std::int64_t from_archive =
        member.size < kWorthBypassing || member.is_sparse ? member.size : archive_.buffered();
    Tensor bytes;
    std::int64_t filled = 0;
    do {
      const std::int64_t room = std::min(member.size, std::max(kTrusted, 4 * filled));
      Tensor larger = allocate(input_.memory(), {{room}, DType::kUInt8});
      char* out = reinterpret_cast<char*>(Tensors::writable(larger));
      std::copy_n(static_cast<const char*>(bytes.raw_data()), filled, out);
      bytes = std::move(larger);
      while (filled < std::min(room, from_archive)) {
        const std::size_t count = archive_.read({out + filled, out + std::min(room, from_archive)});
        if (count == 0) fail(Code::kDataLoss, "the file is cut short");
        filled += static_cast<std::int64_t>(count);
      }
      input_.read({out + std::exchange(filled, room), out + room});
    } while (filled < member.size);
    return Tensors::bytes(text_of(bytes), bytes);
  }

  void add(const std::string& extension, Tensor bytes) {
    const Column* column = rules_.column(extension);
    fields_.emplace_back(column != nullptr ? column->path[0] : extension, std::move(bytes));
  }

  void assemble(Element& out) {
    for (const Column& column : rules_.columns) {
      const auto field = std::ranges::find(fields_, column.path[0], &Field::first);
      if (field == fields_.end()) {
        if (rules_.only_columns || column.fallback) add(column.path[0], column.value_if_missing());
      } else if (column.dtype == DType::kText) {
        if (column.path[0] != kKey) check_utf8(field->second.item<std::string_view>());
        field->second = Tensors::as(DType::kText, field->second);
      } else if (column.dtype == DType::kBytes) {
        field->second = Tensors::as(DType::kBytes, field->second);
      } else {
        field->second = number_from(field->second.item<std::string_view>(), column);
      }
    }
    std::ranges::sort(fields_, {}, &Field::first);
    const auto twin = std::ranges::adjacent_find(fields_, {}, &Field::first);
    if (twin != fields_.end())
      fail(Code::kInvalidArgument, "more than one member is ", excerpt(twin->first));
    std::ranges::move(std::views::values(fields_), Tensors::reset(out, structure()).begin());
  }

  static Tensor number_from(std::string_view text, const Column& column) {
    const Tensor number = Tensors::allocate({{}, *column.dtype});
    if (parse_number(text, *column.dtype, '.', Tensors::writable(number))) return number;
    fail(Code::kInvalidArgument, quoted_name(column.name()), " is ", name_of(*column.dtype),
         ", which cannot hold ", excerpt(text));
  }

  // Samples are mostly alike, and finding a structure takes a lock.
  const Structure& structure() {
    if (!std::ranges::equal(fields_, structure_->children(), {}, &Field::first,
                            &Structure::Child::name)) {
      std::vector<Structure::Child> children;
      for (const auto& [name, value] : fields_) {
        check_name(name);
        children.push_back({name, &Structure::tensor()});
      }
      structure_ = Tensors::structure(Structure::Kind::kDict, std::move(children));
    }
    return *structure_;
  }

  Input& input_;
  const SampleRules& rules_;
  Place place_;
  TarReader archive_;
  std::optional<Member> next_;  // Whose header has been read.
  std::vector<Field> fields_;
  StructureRef structure_ = &Structure::tensor();
};

class TarCodec final : public Codec {
 public:
  explicit TarCodec(SampleRules rules) : rules_(std::move(rules)) {}

  std::unique_ptr<Scanner> scanner(Input& input, std::int64_t number) const override {
    return std::make_unique<SampleScanner>(input, number, rules_);
  }

  void decode(Chunk& /*chunk*/, BlockPool& /*memory*/) const override {}

 private:
  SampleRules rules_;
};

// The extensions that the options name.
std::vector<Column> named_columns(const io::WebDatasetOptions& options) {
  std::vector<std::string> names = options.columns;
  if (names.empty()) {
    std::ranges::copy(std::views::keys(options.dtypes), std::back_inserter(names));
    std::ranges::copy(columns_named_in(options.defaults), std::back_inserter(names));
  }
  std::vector<Column> found;
  for (const std::string& name : std::set(names.begin(), names.end())) {
    Column& column = found.emplace_back(Column{{name}});
    const auto fallback = options.defaults.find(name);
    const bool is_number =
        fallback != options.defaults.end() && !is_string(fallback->second.dtype());
    if (!is_number) column.dtype = name == kKey ? DType::kText : DType::kBytes;
  }
  return choose_columns(std::move(found), {}, options.dtypes, options.defaults);
}

}  // namespace
}  // namespace internal

using namespace internal;

Dataset io::webdataset(const Files& files, const WebDatasetOptions& options) {
  return read_records("webdataset", files, options.read, [&](const auto& /*paths*/) {
    const SampleRules rules{
        named_columns(options), !options.columns.empty(), {options.read, SizeLimit::kForBinary}};
    return Format{.identity = identity_of(rules.columns) + (rules.only_columns ? "only" : ""),
                  .format1 = format1_form_of(rules.columns),
                  .spec = rules.only_columns ? std::optional(spec_of(rules.columns)) : std::nullopt,
                  .unit = Origin::Unit::kRecord,
                  .columnar = false,
                  .costly = false,
                  .codec = always(std::make_shared<TarCodec>(rules))};
  });
}

}  // namespace headrace
