#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "core/type.h"

namespace varve {

// A value that is not NULL, written exactly as PostgreSQL prints it in UTC and ISO style. A column that
// widens to text is rewritten with this, so that its old values read like its new ones. `trim_zeros` drops
// the zeros that a decimal column's scale adds after the point.
std::string text_form(const arrow::Array& values, std::int64_t row, const Type& type, bool trim_zeros);

// An integer such as "-150", divided by ten to the power of `scale`: "-1.50" for a scale of 2.
std::string with_decimal_point(std::string integer, int scale);

// "1.5" for "1.50", and "100" for "100.0".
std::string_view without_trailing_zeros(std::string_view decimal);

}  // namespace varve
