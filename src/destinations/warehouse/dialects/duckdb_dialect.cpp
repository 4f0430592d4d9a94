#include "destinations/warehouse/dialects/duckdb_dialect.h"

#include <absl/strings/str_replace.h>

#include <format>
#include <utility>

namespace varve::warehouse {
namespace {

std::string scalar_type(const Type& type) {
  switch (type.kind) {
    case TypeKind::boolean:
      return "BOOLEAN";
    case TypeKind::int16:
      return "SMALLINT";
    case TypeKind::int32:
      return "INTEGER";
    case TypeKind::int64:
      return "BIGINT";
    case TypeKind::float32:
      return "FLOAT";
    case TypeKind::float64:
      return "DOUBLE";
    case TypeKind::decimal:
      return std::format("DECIMAL({},{})", type.precision, type.scale);
    case TypeKind::text:
      return "VARCHAR";
    case TypeKind::json:
      return "JSON";
    case TypeKind::bytes:
      return "BLOB";
    case TypeKind::uuid:
      return "UUID";
    case TypeKind::date:
      return "DATE";
    case TypeKind::time:
      return "TIME";
    case TypeKind::timestamp:
      return "TIMESTAMP";
    case TypeKind::timestamp_tz:
      return "TIMESTAMPTZ";
    case TypeKind::interval:
      return "INTERVAL";
  }
  std::unreachable();
}

class DuckDbDialect final : public Dialect {
 public:
  [[nodiscard]] NameRules name_rules() const override {
    return {.default_schema = "main",
            .ignores_case = true,
            .reserved_schemas = {"information_schema", "pg_catalog"},
            .reserved_columns = {row_id()}};
  }

  [[nodiscard]] std::string type(const Type& type) const override {
    return scalar_type(type) + (type.list ? "[]" : "");
  }

  [[nodiscard]] std::string identifier(std::string_view name) const override {
    return '"' + absl::StrReplaceAll(name, {{"\"", "\"\""}}) + '"';
  }
  [[nodiscard]] std::string schema(std::string_view name) const override {
    return std::format("{}.{}", duckdb_catalog, identifier(name));
  }
  [[nodiscard]] std::string temporary(std::string_view name) const override {
    return "temp.main." + identifier(name);
  }

  [[nodiscard]] std::string literal(std::string_view text) const override {
    return '\'' + absl::StrReplaceAll(text, {{"'", "''"}}) + '\'';
  }
  [[nodiscard]] std::string instant(Instant instant) const override {
    return "TIMESTAMPTZ " + literal(format_instant(instant));
  }
  [[nodiscard]] std::string epoch_micros(const std::string& expression) const override {
    return std::format("epoch_us({})", expression);
  }

  [[nodiscard]] std::vector<std::string> exact_forms(const std::string& value,
                                                     const Type& type) const override {
    // DuckDB's `=` takes `1 month` for `30 days`, and 0.0 for -0.0.
    const bool is_float = type.kind == TypeKind::float32 || type.kind == TypeKind::float64;
    if (type.kind == TypeKind::interval || (is_float && type.list))
      return {std::format("CAST({} AS VARCHAR)", value)};
    // Not the bare column: DuckDB rebuilds a column that it sorts by from the sort key, where -0.0 is 0.0.
    if (is_float) return {std::format("abs({})", value), std::format("signbit({})", value)};
    return {value};
  }
  [[nodiscard]] std::string row_id() const override { return "rowid"; }

  [[nodiscard]] std::string list_tables() const override {
    return std::format(
        "SELECT schema_name, table_name FROM duckdb_tables() WHERE database_name = '{0}' UNION ALL "
        "SELECT schema_name, view_name FROM duckdb_views() WHERE database_name = '{0}' AND NOT internal",
        duckdb_catalog);
  }
};

}  // namespace

std::unique_ptr<Dialect> duckdb_dialect() { return std::make_unique<DuckDbDialect>(); }

}  // namespace varve::warehouse
