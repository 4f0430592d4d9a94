#include "core/text_form.h"

#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <absl/time/civil_time.h>
#include <arrow/array/array_binary.h>
#include <arrow/array/array_decimal.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>
#include <arrow/util/decimal.h>

#include <charconv>
#include <chrono>
#include <cmath>
#include <format>
#include <limits>
#include <utility>

#include "core/time.h"

namespace varve {
namespace {

// The significant digits of a positive number in scientific notation.
std::string digits_of(std::string_view scientific) {
  std::string digits(scientific.substr(0, scientific.find('e')));
  std::erase(digits, '.');
  return digits.substr(0, digits.find_last_not_of('0') + 1);
}

// Whether `scientific` is nearer to `value` than to either neighbour. A tie would read back as `value` too,
// but PostgreSQL never prints one: 1e23 comes out as 9.999999999999999e+22.
template <class Float>
bool names_only(std::string_view scientific, Float value) {
  Float read = 0;
  std::from_chars(scientific.begin(), scientific.end(), read);
  if (read != value) return false;
  if (value < std::ldexp(Float{1}, std::numeric_limits<Float>::digits))
    return true;  // No tie is short enough here.
  const auto ties_towards = [&](Float side) {
    const long double halfway = (static_cast<long double>(value) + std::nextafter(value, side)) / 2;
    return digits_of(std::format("{:.48e}", halfway)) == digits_of(scientific);
  };
  return !ties_towards(0) && !ties_towards(std::numeric_limits<Float>::infinity());
}

template <class Float>
std::string float_form(Float value) {
  if (std::isnan(value)) return "NaN";
  if (std::signbit(value)) return "-" + float_form(-value);
  if (std::isinf(value)) return "Infinity";
  if (value == 0) return "0";

  std::string scientific(32, '\0');
  const char* end = std::to_chars(scientific.data(), scientific.data() + scientific.size(), value,
                                  std::chars_format::scientific)
                        .ptr;
  scientific.resize(end - scientific.data());
  for (std::size_t places = digits_of(scientific).size(); !names_only(scientific, value); ++places) {
    scientific = std::format("{:.{}e}", value, places);
  }

  const int exponent = std::stoi(scientific.substr(scientific.find('e') + 1));
  if (exponent < -4 || exponent >= std::numeric_limits<Float>::digits10) return scientific;
  const std::string digits = digits_of(scientific);
  const int scale = static_cast<int>(digits.size()) - 1 - exponent;
  return scale < 0 ? digits + std::string(-scale, '0') : with_decimal_point(digits, scale);
}

// The hours may pass 24.
std::string clock_form(Duration time) {
  const std::chrono::hh_mm_ss clock(time);
  const std::string text =
      std::format("{:02}:{:02}:{:02}.{:06}", clock.hours().count(), clock.minutes().count(),
                  clock.seconds().count(), clock.subseconds().count());
  return std::string(without_trailing_zeros(text));
}

// The era goes last, after any time of day.
std::string date_form(std::int64_t days, std::string_view time_of_day) {
  const absl::CivilDay day = absl::CivilDay(1970, 1, 1) + days;
  const bool bc = day.year() <= 0;
  return std::format("{:04}-{:02}-{:02}{}{}", bc ? 1 - day.year() : day.year(), day.month(), day.day(),
                     time_of_day, bc ? " BC" : "");
}

std::string infinity_form(std::int64_t sign) { return sign < 0 ? "-infinity" : "infinity"; }

std::string date_form(std::int32_t days) {
  return days == infinite_date || days == -infinite_date ? infinity_form(days) : date_form(days, "");
}

std::string timestamp_form(std::int64_t value, std::string_view zone) {
  if (value == infinite_timestamp || value == -infinite_timestamp) return infinity_form(value);
  const auto days = std::chrono::floor<std::chrono::days>(Duration(value));
  return date_form(days.count(), absl::StrCat(" ", clock_form(Duration(value) - days), zone));
}

std::string interval_form(const arrow::MonthDayNanoIntervalType::MonthDayNanos& interval) {
  std::string text;
  bool after_negative = false;
  const auto add = [&](bool negative, std::string_view part) {
    absl::StrAppend(&text, text.empty() ? "" : " ", after_negative && !negative ? "+" : "", part);
    after_negative = negative;
  };
  const auto add_count = [&](std::int32_t count, std::string_view unit) {
    if (count != 0) add(count < 0, absl::StrCat(count, " ", unit, count == 1 ? "" : "s"));
  };
  add_count(interval.months / 12, "year");
  add_count(interval.months % 12, "mon");
  add_count(interval.days, "day");
  const Duration time(interval.nanoseconds / 1000);
  if (time.count() != 0 || text.empty())
    add(time.count() < 0, (time.count() < 0 ? "-" : "") + clock_form(time));
  return text;
}

std::string uuid_form(std::string_view bytes) {
  std::string text = absl::BytesToHexString(bytes);
  for (const std::size_t dash : {8, 13, 18, 23}) text.insert(dash, 1, '-');
  return text;
}

std::string quoted_element(const std::string& element) {
  const bool bare = !element.empty() && !absl::EqualsIgnoreCase(element, "NULL") &&
                    element.find_first_of("\"\\{}, \t\n\r\v\f") == std::string::npos;
  return bare ? element
              : absl::StrCat("\"", absl::StrReplaceAll(element, {{"\\", "\\\\"}, {"\"", "\\\""}}), "\"");
}

std::string list_form(const arrow::ListArray& lists, std::int64_t row, Type element, bool trim_zeros) {
  element.list = false;
  const arrow::Array& elements = *lists.values();
  std::string text = "{";
  for (std::int64_t i = lists.value_offset(row); i < lists.value_offset(row + 1); ++i) {
    if (i > lists.value_offset(row)) text += ',';
    text += elements.IsNull(i) ? "NULL" : quoted_element(text_form(elements, i, element, trim_zeros));
  }
  return text + "}";
}

template <class Array>
auto value_at(const arrow::Array& values, std::int64_t row) {
  return static_cast<const Array&>(values).Value(row);
}

}  // namespace

std::string text_form(const arrow::Array& values, std::int64_t row, const Type& type, bool trim_zeros) {
  if (type.list) return list_form(static_cast<const arrow::ListArray&>(values), row, type, trim_zeros);
  switch (type.kind) {
    case TypeKind::boolean:
      return value_at<arrow::BooleanArray>(values, row) ? "t" : "f";
    case TypeKind::int16:
      return std::to_string(value_at<arrow::Int16Array>(values, row));
    case TypeKind::int32:
      return std::to_string(value_at<arrow::Int32Array>(values, row));
    case TypeKind::int64:
      return std::to_string(value_at<arrow::Int64Array>(values, row));
    case TypeKind::float32:
      return float_form(value_at<arrow::FloatArray>(values, row));
    case TypeKind::float64:
      return float_form(value_at<arrow::DoubleArray>(values, row));
    case TypeKind::decimal: {
      const arrow::Decimal128 unscaled(value_at<arrow::Decimal128Array>(values, row));
      const std::string text = with_decimal_point(unscaled.ToIntegerString(), type.scale);
      return std::string(trim_zeros ? without_trailing_zeros(text) : text);
    }
    case TypeKind::text:
    case TypeKind::json:
      return std::string(value_at<arrow::BinaryArray>(values, row));
    case TypeKind::bytes:
      return "\\x" + absl::BytesToHexString(value_at<arrow::BinaryArray>(values, row));
    case TypeKind::uuid:
      return uuid_form(static_cast<const arrow::FixedSizeBinaryArray&>(values).GetView(row));
    case TypeKind::date:
      return date_form(value_at<arrow::Date32Array>(values, row));
    case TypeKind::time:
      return clock_form(Duration(value_at<arrow::Time64Array>(values, row)));
    case TypeKind::timestamp:
      return timestamp_form(value_at<arrow::TimestampArray>(values, row), "");
    case TypeKind::timestamp_tz:
      return timestamp_form(value_at<arrow::TimestampArray>(values, row), "+00");
    case TypeKind::interval:
      return interval_form(value_at<arrow::MonthDayNanoIntervalArray>(values, row));
  }
  std::unreachable();
}

std::string with_decimal_point(std::string integer, int scale) {
  if (scale == 0) return integer;
  const int sign = integer.starts_with('-') ? 1 : 0;
  const int missing = scale + 1 - (static_cast<int>(integer.size()) - sign);
  if (missing > 0) integer.insert(sign, missing, '0');
  integer.insert(integer.size() - scale, 1, '.');
  return integer;
}

std::string_view without_trailing_zeros(std::string_view decimal) {
  if (!decimal.contains('.')) return decimal;
  decimal = decimal.substr(0, decimal.find_last_not_of('0') + 1);
  if (decimal.ends_with('.')) decimal.remove_suffix(1);
  return decimal;
}

}  // namespace varve
