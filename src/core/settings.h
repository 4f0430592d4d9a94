#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/names.h"
#include "core/table.h"
#include "core/time.h"

namespace varve {

enum class Load : std::uint8_t { both, initial, changes };
template <>
inline constexpr auto names_of<Load> = std::to_array<std::string_view>({"both", "initial", "changes"});

// Which of a history pair carries the suffix: `T` and the view `T_current`, or `T_history` and the view `T`.
enum class HistorySuffix : std::uint8_t { current, history };
template <>
inline constexpr auto names_of<HistorySuffix> = std::to_array<std::string_view>({"current", "history"});

// Rules apply in order, and the last that matches a table decides whether it is chosen.
struct TableRule {
  // `*` matches any text and `?` one character. It is tried against `table` and, if it has a dot,
  // `schema.table`.
  std::string pattern;
  bool include = true;
  std::optional<Mode> mode;
  std::vector<std::string> as_text;  // Columns to keep in the source's text form.
};

// What a pipeline remembers between runs. It holds no secret.
struct Choices {
  Mode mode = Mode::mirror;
  Load load = Load::both;
  std::vector<TableRule> tables;
  std::vector<std::string> as_text;  // Each is `TABLE.COLUMN`.
  std::string schema;                // Empty for the destination's default.
  std::string rename = "*";
  Preset preset = Preset::varve;
  HistorySuffix suffix = HistorySuffix::current;
  std::string publication;  // One that an administrator made; empty when Varve makes its own.
};

// What the user asked of this run. Whatever is unset keeps the pipeline's stored choice.
struct Settings {
  std::string source;  // May hold a password: never print or store it.
  std::string destination;
  std::optional<std::string> name;

  std::optional<Mode> mode;
  std::optional<Load> load;
  std::optional<std::vector<TableRule>> tables;  // Replaces the stored rules.
  std::vector<std::string> exclude;              // Goes after the rules in force.
  std::vector<std::string> as_text;              // Adds to the stored ones.
  std::optional<std::string> schema;
  std::optional<std::string> rename;  // `*` stands for the source table's name.
  std::optional<Preset> preset;
  std::optional<HistorySuffix> suffix;
  std::optional<std::string> publication;

  Duration interval{};                // The least time between commits while following.
  std::optional<int> readers;         // Connections for the first load.
  std::optional<std::size_t> memory;  // For a destination that runs inside Varve.
  std::size_t batch_size = 48 << 20;  // The most bytes of changes to apply in one step.
};

}  // namespace varve
