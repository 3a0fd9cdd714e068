#include "runtime/item.h"

#include <typeinfo>
#include "core/urls.h"

#include "core/errors.h"
#include "core/tensors.h"

namespace headrace::internal {
namespace {

// A unit shares one number with a small `value`.
void write_with_unit(WireWriter& out, std::uint8_t value, Origin::Unit unit) {
  out.number(static_cast<std::uint64_t>(unit) << 8 | value);
}

std::uint8_t read_with_unit(WireReader& in, std::uint8_t most, Origin::Unit& unit) {
  const std::uint64_t number =
      in.number(static_cast<std::uint64_t>(Origin::Unit::kLine) << 8 | most);
  unit = static_cast<Origin::Unit>(number >> 8);
  WireReader::expect((number & 0xFF) <= most);
  return number & 0xFF;
}

void write_error(WireWriter& out, const Error& error) {
  write_with_unit(out, static_cast<std::uint8_t>(error.code()), error.origin().unit);
  out.string(error.cause());
  out.string(error.stage());
  out.string(error.origin().file);
  out.number(error.origin().index);
}

std::exception_ptr read_error(WireReader& in) {
  Origin::Unit unit{};
  const Code code{read_with_unit(in, static_cast<std::uint8_t>(Code::kOutOfRange), unit)};
  std::string cause(in.string());
  std::string stage(in.string());
  Origin origin{std::string(in.string()), static_cast<std::int64_t>(in.number()), unit};
  return std::make_exception_ptr(
      Error(code, std::move(cause), std::move(stage), std::move(origin)));
}

}  // namespace

void Item::fail_in(std::string_view stage) noexcept {
  error = current_error(stage, from);
  Tensors::clear(element);
}

Error Item::as_error() const {
  try {
    std::rethrow_exception(error);
  } catch (const Error& own) {
    return own;
  } catch (const std::exception& other) {
    return {Code::kInvalidArgument, other.what(), {}, from.origin()};
  } catch (...) {
    return {Code::kInvalidArgument, "a function threw an exception", {}, from.origin()};
  }
}

std::exception_ptr current_error(std::string_view stage, const Provenance& from) noexcept {
  try {
    try {
      throw;
    } catch (const Error& error) {
      if (typeid(error) != typeid(Error)) throw;
      throw located(error, stage, from.origin());
    }
  } catch (...) {
    return std::current_exception();
  }
}

void write_item(WireWriter& out, const Item& item) {
  out.number(item.key.low);
  out.number(item.key.high);
  out.number(item.from.index);
  out.string(path_without_secrets(item.from.file));
  write_with_unit(out, item.error ? 1 : 0, item.from.unit);
  if (item.error) {
    write_error(out, item.as_error());
  } else {
    out.element(item.element);
  }
}

Item read_item(WireReader& in) {
  Item item;
  item.key = {in.number(), in.number()};
  item.from.index = static_cast<std::int64_t>(in.number());
  if (const std::string_view file = in.string(); !file.empty())
    item.from.set_file(Tensor::scalar(file));
  if (read_with_unit(in, 1, item.from.unit) == 1) {
    item.error = read_error(in);
  } else {
    item.element = in.element();
  }
  return item;
}

}  // namespace headrace::internal
