#include "core/errors.h"

#include <cerrno>
#include <system_error>
#include <utility>

#include "core/urls.h"

namespace headrace {
namespace {

std::string compose(const std::string& stage, const std::string& cause, const Origin& origin) {
  std::string text = stage.empty() ? cause : absl::StrCat(stage, ": ", cause);
  const std::string place = internal::describe(origin);
  if (!place.empty()) absl::StrAppend(&text, " (", place, ")");
  return text;
}

std::string without_secrets_in(std::string cause) {
  cause = internal::without_secrets(cause);
  return cause;
}

Origin without_secrets_in(Origin origin) {
  origin.file = internal::path_without_secrets(origin.file);
  return origin;
}

Code code_of(int number) {
  switch (number) {
    case ENOENT:
    case ENOTDIR:
      return Code::kNotFound;
    case EACCES:
    case EPERM:
    case EROFS:
      return Code::kPermissionDenied;
    case EMFILE:
    case ENFILE:
    case ENOMEM:
    case EAGAIN:
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
      return Code::kResourceExhausted;
    default:
      return Code::kUnavailable;
  }
}

}  // namespace

struct Error::Details {
  Code code;
  std::string cause;
  std::string stage;
  Origin origin;
};

Error::Error(Code code, std::string cause, std::string stage, Origin origin)
    : std::runtime_error(compose(stage, without_secrets_in(cause), without_secrets_in(origin))),
      details_(std::make_shared<Details>(Details{code, without_secrets_in(std::move(cause)),
                                                 std::move(stage),
                                                 without_secrets_in(std::move(origin))})) {}

Code Error::code() const noexcept { return details_->code; }
const std::string& Error::cause() const noexcept { return details_->cause; }
const std::string& Error::stage() const noexcept { return details_->stage; }
const Origin& Error::origin() const noexcept { return details_->origin; }

namespace internal {

void fail_system(int number, std::string_view action) {
  fail(code_of(number), action, ": ", std::generic_category().message(number));
}

Error located(const Error& error, std::string_view stage, Origin origin) {
  if (!describe(error.origin()).empty()) origin = error.origin();
  return {error.code(), error.cause(), error.stage().empty() ? std::string(stage) : error.stage(),
          std::move(origin)};
}

std::string describe(const Origin& origin) {
  if (origin.unit != Origin::Unit::kElement) {
    return absl::StrCat(origin.file, origin.unit == Origin::Unit::kLine ? ", line " : ", record ",
                        origin.index);
  }
  if (!origin.file.empty()) return origin.file;
  return origin.index < 0 ? "" : absl::StrCat("element ", origin.index);
}

}  // namespace internal
}  // namespace headrace
