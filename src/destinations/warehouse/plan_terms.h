#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "core/plan.h"
#include "core/table.h"
#include "destinations/warehouse/dialect.h"

namespace varve::warehouse {

using Indexes = std::vector<int>;
Indexes first_indexes(std::size_t count);

// The pieces of SQL from which a plan's statements are made. Columns go by their index among the stored ones.
// The aliases `t` and `u` are the table itself; any other is staged, with columns named `c0`, `c1` and so on,
// so that no user's name can meet one of ours.
class PlanTerms {
 public:
  PlanTerms(const Dialect& dialect, const Table& table, Plan::Scope scope);

  [[nodiscard]] std::string name(int column) const;
  [[nodiscard]] std::string cell(const std::string& alias, int column) const;
  // A select list, under the staged names.
  [[nodiscard]] std::string cells(const std::string& alias, const Indexes& columns) const;
  [[nodiscard]] std::string equal(const std::string& left, const std::string& right,
                                  const Indexes& columns) const;
  // Expressions that tell any two different rows apart.
  [[nodiscard]] std::vector<std::string> row_forms(const std::string& alias) const;
  [[nodiscard]] std::string in_scope() const;

  // Assignments that give a version its end, and whether a staged version has none.
  [[nodiscard]] std::string set_end(const std::string& end, const std::string& still_current) const;
  [[nodiscard]] std::string is_open(const std::string& alias) const;

  // The stored rows that meet `condition` and equal a row of `wanted` (a FROM clause for `s`). Equal ones are
  // numbered by `order`, as `nth`.
  [[nodiscard]] std::string numbered_copies(const std::string& condition, const std::string& wanted,
                                            const std::string& order) const;

  std::string target;
  std::string row_id;
  Indexes key;
  Indexes non_key;
  Indexes source;
  Indexes added;  // A history's start, end and any flag; or a soft delete's flag and time.
  Indexes all;
  std::vector<Column> stored;

 protected:
  const Dialect& dialect_;
  const Table& table_;

 private:
  Plan::Scope scope_;
};

}  // namespace varve::warehouse
