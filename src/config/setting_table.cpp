#include "config/setting_table.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <array>
#include <format>
#include <vector>

#include "config/values.h"

namespace varve::config {
namespace {

constexpr int most_readers = 64;

void add_table(Settings& settings, const std::string& pattern) {
  if (!settings.tables) settings.tables.emplace();
  settings.tables->push_back({.pattern = pattern});
}

void add_text_columns(Settings& settings, const std::string& list) {
  for (const std::string_view item : absl::StrSplit(list, ',')) {
    const std::string column(absl::StripAsciiWhitespace(item));
    if (!column.contains('.') || column.starts_with('.') || column.ends_with('.')) {
      throw Error(ErrorKind::usage, in_quotes(column) + " is not TABLE.COLUMN",
                  "Write it as in orders.total.");
    }
    settings.as_text.push_back(column);
  }
}

using Text = const std::string&;

// The keys of a section stay together, because `init` writes them in this order.
constexpr auto settings_table = std::to_array<Setting>({
    {.key = source_key,
     .help = "The database to copy",
     .example = "postgres://USER:${PG_PASSWORD}@HOST:5432/DATABASE",
     .apply = [](Settings& s, Text value) { s.source = value; }},
    {.key = destination_key,
     .help = "The DuckDB file, relative to this file",
     .example = "warehouse.duckdb",
     .apply = [](Settings& s, Text value) { s.destination = value; }},
    {.key = "destination.schema",
     .flag = "--schema",
     .value_name = "SCHEMA",
     .help = "Where the tables of the source's default schema land",
     .example = "shop",
     .apply = [](Settings& s, Text value) { s.schema = value; }},
    {.key = "destination.rename",
     .flag = "--rename",
     .value_name = "PATTERN",
     .help = "The tables' names in the destination; * is the source's name",
     .example = R"("stg_*")",
     .apply = [](Settings& s, Text value) { s.rename = value; }},
    {.key = "name",
     .flag = "--name",
     .value_name = "NAME",
     .help = "The pipeline's name; by default that of the source database",
     .example = "shop",
     .apply = [](Settings& s, Text value) { s.name = value; }},
    {.key = "mode",
     .flag = "--mode",
     .value_name = "MODE",
     .help = "What the tables hold",
     .choices = names_of<Mode>,
     .example = "history",
     .apply = [](Settings& s, Text value) { s.mode = parse_enum<Mode>(value); }},
    {.key = "load",
     .flag = "--load",
     .value_name = "LOAD",
     .help = "Whether to copy existing rows (initial) and later changes",
     .choices = names_of<Load>,
     .example = "both",
     .apply = [](Settings& s, Text value) { s.load = parse_enum<Load>(value); }},
    {.key = "history.preset",
     .flag = "--preset",
     .value_name = "PRESET",
     .help = "The names of the history columns",
     .choices = names_of<Preset>,
     .example = "varve",
     .apply = [](Settings& s, Text value) { s.preset = parse_enum<Preset>(value); }},
    {.key = "history.suffix",
     .help = "T with the view T_current, or T_history with the view T",
     .choices = names_of<HistorySuffix>,
     .example = "current",
     .apply = [](Settings& s, Text value) { s.suffix = parse_enum<HistorySuffix>(value); }},
    {.key = tables_key,
     .flag = "--table",
     .value_name = "PATTERN",
     .help = "The tables to copy; * matches any text and ? one character",
     .example = R"([{include: "*"}, {exclude: "tmp_*"}, {include: events, mode: log}])",
     .is_list = true,
     .apply = add_table},
    {.key = "exclude",
     .flag = "--exclude",
     .value_name = "PATTERN",
     .help = "Tables to leave out, whatever else chooses them",
     .example = R"([sessions, "*_backup"])",
     .is_list = true,
     .apply = [](Settings& s, Text value) { s.exclude.push_back(value); }},
    {.key = "as_text",
     .help = "Columns to keep in the source's text form, each as TABLE.COLUMN",
     .example = "[orders.total]",
     .is_list = true,
     .apply = add_text_columns},
    {.key = "publication",
     .flag = "--publication",
     .value_name = "NAME",
     .help = "A publication that an administrator made; by default Varve makes its own",
     .example = "analytics",
     .apply = [](Settings& s, Text value) { s.publication = value; }},
    {.key = "interval",
     .flag = "--interval",
     .value_name = "DURATION",
     .help = "The least time between commits while following, as in 30s",
     .example = "30s",
     .apply = [](Settings& s, Text value) { s.interval = parse_duration(value); }},
    {.key = "readers",
     .help = "How many connections the first load reads with",
     .example = "4",
     .apply = [](Settings& s, Text value) { s.readers = parse_count(value, most_readers); }},
    {.key = "batch_size",
     .help = "The most bytes of changes to apply in one step",
     .example = "48MB",
     .apply = [](Settings& s, Text value) { s.batch_size = parse_size(value, 1); }},
    {.key = "memory",
     .help = "The memory that DuckDB may use before it spills to disk",
     .example = "400MB",
     .apply = [](Settings& s, Text value) { s.memory = parse_size(value, 1024); }},
});

}  // namespace

std::string Setting::description() const {
  if (choices.empty()) return std::string(help);
  return std::format("{}: {} (default)", help, choices.front()) + ", " +
         absl::StrJoin(choices.subspan(1), ", ");
}

std::span<const Setting> all_settings() { return settings_table; }

const Setting& find_setting(std::string_view key) {
  const auto lowered = absl::AsciiStrToLower(key);
  const auto* const found =
      std::ranges::find(settings_table, lowered == "destination" ? destination_key : lowered, &Setting::key);
  if (found != settings_table.end()) return *found;

  std::vector<std::string_view> known{"destination", "history"};
  for (const auto& setting : settings_table) known.push_back(setting.key);
  const auto remedy = lowered == "history"
                          ? "It is a section, with the keys preset and suffix. To keep history, "
                            "set mode to history."
                          : suggest(lowered, known);
  throw Error(ErrorKind::usage, "unknown setting " + in_quotes(key), remedy);
}

void assign(Settings& settings, const Setting& setting, const std::string& value) {
  if (value.empty()) throw Error(ErrorKind::usage, std::format("{} has no value", setting.key));
  with_context(setting.key, [&] { setting.apply(settings, value); });
}

}  // namespace varve::config
