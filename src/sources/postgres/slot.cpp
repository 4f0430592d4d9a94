#include "sources/postgres/slot.h"

#include <format>
#include <map>
#include <random>
#include <thread>

#include "sources/postgres/table_record.h"

namespace varve::postgres {

using namespace std::chrono_literals;

Result query_when_free(Connection& connection, const std::string& sql,
                       const std::vector<std::string>& parameters) {
  const auto deadline = std::chrono::steady_clock::now() + 5s;
  for (auto pause = 2ms;; pause = std::min(pause * 2, 250ms)) {
    try {
      return connection.query(sql, parameters);
    } catch (const ServerError& error) {
      if (error.sqlstate != "55006" || std::chrono::steady_clock::now() > deadline) throw;
    }
    std::this_thread::sleep_for(pause);
  }
}

std::string object_name(const std::string& pipeline_id) { return "varve_" + pipeline_id; }

std::string publication_name(const PipelineState& state) {
  return state.choices.publication.empty() ? object_name(state.id) : state.choices.publication;
}

std::string temporary_slot_name(const std::string& pipeline_id) {
  return std::format("{}_{:08x}", object_name(pipeline_id), std::random_device()());
}

std::optional<Slot> read_slot(Connection& connection, const std::string& name) {
  const auto found = connection.query(
      R"(SELECT restart_lsn - '0/0' AS restart, confirmed_flush_lsn - '0/0' AS confirmed,
           wal_status <> 'lost' AND restart_lsn IS NOT NULL AS usable
         FROM pg_replication_slots WHERE slot_name = $1 AND database = current_database())",
      {name});
  if (found.empty()) return std::nullopt;
  const Row slot = found.front();
  return Slot{slot.flag("usable"), static_cast<Lsn>(slot.number("restart")),
              static_cast<Lsn>(slot.number("confirmed"))};
}

bool drop_slot(Connection& connection, const std::string& name) {
  return !query_when_free(connection,
                          "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots "
                          "WHERE slot_name = $1 AND database = current_database()",
                          {name})
              .empty();
}

void advance_slot(Connection& connection, const std::string& name, Lsn durable) {
  // One call may leave the restart point at a candidate that an earlier reader had noted.
  auto slot = read_slot(connection, name);
  for (Lsn restart = 0; slot && slot->confirmed <= durable && slot->restart != restart;
       slot = read_slot(connection, name)) {
    restart = slot->restart;
    query_when_free(connection, "SELECT pg_replication_slot_advance($1, $2)", {name, format_lsn(durable)});
  }
}

Lsn readable_end(Connection& connection) {
  const auto end = connection.query(
      "SELECT CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_flush_lsn() "
      "END AS lsn");
  return parse_lsn(end.front().text("lsn"));
}

Instant server_time(Connection& connection) {
  return instant_at(
      connection.query("SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint AS micros")
          .front()
          .number("micros"));
}

void publish_tables(Connection& connection, const PipelineState& state) {
  const auto name = object_name(state.id);
  std::map<ObjectId, const Table*> missing;
  for (const Table& table : state.tables) {
    if (table.state != TableState::removed) missing[record_of(table.source).oid] = &table;
  }
  const auto published = connection.query(
      "SELECT r.prrelid, r.prrelid::regclass AS sql_name FROM pg_publication p "
      "LEFT JOIN pg_publication_rel r ON r.prpubid = p.oid WHERE p.pubname = $1",
      {name});

  // With one table locked at a time there can be no deadlock with the application. The wait outlasts the
  // deadlock check, which is what makes autovacuum give way.
  const auto change = [&](const std::string& statement) {
    try {
      connection.query(std::format("BEGIN READ WRITE; SET LOCAL lock_timeout = '5s'; {}; COMMIT", statement));
    } catch (const ServerError& error) {
      throw Error(error.kind(), std::format("{} failed: {}", statement, error.what()),
                  error.sqlstate == "55P03" ? "Another session is altering, indexing or vacuuming that table."
                                            : error.remedy());
    }
  };
  if (published.empty()) {
    change(std::format("CREATE PUBLICATION {}{}", name,
                       connection.major_version() >= 18 ? " WITH (publish_generated_columns = stored)" : ""));
  }
  for (const Row row : published.rows()) {
    if (row.oid("prrelid") == 0 || missing.erase(row.oid("prrelid")) > 0) continue;
    change(std::format("ALTER PUBLICATION {} DROP TABLE ONLY {}", name, row.text("sql_name")));
  }
  for (const auto& [oid, table] : missing) {
    if (table->state != TableState::loading) continue;  // Putting it back would not bring back its changes.
    // ONLY keeps out tables that inherit from it, which may have no replica identity.
    change(std::format("ALTER PUBLICATION {} ADD TABLE ONLY {}", name, quote_name(table->source.name)));
  }
}

}  // namespace varve::postgres
