#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <string>

#include "core/type.h"

namespace varve {

// A value that is not NULL, written exactly as PostgreSQL prints it in UTC and ISO style. A column that widens to text
// is rewritten with this, so that its old values read like its new ones.
// `trim_zeros` drops the zeros that a decimal column's scale adds after the point.
std::string text_form(const arrow::Array& values, std::int64_t row, const Type& type, bool trim_zeros);

}  // namespace varve
