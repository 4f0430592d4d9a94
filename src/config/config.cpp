#include "config/config.h"

#include <absl/strings/str_replace.h>
#include <yaml-cpp/emitter.h>

#include <filesystem>
#include <format>
#include <map>
#include <set>

#include "config/location.h"
#include "config/password.h"
#include "config/pipeline_file.h"
#include "config/setting_table.h"
#include "config/values.h"

namespace varve::config {
namespace {

Settings from_locations(const std::string& source, const std::string& destination) {
  if (location_kind(source) == LocationKind::duckdb && location_kind(destination) == LocationKind::postgres) {
    throw Error(ErrorKind::usage, "the source and the destination are swapped",
                "Give the source's URL first, then the DuckDB file.");
  }
  check_source(source);
  check_destination(destination);
  return {.source = source, .destination = destination};
}

Settings from_file(const std::string& path) {
  const auto kind = location_kind(path);
  if (kind != LocationKind::other) {
    throw Error(ErrorKind::usage,
                kind == LocationKind::duckdb ? "the source is missing" : "the destination is missing",
                "Give both, as in postgres://USER@HOST/DATABASE warehouse.duckdb, or one pipeline file.");
  }
  return read_pipeline_file(path, FileKeys::all);
}

void override_settings(Settings& settings, const std::vector<std::string>& assignments) {
  std::set<std::string_view> seen;
  for (const auto& assignment : assignments) {
    const auto equals = assignment.find('=');
    if (equals == std::string::npos) {
      throw Error(ErrorKind::usage, "--set takes KEY=VALUE, not " + in_quotes(assignment));
    }
    const auto& setting = find_setting(std::string_view(assignment).substr(0, equals));
    const bool first = seen.insert(setting.key).second;
    if (!first && !setting.is_list)
      throw Error(ErrorKind::usage, std::format("{} is given twice", setting.key));
    if (first && setting.key == tables_key) settings.tables.reset();
    assign(settings, setting, assignment.substr(equals + 1));
  }
}

void require_key(const std::string& value, std::string_view key, const std::string& file) {
  if (!value.empty()) return;
  throw Error(ErrorKind::usage, std::format("{} has no {}", file, key),
              std::format("Add a line such as `{}: {}`.", key, find_setting(key).example));
}

std::string yaml_scalar(const std::string& text) {
  YAML::Emitter emitter;
  emitter << text;
  return emitter.c_str();
}

std::string escape_variables(const std::string& text) { return absl::StrReplaceAll(text, {{"${", "$${"}}); }

}  // namespace

Settings load_settings(const PipelineArguments& arguments) {
  const auto& locations = arguments.locations;
  auto settings =
      locations.size() == 2 ? from_locations(locations[0], locations[1]) : from_file(locations.at(0));
  override_settings(settings, arguments.assignments);
  require_key(settings.source, "source", locations[0]);
  require_key(settings.destination, "destination", locations[0]);
  from_locations(settings.source, settings.destination);  // `--set` may have changed them.
  return settings;
}

std::string load_destination(const std::string& argument) {
  const bool is_pipeline_file = argument.ends_with(".yaml") || argument.ends_with(".yml");
  if (!is_pipeline_file) {
    check_destination(argument);
    return argument;
  }
  auto destination = read_pipeline_file(argument, FileKeys::destination).destination;
  require_key(destination, "destination", argument);
  return destination;
}

std::string starter_file(const std::vector<std::string>& locations) {
  std::map<std::string_view, std::string> values;
  for (const auto key : {source_key, destination_key}) values[key] = find_setting(key).example;
  if (!locations.empty()) {
    if (locations.size() != 2) throw Error(ErrorKind::usage, "give both SOURCE and DEST, or neither");
    const auto given = from_locations(locations[0], locations[1]);
    values[source_key] = yaml_scalar(passwords_as_variables(escape_variables(given.source)));
    values[destination_key] = yaml_scalar(escape_variables(given.destination));
  }

  std::string text =
      "# A Varve pipeline. Test it with `varve check varve.yaml`, and run it with `varve sync varve.yaml`.\n"
      "# A value can use environment variables. To use a setting below, remove the # before its key.\n";
  std::string_view open_section;
  for (const auto& setting : all_settings()) {
    const auto dot = setting.key.find('.');
    const auto section = setting.key.substr(0, dot == std::string_view::npos ? 0 : dot);
    if (section.empty() || section != open_section) text += '\n';
    if (!section.empty() && section != open_section) text += std::format("{}:\n", section);
    open_section = section;
    const auto value = values.find(setting.key);
    const bool is_set = value != values.end();
    text +=
        std::format("{0}# {1}.\n{0}{2}{3}: {4}\n", section.empty() ? "" : "  ", setting.description(),
                    is_set ? "" : "#", setting.key.substr(dot + 1), is_set ? value->second : setting.example);
  }
  return text;
}

}  // namespace varve::config
