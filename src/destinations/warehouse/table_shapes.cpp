#include "destinations/warehouse/table_shapes.h"

#include <arrow/array/builder_binary.h>
#include <arrow/record_batch.h>

#include <format>

#include "core/arrow_result.h"
#include "core/text_form.h"
#include "destinations/warehouse/predicates.h"
#include "destinations/warehouse/sql_text.h"

namespace varve::warehouse {
namespace {

constexpr const char* texts_table = "_varve_texts";

// Fills a temporary table with each row's id and its value as text, a page at a time.
void stage_texts(Session& session, const Dialect& dialect, const TableName& name, const Column& column) {
  constexpr std::int64_t page_rows = 100'000;
  const auto table = dialect.table(name);
  const auto row_id = dialect.row_id();
  const auto schema =
      arrow::schema({arrow::field("row_id", arrow::int64()), arrow::field("value", arrow::utf8())});
  Type read_as = column.type;
  if (read_as.kind == TypeKind::uuid) read_as.kind = TypeKind::text;  // As drivers return it.

  session.stage(texts_table, must(arrow::RecordBatch::MakeEmpty(schema)));
  // The ids of a table that this transaction made start far from zero.
  const auto ids =
      query_text(session, std::format("SELECT min({0}), max({0}) FROM {1}", row_id, table)).at(0);
  if (!ids.at(0)) return;
  for (std::int64_t first = std::stoll(*ids[0]); first <= std::stoll(*ids.at(1)); first += page_rows) {
    const auto result = session.query(
        std::format("SELECT {0}, {1} FROM {2} WHERE {0} >= {3} AND {0} < {4} AND {1} IS NOT NULL", row_id,
                    dialect.identifier(column.name), table, first, first + page_rows));
    for (const auto& rows : must(result->ToRecordBatches())) {
      arrow::StringBuilder texts;
      for (std::int64_t row = 0; row < rows->num_rows(); ++row) {
        must(texts.Append(text_form(*rows->column(1), row, read_as, column.open_decimal)));
      }
      session.append_staged(texts_table, arrow::RecordBatch::Make(schema, rows->num_rows(),
                                                                  {rows->column(0), must(texts.Finish())}));
    }
  }
}

// The warehouse's own cast would write values differently from the source. A copy, unlike an UPDATE, can
// spill to disk.
void rewrite_as_text(Session& session, const Dialect& dialect, const Table& table, const TableName& name,
                     const Column& column) {
  stage_texts(session, dialect, name, column);
  const TableName copy{name.schema, "_varve_widened"};
  const auto values = joined(stored_columns(table), ", ", [&](const Column& each) {
    return each.name == column.name ? "s.value AS " + dialect.identifier(each.name)
                                    : column_of(dialect, "t", each.name);
  });
  session.execute(std::format("CREATE TABLE {} AS SELECT {} FROM {} t LEFT JOIN {} s ON s.row_id = t.{}",
                              dialect.table(copy), values, dialect.table(name),
                              dialect.temporary(texts_table), dialect.row_id()));
  session.execute("DROP TABLE " + dialect.table(name));
  rename_table(session, dialect, copy, name.name);
}

}  // namespace

TableName loading_name(const std::string& pipeline_id, const Table& table) {
  return {table.target.schema, std::format("_varve_loading_{}_{}", pipeline_id, table.id)};
}

void create_table(Session& session, const Dialect& dialect, const Table& table, const TableName& name) {
  session.execute("CREATE SCHEMA IF NOT EXISTS " + dialect.schema(name.schema));
  session.execute(std::format("CREATE TABLE {} ({})", dialect.table(name),
                              joined(stored_columns(table), ", ", [&](const Column& column) {
                                return dialect.identifier(column.name) + " " + dialect.type(column.type);
                              })));
}

void rename_table(Session& session, const Dialect& dialect, const TableName& from, const std::string& to) {
  session.execute(std::format("ALTER TABLE {} RENAME TO {}", dialect.table(from), dialect.identifier(to)));
}

void create_current_view(Session& session, const Dialect& dialect, const Table& table) {
  if (table.current_view.empty()) return;
  // The table's name stands alone, so that the view works under whatever name the warehouse is attached.
  session.execute(
      std::format("CREATE VIEW {} AS SELECT {} FROM {} t WHERE {}",
                  dialect.table({table.target.schema, table.current_view}),
                  joined(table.columns(), ", ",
                         [&](const Column& column) { return column_of(dialect, "t", column.name); }),
                  dialect.identifier(table.target.name), is_current(dialect, table, "t")));
}

void widen_column(Session& session, const Dialect& dialect, const Table& table, const TableName& name,
                  std::size_t index, const Type& wider) {
  const Column& column = table.columns().at(index);
  if (wider.kind == TypeKind::text) {
    rewrite_as_text(session, dialect, table, name, column);
  } else {
    session.execute(std::format("ALTER TABLE {} ALTER COLUMN {} TYPE {}", dialect.table(name),
                                dialect.identifier(column.name), dialect.type(wider)));
  }
  if (table.state == TableState::loading || table.current_view.empty()) return;
  // A view remembers its columns' types.
  session.execute("DROP VIEW IF EXISTS " + dialect.table({table.target.schema, table.current_view}));
  create_current_view(session, dialect, table);
}

void add_history_columns(Session& session, const Dialect& dialect, const Table& table,
                         const TableName& name) {
  const auto open_end = history_columns(table.preset).open_end;
  const std::array<std::string, 3> values{dialect.instant(table.known_from.value()),
                                          open_end ? dialect.instant(*open_end) : "NULL", "TRUE"};
  const auto added = added_columns(table);
  for (std::size_t index = 0; index < added.size(); ++index) {
    const auto column = dialect.identifier(added[index].name);
    session.execute(std::format("ALTER TABLE {0} ADD COLUMN {1} {2}", dialect.table(name), column,
                                dialect.type(added[index].type)));
    // Unlike an UPDATE, this writes the column once and keeps nothing in memory.
    session.execute(std::format("ALTER TABLE {0} ALTER COLUMN {1} TYPE {2} USING {3}", dialect.table(name),
                                column, dialect.type(added[index].type), values.at(index)));
  }
}

}  // namespace varve::warehouse
