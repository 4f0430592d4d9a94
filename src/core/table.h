#pragma once

#include <arrow/type_fwd.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/names.h"
#include "core/time.h"
#include "core/type.h"

namespace varve {

// A place in a source's log. Only the source that made one can compare it.
using Position = std::string;

struct TableName {
  std::string schema;
  std::string name;

  auto operator<=>(const TableName&) const = default;
  [[nodiscard]] std::string display() const { return schema + "." + name; }
};

struct Column {
  int id = 0;  // Stable for the column's life.
  std::string source_name;
  std::string name;  // In the destination.
  Type type;
  // The source declares no precision, so the decimal widens as values need, and trailing zeros mean nothing.
  bool open_decimal = false;

  bool operator==(const Column&) const = default;
};

// How a change names the row that it replaces.
enum class Identity : std::uint8_t {
  key,        // The key is never NULL, and is unique after every change.
  whole_row,  // Rows may repeat, or the key is unique only between transactions. A change ends one equal row.
};
template <>
inline constexpr auto names_of<Identity> = std::to_array<std::string_view>({"key", "whole-row"});

// A table as its source describes it.
struct SourceTable {
  TableName name;
  std::vector<Column> columns;
  std::vector<int> key;  // Indexes into `columns`; empty when the table has no key.
  Identity identity = Identity::key;
  std::string source_state;  // Private to the source.
};

enum class Mode : std::uint8_t { mirror, history, soft_delete, log };
template <>
inline constexpr auto names_of<Mode> =
    std::to_array<std::string_view>({"mirror", "history", "soft-delete", "log"});

enum class Preset : std::uint8_t { varve, redshift, cdata, fivetran, dbt };
template <>
inline constexpr auto names_of<Preset> =
    std::to_array<std::string_view>({"varve", "redshift", "cdata", "fivetran", "dbt"});

struct HistoryColumns {
  std::string valid_from;
  std::string valid_to;
  std::string is_current;           // Empty when the preset has no such column.
  std::optional<Instant> open_end;  // What `valid_to` holds while a version is current, if not NULL.
};
HistoryColumns history_columns(Preset preset);

// The columns that the soft-delete and log modes add.
inline constexpr const char* is_deleted_column = "_is_deleted";
inline constexpr const char* changed_at_column = "_changed_at";
inline constexpr const char* op_column = "_op";
inline constexpr const char* seq_column = "_seq";
inline constexpr const char* txn_column = "_txn";

enum class TableState : std::uint8_t {
  loading,    // Chosen, but its first load has not finished; nothing of it is visible yet.
  streaming,  // Follows the source's log.
  loaded,     // Copied once, by an initial-only load.
  removed,    // No longer follows the source; its rows stay.
};
template <>
inline constexpr auto names_of<TableState> =
    std::to_array<std::string_view>({"loading", "streaming", "loaded", "removed"});

struct Counts {
  std::int64_t loaded = 0;
  std::int64_t inserts = 0;
  std::int64_t updates = 0;
  std::int64_t deletes = 0;
  std::int64_t truncates = 0;
};

// A table of a pipeline: where it comes from, where and how it lands, and how far it has got.
struct Table {
  int id = 0;  // Unique within the pipeline.
  SourceTable source;
  TableName target;
  std::string current_view;  // History only; in the target's schema.
  Mode mode = Mode::mirror;
  Preset preset = Preset::varve;
  bool changes_only = false;  // It has none of the rows that the source had at the start.

  TableState state = TableState::loading;
  Position position;                   // Every transaction up to here is in the table.
  std::optional<Instant> known_from;   // The table shows the source from this instant...
  std::optional<Instant> known_until;  // ...and up to this one, unless it follows the log unaltered.
  std::int64_t last_seq = 0;           // Log only: the greatest `_seq` given out.
  Counts counts;

  [[nodiscard]] const std::vector<Column>& columns() const { return source.columns; }
};

// The columns that the table's mode puts after the source's.
std::vector<Column> added_columns(const Table& table);
// The source's columns and then the added ones.
std::vector<Column> stored_columns(const Table& table);
// Indexes of the columns by which a change finds its row: the key, or all of them.
std::vector<int> identity_columns(const SourceTable& table);

std::shared_ptr<arrow::Schema> arrow_schema(const std::vector<Column>& columns);

}  // namespace varve
