#include "pipeline/selection.h"

#include <absl/strings/str_replace.h>
#include <fnmatch.h>

#include <algorithm>

namespace varve {

Choices choices_for(Choices stored, const Settings& settings) {
  if (settings.tables) {
    stored.tables = *settings.tables;
  } else if (settings.mode) {
    for (TableRule& rule : stored.tables) rule.mode.reset();
  }
  for (const std::string& pattern : settings.exclude) {
    std::erase_if(stored.tables,
                  [&](const TableRule& rule) { return !rule.include && rule.pattern == pattern; });
    stored.tables.push_back({.pattern = pattern, .include = false});
  }
  for (const std::string& entry : settings.as_text) {
    if (!std::ranges::contains(stored.as_text, entry)) stored.as_text.push_back(entry);
  }
  stored.mode = settings.mode.value_or(stored.mode);
  stored.load = settings.load.value_or(stored.load);
  stored.schema = settings.schema.value_or(stored.schema);
  stored.rename = settings.rename.value_or(stored.rename);
  stored.preset = settings.preset.value_or(stored.preset);
  stored.suffix = settings.suffix.value_or(stored.suffix);
  stored.publication = settings.publication.value_or(stored.publication);
  return stored;
}

bool matches(const std::string& pattern, const TableName& table) {
  const std::string glob = absl::StrReplaceAll(pattern, {{"\\", "\\\\"}, {"[", "\\["}});
  if (fnmatch(glob.c_str(), table.name.c_str(), 0) == 0) return true;
  // Without this test, `p*` would match every table of the schema `public`.
  return pattern.contains('.') && fnmatch(glob.c_str(), table.display().c_str(), 0) == 0;
}

std::optional<Mode> chosen_mode(const Choices& choices, const TableName& table) {
  // Rules that start by leaving tables out start from all of them.
  bool chosen = choices.tables.empty() || !choices.tables.front().include;
  Mode mode = choices.mode;
  for (const TableRule& rule : choices.tables) {
    if (!matches(rule.pattern, table)) continue;
    chosen = rule.include;
    mode = rule.mode.value_or(mode);
  }
  return chosen ? std::optional(mode) : std::nullopt;
}

bool names_column(const std::string& entry, const TableName& table, const Column& column) {
  const std::string suffix = "." + column.source_name;
  return entry == table.name + suffix || entry == table.display() + suffix;
}

bool kept_as_text(const Choices& choices, const TableName& table, const Column& column) {
  return std::ranges::any_of(choices.as_text,
                             [&](const std::string& entry) { return names_column(entry, table, column); }) ||
         std::ranges::any_of(choices.tables, [&](const TableRule& rule) {
           return std::ranges::contains(rule.as_text, column.source_name) && matches(rule.pattern, table);
         });
}

}  // namespace varve
