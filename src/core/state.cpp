#include "core/state.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace varve {
namespace {

using nlohmann::json;

template <class Enum>
Enum named(const json& name) {
  return from_name<Enum>(name.get<std::string>()).value();
}

}  // namespace

Table& table_with_id(PipelineState& state, int id) {
  return state.tables.at(std::ranges::find(state.tables, id, &Table::id) - state.tables.begin());
}

bool any_table(const PipelineState& state, TableState wanted) {
  return std::ranges::contains(state.tables, wanted, &Table::state);
}

std::string choices_to_json(const Choices& choices) {
  json rules = json::array();
  for (const TableRule& rule : choices.tables) {
    rules.push_back({{"pattern", rule.pattern}, {"include", rule.include}, {"as_text", rule.as_text}});
    if (rule.mode) rules.back()["mode"] = name_of(*rule.mode);
  }
  return json{{"mode", name_of(choices.mode)},
              {"load", name_of(choices.load)},
              {"tables", rules},
              {"as_text", choices.as_text},
              {"schema", choices.schema},
              {"rename", choices.rename},
              {"preset", name_of(choices.preset)},
              {"suffix", name_of(choices.suffix)},
              {"publication", choices.publication}}
      .dump();
}

Choices choices_from_json(const std::string& text) {
  const json stored = json::parse(text);
  Choices choices{.mode = named<Mode>(stored.at("mode")),
                  .load = named<Load>(stored.at("load")),
                  .as_text = stored.at("as_text"),
                  .schema = stored.at("schema"),
                  .rename = stored.at("rename"),
                  .preset = named<Preset>(stored.at("preset")),
                  .suffix = named<HistorySuffix>(stored.at("suffix")),
                  .publication = stored.at("publication")};
  for (const json& rule : stored.at("tables")) {
    choices.tables.push_back(
        {.pattern = rule.at("pattern"),
         .include = rule.at("include"),
         .mode = rule.contains("mode") ? std::optional(named<Mode>(rule["mode"])) : std::nullopt,
         .as_text = rule.at("as_text")});
  }
  return choices;
}

std::string definition_to_json(const Table& table) {
  json columns = json::array();
  for (const Column& column : table.columns()) {
    columns.push_back({{"id", column.id},
                       {"source_name", column.source_name},
                       {"name", column.name},
                       {"type", type_name(column.type)}});
    if (column.open_decimal) columns.back()["open_decimal"] = true;
  }
  return json{{"columns", columns},
              {"key", table.source.key},
              {"identity", name_of(table.source.identity)},
              {"source_state", table.source.source_state},
              {"current_view", table.current_view},
              {"changes_only", table.changes_only},
              {"preset", name_of(table.preset)}}
      .dump();
}

void read_definition(const std::string& text, Table& table) {
  const json stored = json::parse(text);
  for (const json& column : stored.at("columns")) {
    table.source.columns.push_back({.id = column.at("id"),
                                    .source_name = column.at("source_name"),
                                    .name = column.at("name"),
                                    .type = parse_type_name(column.at("type")).value(),
                                    .open_decimal = column.value("open_decimal", false)});
  }
  stored.at("key").get_to(table.source.key);
  table.source.identity = named<Identity>(stored.at("identity"));
  table.source.source_state = stored.at("source_state");
  table.current_view = stored.at("current_view");
  table.changes_only = stored.at("changes_only");
  table.preset = named<Preset>(stored.at("preset"));
}

}  // namespace varve
