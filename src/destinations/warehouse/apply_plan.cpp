#include "destinations/warehouse/apply_plan.h"

#include <arrow/array.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <format>
#include <ranges>

#include "core/arrow_result.h"
#include "core/error.h"
#include "destinations/warehouse/predicates.h"
#include "destinations/warehouse/sql_text.h"

namespace varve::warehouse {
namespace {

using Indexes = std::vector<int>;

Indexes first_indexes(std::size_t count) {
  return std::views::iota(0, static_cast<int>(count)) | std::ranges::to<Indexes>();
}

// The plan's entries as one table. Columns go by number (`c0`, ...), so no user's name can meet one of ours.
std::shared_ptr<arrow::RecordBatch> entries_table(const Plan& plan) {
  arrow::FieldVector fields;
  arrow::ArrayVector arrays;
  const auto add = [&](std::string name, std::shared_ptr<arrow::Array> values) {
    fields.push_back(arrow::field(std::move(name), values->type()));
    arrays.push_back(std::move(values));
  };
  const auto add_all = [&](char prefix, const arrow::RecordBatch& rows) {
    for (int index = 0; index < rows.num_columns(); ++index) {
      fields.push_back(rows.schema()->field(index)->WithName(std::format("{}{}", prefix, index)));
      arrays.push_back(rows.column(index));
    }
  };

  add_all('c', *plan.rows);
  arrow::Int32Builder numbers;
  const auto count = std::views::iota(0, static_cast<int>(plan.rows->num_rows()));
  must(numbers.AppendValues(count.begin(), count.end()));
  add("n", must(numbers.Finish()));
  add("adds", plan.adds);
  add("ends", plan.ends);
  if (plan.fill) {
    add_all('k', *plan.fill->keys);
    add("required", plan.fill->required);
    for (const auto& [column, wanted] : std::views::zip(plan.fill->columns, plan.fill->wanted)) {
      add(std::format("wants{}", column), wanted);
    }
  }
  return arrow::RecordBatch::Make(arrow::schema(std::move(fields)), plan.rows->num_rows(), std::move(arrays));
}

// In every statement, `t` is the table and `s` is the staged entries.
class PlanRun {
 public:
  PlanRun(Session& session, const Dialect& dialect, const Table& table, const Plan& plan)
      : session_(session),
        dialect_(dialect),
        table_(table),
        plan_(plan),
        columns_(stored_columns(table)),
        source_columns_(first_indexes(table.columns().size())),
        target_(dialect.table(table.target)) {}

  void run() {
    if (plan_.truncated_at) return truncate(dialect_.instant(*plan_.truncated_at));
    if (!plan_.any_ends && !plan_.fill && !plan_.continues && !plan_.drops_stale_deletions) {
      return session_.append(table_.target, plan_.rows);
    }
    session_.stage("_varve_entries", entries_table(plan_));
    entries_ = temporaries_.emplace_back(dialect_.temporary("_varve_entries"));
    if (plan_.fill) fill(*plan_.fill);
    if (plan_.may_repeat) merge_repeats();
    if (plan_.any_ends) plan_.ending == Plan::Ending::close ? close() : remove();
    if (plan_.continues) resume_transaction(dialect_.instant(*plan_.continues));
    add();
    if (plan_.drops_stale_deletions) drop_stale_deletions();
    for (const auto& temporary : temporaries_) session_.execute("DROP TABLE " + temporary);
  }

 private:
  // The added columns follow the source's: a history's start, end and flag, or a soft delete's flag and time.
  [[nodiscard]] int added(int offset) const { return static_cast<int>(source_columns_.size()) + offset; }
  [[nodiscard]] std::string name(int column) const { return dialect_.identifier(columns_[column].name); }
  // Stored rows go by the aliases `t` and `u`; any other alias has numbered columns.
  [[nodiscard]] std::string cell(const std::string& alias, int column) const {
    return alias == "t" || alias == "u" ? alias + "." + name(column) : std::format("{}.c{}", alias, column);
  }
  [[nodiscard]] std::string cells(const std::string& alias, const Indexes& columns) const {
    return joined(columns, ", ",
                  [&](int column) { return std::format("{} AS c{}", cell(alias, column), column); });
  }
  [[nodiscard]] std::string equal(const std::string& left, const std::string& right,
                                  const Indexes& columns) const {
    if (columns.empty()) return "TRUE";
    return joined(columns, " AND ", [&](int column) {
      const auto same = std::ranges::contains(table_.source.key, column) ? same_key_value : same_value;
      return same(dialect_, cell(left, column), cell(right, column), columns_[column].type);
    });
  }
  [[nodiscard]] Indexes non_key_columns() const {
    auto columns = source_columns_;
    std::erase_if(columns, [&](int column) { return std::ranges::contains(table_.source.key, column); });
    return columns;
  }
  [[nodiscard]] std::vector<std::string> row_forms(const std::string& alias) const {
    std::vector<std::string> forms;
    for (const int column : source_columns_) {
      std::ranges::move(dialect_.exact_forms(cell(alias, column), columns_[column].type),
                        std::back_inserter(forms));
    }
    return forms;
  }

  [[nodiscard]] std::string in_scope() const {
    switch (plan_.scope) {
      case Plan::Scope::all:
        return "TRUE";
      case Plan::Scope::current:
        return is_current(dialect_, table_, "t");
      case Plan::Scope::undeleted:
        return "NOT " + column_of(dialect_, "t", is_deleted_column);
      case Plan::Scope::last_logged:
        return column_of(dialect_, "t", op_column) + " IN ('I', 'U')";
    }
    std::unreachable();
  }

  // Assignments that give a version its end.
  [[nodiscard]] std::string set_end(const std::string& end, const std::string& still_current) const {
    auto assignments = std::format("{} = {}", name(added(1)), end);
    if (has_flag()) assignments += std::format(", {} = {}", name(added(2)), still_current);
    return assignments;
  }
  [[nodiscard]] bool has_flag() const { return std::cmp_less(added(2), columns_.size()); }
  [[nodiscard]] Indexes span_columns() const {
    return has_flag() ? Indexes{added(0), added(1), added(2)} : Indexes{added(0), added(1)};
  }

  std::string keep(std::string_view purpose, const std::string& query) {
    const auto table = std::format("_varve_{}", purpose);
    session_.execute(std::format("CREATE TEMPORARY TABLE {} AS {}", dialect_.identifier(table), query));
    return temporaries_.emplace_back(dialect_.temporary(table));
  }

  void truncate(const std::string& time) {
    if (plan_.ending == Plan::Ending::remove) {
      session_.execute("DELETE FROM " + target_);
    } else if (plan_.ending == Plan::Ending::mark_deleted) {
      session_.execute(std::format("UPDATE {} t SET {} = TRUE, {} = {} WHERE {}", target_, name(added(0)),
                                   name(added(1)), time, in_scope()));
    } else {
      if (plan_.continues)
        session_.execute(std::format("DELETE FROM {} WHERE {} = {}", target_, name(added(0)), time));
      session_.execute(
          std::format("UPDATE {} t SET {} WHERE {}", target_, set_end(time, "FALSE"), in_scope()));
    }
  }

  void fill(const Plan::Fill& fill) {
    const Indexes& key = table_.source.key;
    const Indexes parts = first_indexes(key.size());
    auto lenders =
        std::format("{} t JOIN {} s ON {} WHERE {}", target_, entries_,
                    joined(parts, " AND ",
                           [&](int part) {
                             return same_key_value(dialect_, cell("t", key[part]), std::format("s.k{}", part),
                                                   columns_[key[part]].type);
                           }),
                    in_scope());
    if (plan_.scope == Plan::Scope::last_logged) {
      lenders = std::format("{0} t JOIN (SELECT s.n, max({1}) AS seq FROM {2} GROUP BY s.n) s ON {1} = s.seq",
                            target_, column_of(dialect_, "t", seq_column), lenders);
    }
    const auto lent = keep("lent", std::format("SELECT s.n, {} FROM {}", cells("t", fill.columns), lenders));

    const auto key_text =
        joined(parts, " || ', ' || ", [](int part) { return std::format("CAST(k{} AS VARCHAR)", part); });
    const auto missing = query_text(
        session_, std::format("SELECT {} FROM {} WHERE required AND n NOT IN (SELECT n FROM {}) LIMIT 1",
                              key_text, entries_, lent));
    if (!missing.empty()) {
      throw Error(ErrorKind::needs_user,
                  std::format("table {}: an update of key ({}) left out a long value that it did not change, "
                              "and the copy has no earlier row to take it from",
                              table_.source.name.display(), missing[0][0].value_or("")),
                  "Have the source log whole rows (in PostgreSQL, REPLICA IDENTITY FULL). " +
                      std::string(reload_remedy));
    }

    const auto values = joined(first_indexes(columns_.size()), ", ", [&](int column) {
      if (!std::ranges::contains(fill.columns, column)) return cell("s", column);
      return std::format("CASE WHEN s.wants{0} AND l.n IS NOT NULL THEN l.c{0} ELSE s.c{0} END AS c{0}",
                         column);
    });
    entries_ =
        keep("filled", std::format("SELECT {}, s.n, s.adds, s.ends FROM {} s LEFT JOIN {} l ON l.n = s.n",
                                   values, entries_, lent));
  }

  void merge_repeats() {
    const auto follows = std::format("{} AND r.c{} = s.c{} AND s.adds", equal("s", "r", table_.source.key),
                                     added(0), added(1));
    const auto repeats =
        keep("repeats", std::format("SELECT r.n, {0}, {1} FROM {2} s JOIN {2} r ON {3} WHERE r.adds AND {4}",
                                    cells("r", table_.source.key), cells("r", span_columns()), entries_,
                                    follows, equal("s", "r", non_key_columns())));
    session_.execute(std::format("DELETE FROM {} WHERE n IN (SELECT n FROM {})", entries_, repeats));
    const auto extend = std::format("UPDATE {} s SET {} FROM {} r WHERE {}", entries_,
                                    joined(span_columns() | std::views::drop(1), ", ",
                                           [](int column) { return std::format("c{0} = r.c{0}", column); }),
                                    repeats, follows);
    while (session_.execute(extend) > 0) {
    }  // One pass for each repeat in a row; a row has few long columns.
  }

  // The stored rows that meet `condition` and equal one of `wanted`, numbered by `order` among those equal to
  // each other.
  [[nodiscard]] std::string numbered_copies(const std::string& condition, const std::string& wanted,
                                            const std::string& order) const {
    const auto stored = row_forms("t");
    const auto staged = row_forms("s");
    const auto forms = first_indexes(stored.size());
    return std::format(
        "(SELECT t.{} AS row_id, {}, row_number() OVER (PARTITION BY {}{}) AS nth FROM {} t "
        "JOIN (SELECT DISTINCT {} FROM {} s WHERE {}) d ON {} WHERE {})",
        dialect_.row_id(), cells("t", source_columns_), joined(stored, ", ", std::identity()),
        order.empty() ? "" : " ORDER BY " + order, target_,
        joined(forms, ", ", [&](int form) { return std::format("{} AS f{}", staged[form], form); }), entries_,
        wanted,
        joined(forms, " AND ",
               [&](int form) { return std::format("{} IS NOT DISTINCT FROM d.f{}", stored[form], form); }),
        condition);
  }

  // A query for each ended row's `row_id`, and for `more`, which may name `s` and, where rows go by key, `t`.
  [[nodiscard]] std::string ended_rows(const std::string& more) const {
    if (table_.source.identity == Identity::key) {
      return std::format("SELECT t.{} AS row_id{} FROM {} t JOIN {} s ON {} WHERE {} AND s.ends > 0",
                         dialect_.row_id(), more, target_, entries_, equal("t", "s", table_.source.key),
                         in_scope());
    }
    const auto newest = plan_.scope == Plan::Scope::all
                            ? ""
                            : cell("t", added(plan_.scope == Plan::Scope::current ? 0 : 1)) + " DESC";
    return std::format("SELECT m.row_id{} FROM {} m JOIN {} s ON m.nth = s.ends AND {}", more,
                       numbered_copies(in_scope(), "s.ends = 1", newest), entries_,
                       equal("m", "s", source_columns_));
  }

  void remove() {
    session_.execute(
        std::format("DELETE FROM {} WHERE {} IN ({})", target_, dialect_.row_id(), ended_rows("")));
  }

  void close() {
    const auto same = table_.source.identity == Identity::key
                          ? "s.adds AND " + equal("t", "s", non_key_columns())
                          : "FALSE";
    const auto ended =
        keep("ended", ended_rows(std::format(", s.n, {}, {} AS same", cells("s", span_columns()), same)));
    session_.execute(std::format(
        "UPDATE {} t SET {} FROM {} e WHERE t.{} = e.row_id AND NOT (e.same AND {})", target_,
        set_end(std::format("CASE WHEN e.same THEN e.c{} ELSE e.c{} END", added(1), added(0)), "FALSE"),
        ended, dialect_.row_id(), has_flag() ? cell("e", added(2)) : cell("e", added(1)) + " IS NULL"));
    to_add_ += std::format(" AND s.n NOT IN (SELECT n FROM {} WHERE same)", ended);
  }

  void resume_transaction(const std::string& time) {
    const auto closed_now = std::format("{} = {}", cell("t", added(1)), time);
    session_.execute(
        std::format("DELETE FROM {} t WHERE {} = {} AND {}", target_, cell("t", added(0)), time, closed_now));

    std::string matches;
    if (table_.source.identity == Identity::key) {
      matches = std::format("SELECT t.{} AS row_id, s.n, {} FROM {} t JOIN {} s ON {} WHERE {} AND {}",
                            dialect_.row_id(), cells("s", span_columns()), target_, entries_,
                            equal("t", "s", source_columns_), closed_now, to_add_);
    } else {
      matches = std::format(
          "SELECT m.row_id, s.n, {} FROM {} m JOIN (SELECT s.*, row_number() OVER (PARTITION BY {}) AS nth "
          "FROM {} s WHERE {}) s "
          "ON m.nth = s.nth AND {}",
          cells("s", span_columns()), numbered_copies(closed_now, to_add_, cell("t", added(0))),
          joined(row_forms("s"), ", ", std::identity()), entries_, to_add_, equal("m", "s", source_columns_));
    }
    const auto reopened = keep("reopened", matches);
    session_.execute(std::format("UPDATE {} t SET {} FROM {} r WHERE t.{} = r.row_id", target_,
                                 set_end(cell("r", added(1)), "TRUE"), reopened, dialect_.row_id()));
    to_add_ += std::format(" AND s.n NOT IN (SELECT n FROM {})", reopened);
  }

  void add() {
    if (plan_.adds->true_count() == 0) return;
    const auto all = first_indexes(columns_.size());
    session_.execute(std::format("INSERT INTO {} ({}) SELECT {} FROM {} s WHERE {}", target_,
                                 joined(all, ", ", [&](int column) { return name(column); }), cells("s", all),
                                 entries_, to_add_));
  }

  void drop_stale_deletions() {
    const Indexes& key = table_.source.key;
    session_.execute(std::format(
        "DELETE FROM {0} WHERE {1} IN (SELECT t.{1} FROM {0} t JOIN (SELECT DISTINCT {2} FROM {3} s) s ON "
        "{4} "
        "JOIN {0} u ON {5} WHERE {6} AND (NOT {7} OR {8} > {9} OR ({8} = {9} AND u.{1} > t.{1})))",
        target_, dialect_.row_id(), cells("s", key), entries_, equal("t", "s", key), equal("u", "t", key),
        cell("t", added(0)), cell("u", added(0)), cell("u", added(1)), cell("t", added(1))));
  }

  Session& session_;
  const Dialect& dialect_;
  const Table& table_;
  const Plan& plan_;
  std::vector<Column> columns_;
  Indexes source_columns_;
  std::string target_;
  std::string entries_;
  std::string to_add_ = "s.adds";  // Narrows as entries turn out to be stored already.
  std::vector<std::string> temporaries_;
};

}  // namespace

void apply_plan(Session& session, const Dialect& dialect, const Table& table, const Plan& plan) {
  PlanRun(session, dialect, table, plan).run();
}

}  // namespace varve::warehouse
