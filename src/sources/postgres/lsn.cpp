#include "sources/postgres/lsn.h"

#include <absl/strings/numbers.h>

#include <format>

#include "core/error.h"

namespace varve::postgres {

Lsn parse_lsn(std::string_view text) {
  const auto slash = text.find('/');
  std::uint32_t high = 0;
  std::uint32_t low = 0;
  if (slash == std::string_view::npos || !absl::SimpleHexAtoi(text.substr(0, slash), &high) ||
      !absl::SimpleHexAtoi(text.substr(slash + 1), &low)) {
    throw Error(ErrorKind::bug, std::format("'{}' is not a PostgreSQL log position", text));
  }
  return (Lsn{high} << 32U) | low;
}

Position format_lsn(Lsn lsn) { return std::format("{:X}/{:X}", lsn >> 32U, lsn & 0xFFFF'FFFFU); }

}  // namespace varve::postgres
