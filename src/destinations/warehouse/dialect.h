#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/destination.h"
#include "core/table.h"
#include "core/time.h"
#include "core/type.h"

namespace varve::warehouse {

// How one warehouse spells things. It holds no merge logic.
class Dialect {
 public:
  virtual ~Dialect() = default;

  [[nodiscard]] virtual NameRules name_rules() const = 0;
  [[nodiscard]] virtual std::string type(const Type& type) const = 0;

  [[nodiscard]] virtual std::string identifier(std::string_view name) const = 0;
  [[nodiscard]] virtual std::string schema(std::string_view name) const = 0;
  [[nodiscard]] virtual std::string temporary(std::string_view name) const = 0;
  [[nodiscard]] std::string table(const TableName& name) const {
    return schema(name.schema) + "." + identifier(name.name);
  }

  [[nodiscard]] virtual std::string literal(std::string_view text) const = 0;
  [[nodiscard]] virtual std::string instant(Instant instant) const = 0;
  // A timestamp expression as microseconds since 1970.
  [[nodiscard]] virtual std::string epoch_micros(const std::string& expression) const = 0;

  // Expressions that are all equal for two values only if the values have the same representation.
  [[nodiscard]] virtual std::vector<std::string> exact_forms(const std::string& value,
                                                             const Type& type) const = 0;
  // The name by which a stored row can be found again within a transaction.
  [[nodiscard]] virtual std::string row_id() const = 0;
  // A query for the schema and name of every table and view.
  [[nodiscard]] virtual std::string list_tables() const = 0;
};

}  // namespace varve::warehouse
