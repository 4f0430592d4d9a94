#pragma once

#include <memory>

#include "destinations/warehouse/dialect.h"

namespace varve::warehouse {

// The name under which the file is attached, whatever the file is called. DuckDB would otherwise name it
// after the file, and find `shop.orders` ambiguous in a `shop.duckdb` that has a schema `shop`.
inline constexpr const char* duckdb_catalog = "_varve_file";

std::unique_ptr<Dialect> duckdb_dialect();

}  // namespace varve::warehouse
