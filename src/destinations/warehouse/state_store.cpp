#include "destinations/warehouse/state_store.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <format>
#include <map>
#include <ranges>
#include <set>

#include "core/error.h"
#include "destinations/warehouse/sql_text.h"

namespace varve::warehouse {
namespace {

constexpr std::int64_t format_version = 1;

struct StateColumn {
  const char* name;
  TypeKind kind = TypeKind::text;
};
constexpr auto table_columns = std::to_array<StateColumn>({{"pipeline"},
                                                           {"id", TypeKind::int64},
                                                           {"source_schema"},
                                                           {"source_table"},
                                                           {"target_schema"},
                                                           {"target_table"},
                                                           {"mode"},
                                                           {"state"},
                                                           {"position"},
                                                           {"known_from", TypeKind::timestamp_tz},
                                                           {"known_until", TypeKind::timestamp_tz},
                                                           {"last_seq", TypeKind::int64},
                                                           {"loaded", TypeKind::int64},
                                                           {"inserts", TypeKind::int64},
                                                           {"updates", TypeKind::int64},
                                                           {"deletes", TypeKind::int64},
                                                           {"truncates", TypeKind::int64},
                                                           {"definition"}});

// Takes a row's cells from left to right.
class Cells {
 public:
  explicit Cells(const TextRow& row) : next_(row.begin()) {}

  std::string text() { return (next_++)->value_or(""); }
  std::int64_t number() { return std::stoll(text()); }
  std::optional<Instant> instant() {
    return (next_++)->transform([](const std::string& cell) { return instant_at(std::stoll(cell)); });
  }
  template <class Enum>
  Enum named() {
    return from_name<Enum>(text()).value();
  }

 private:
  TextRow::const_iterator next_;
};

std::string state_table(const Dialect& dialect, const char* name) {
  return dialect.table({state_schema, name});
}

std::string instant_or_null(const Dialect& dialect, const std::optional<Instant>& instant) {
  return instant ? dialect.instant(*instant) : "NULL";
}

bool has_state(Reader& reader, const Dialect& dialect) {
  return std::ranges::contains(read_table_names(reader, dialect), TableName{state_schema, "format"});
}

void check_format(Reader& reader, const Dialect& dialect) {
  const auto rows = query_text(reader, "SELECT max(version) FROM " + state_table(dialect, "format"));
  if (const auto version = Cells(rows.at(0)).number(); version != format_version) {
    throw Error(ErrorKind::needs_user,
                std::format("the destination's state has format {}, and this Varve reads format {}", version,
                            format_version),
                "Upgrade Varve.");
  }
}

Table read_table(Cells& cells) {
  Table table;
  table.id = static_cast<int>(cells.number());
  table.source.name = {cells.text(), cells.text()};
  table.target = {cells.text(), cells.text()};
  table.mode = cells.named<Mode>();
  table.state = cells.named<TableState>();
  table.position = cells.text();
  table.known_from = cells.instant();
  table.known_until = cells.instant();
  table.last_seq = cells.number();
  table.counts = {cells.number(), cells.number(), cells.number(), cells.number(), cells.number()};
  read_definition(cells.text(), table);
  return table;
}

std::string table_values(const Dialect& dialect, const std::string& pipeline, const Table& table) {
  const Counts& counts = table.counts;
  return std::format("({}, {}, {}, {}, {}, {}, '{}', '{}', {}, {}, {}, {}, {}, {}, {}, {}, {}, {})",
                     dialect.literal(pipeline), table.id, dialect.literal(table.source.name.schema),
                     dialect.literal(table.source.name.name), dialect.literal(table.target.schema),
                     dialect.literal(table.target.name), name_of(table.mode), name_of(table.state),
                     dialect.literal(table.position), instant_or_null(dialect, table.known_from),
                     instant_or_null(dialect, table.known_until), table.last_seq, counts.loaded,
                     counts.inserts, counts.updates, counts.deletes, counts.truncates,
                     dialect.literal(definition_to_json(table)));
}

// Compares and sets the revision, so that a writer that has been overtaken cannot commit.
void write_pipeline(Session& session, const Dialect& dialect, const PipelineState& state) {
  const auto pipelines = state_table(dialect, "pipelines");
  const auto name = dialect.literal(state.name);
  if (state.revision == 1) {
    session.execute(
        std::format("INSERT INTO {0} (name, revision) SELECT {1}, 0 WHERE NOT EXISTS (SELECT 1 FROM {0} "
                    "WHERE name = {1})",
                    pipelines, name));
  }
  const auto updated = session.execute(
      std::format("UPDATE {} SET id = {}, revision = {}, source = {}, source_state = {}, choices = {}, "
                  "position = {}, clock = {}, "
                  "synced_to = {}, log_bytes_held = {} WHERE name = {} AND revision = {}",
                  pipelines, dialect.literal(state.id), state.revision, dialect.literal(state.source_address),
                  dialect.literal(state.source_state), dialect.literal(choices_to_json(state.choices)),
                  dialect.literal(state.position), dialect.instant(state.clock),
                  instant_or_null(dialect, state.synced_to), state.log_bytes_held, name, state.revision - 1));
  if (updated != 1) {
    throw Error(ErrorKind::needs_user,
                std::format("another process has written pipeline {} since this one last did", state.name),
                "Run each pipeline in one place at a time. Nothing was written twice.");
  }
}

}  // namespace

std::vector<TableName> read_table_names(Reader& reader, const Dialect& dialect) {
  std::vector<TableName> names;
  for (const auto& row : query_text(reader, dialect.list_tables())) names.push_back({*row[0], *row[1]});
  return names;
}

std::vector<PipelineState> read_pipelines(Reader& reader, const Dialect& dialect) {
  if (!has_state(reader, dialect)) return {};
  check_format(reader, dialect);

  std::map<std::string, std::vector<Table>> tables;
  for (const auto& row : query_text(
           reader,
           std::format("SELECT pipeline, id, source_schema, source_table, target_schema, target_table, mode, "
                       "state, position, {}, {}, last_seq, loaded, inserts, updates, deletes, truncates, "
                       "definition FROM {} ORDER BY id",
                       dialect.epoch_micros("known_from"), dialect.epoch_micros("known_until"),
                       state_table(dialect, "tables")))) {
    Cells cells(row);
    auto& of_pipeline = tables[cells.text()];
    of_pipeline.push_back(read_table(cells));
  }

  std::vector<PipelineState> pipelines;
  for (const auto& row : query_text(
           reader, std::format("SELECT name, id, revision, source, source_state, choices, position, {}, {}, "
                               "log_bytes_held FROM {} ORDER BY name",
                               dialect.epoch_micros("clock"), dialect.epoch_micros("synced_to"),
                               state_table(dialect, "pipelines")))) {
    Cells cells(row);
    pipelines.push_back({.name = cells.text(),
                         .id = cells.text(),
                         .revision = cells.number(),
                         .source_address = cells.text(),
                         .source_state = cells.text(),
                         .choices = choices_from_json(cells.text()),
                         .position = cells.text(),
                         .clock = cells.instant().value(),
                         .synced_to = cells.instant(),
                         .log_bytes_held = cells.number(),
                         .tables = std::move(tables[*row[0]])});
  }
  return pipelines;
}

std::vector<Event> read_events(Reader& reader, const Dialect& dialect, const std::string& pipeline,
                               int limit) {
  std::vector<Event> events;
  for (const auto& row :
       query_text(reader, std::format("SELECT {}, kind, source_table, detail FROM {} WHERE pipeline = {} "
                                      "ORDER BY happened_at DESC LIMIT {}",
                                      dialect.epoch_micros("happened_at"), state_table(dialect, "events"),
                                      dialect.literal(pipeline), limit))) {
    Cells cells(row);
    events.push_back({cells.instant().value(), cells.text(), cells.text(), cells.text()});
  }
  std::ranges::reverse(events);
  return events;
}

void create_state_tables(Session& session, const Dialect& dialect) {
  if (has_state(session, dialect)) return;
  const auto text = dialect.type({.kind = TypeKind::text});
  const auto number = dialect.type({.kind = TypeKind::int64});
  const auto instant = dialect.type({.kind = TypeKind::timestamp_tz});

  session.execute("CREATE SCHEMA IF NOT EXISTS " + dialect.schema(state_schema));
  session.execute(std::format("CREATE TABLE {} (version {})", state_table(dialect, "format"), number));
  session.execute(std::format("INSERT INTO {} VALUES ({})", state_table(dialect, "format"), format_version));
  session.execute(
      std::format("CREATE TABLE {0} (name {1}, id {1}, revision {2}, source {1}, source_state {1}, choices "
                  "{1}, position {1}, "
                  "clock {3}, synced_to {3}, log_bytes_held {2})",
                  state_table(dialect, "pipelines"), text, number, instant));
  session.execute(std::format("CREATE TABLE {} ({})", state_table(dialect, "tables"),
                              joined(table_columns, ", ", [&](const StateColumn& column) {
                                return std::format("{} {}", column.name, dialect.type({.kind = column.kind}));
                              })));
  session.execute(
      std::format("CREATE TABLE {0} (pipeline {1}, happened_at {2}, kind {1}, source_table {1}, detail {1})",
                  state_table(dialect, "events"), text, instant));
}

void write_event(Session& session, const Dialect& dialect, const std::string& pipeline, const Event& event) {
  session.execute(std::format("INSERT INTO {} VALUES ({}, {}, {}, {}, {})", state_table(dialect, "events"),
                              dialect.literal(pipeline), dialect.instant(event.at),
                              dialect.literal(event.kind), dialect.literal(event.table),
                              dialect.literal(event.detail)));
}

void write_state(Session& session, const Dialect& dialect, const PipelineState& state,
                 const std::vector<int>& changed) {
  write_pipeline(session, dialect, state);

  const auto tables = state_table(dialect, "tables");
  const auto pipeline = dialect.literal(state.name);
  std::set<int> forgotten(changed.begin(), changed.end());
  std::vector<std::string> rows;
  for (const Table& table : state.tables) {
    if (forgotten.erase(table.id) > 0) rows.push_back(table_values(dialect, state.name, table));
  }
  if (!forgotten.empty()) {
    session.execute(std::format("DELETE FROM {} WHERE pipeline = {} AND id IN ({})", tables, pipeline,
                                absl::StrJoin(forgotten, ", ")));
  }
  if (rows.empty()) return;
  const auto names = joined(table_columns, ", ", &StateColumn::name);
  session.execute(
      std::format("MERGE INTO {} t USING (VALUES {}) AS s({}) ON t.pipeline = s.pipeline AND t.id = s.id "
                  "WHEN MATCHED THEN UPDATE SET {} WHEN NOT MATCHED THEN INSERT VALUES ({})",
                  tables, absl::StrJoin(rows, ", "), names,
                  joined(table_columns | std::views::drop(2), ", ",
                         [](const StateColumn& column) { return std::format("{0} = s.{0}", column.name); }),
                  joined(table_columns, ", ",
                         [](const StateColumn& column) { return std::format("s.{}", column.name); })));
}

}  // namespace varve::warehouse
