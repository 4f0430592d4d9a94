#include "cli/command_line.h"

#include <absl/strings/str_replace.h>

#include <CLI/CLI.hpp>
#include <cstdio>
#include <format>

#include "cli/commands/commands.h"
#include "cli/output.h"
#include "config/password.h"
#include "config/setting_table.h"
#include "config/values.h"
#include "pipeline/pipeline.h"

namespace varve::cli {
namespace {

constexpr int exit_failed = 1;
constexpr int exit_usage = 2;

constexpr const char* examples = R"(Examples:
  varve sync postgres://me@localhost/shop shop.duckdb --mode history --follow
  varve sql shop.duckdb "SELECT * FROM orders" --as-of "2027-01-31 09:00"
  varve log shop.duckdb orders 42

`varve COMMAND --help` describes a command.
Exit codes: 0 done, 1 failed, 2 bad usage or configuration.)";

// Where the parser puts what it finds. One command runs, so the commands share these.
struct Parsed {
  SyncArguments sync;
  ReadArguments read;
  std::string subject;  // The query or the table.
  std::string from;
  std::optional<std::string> time;
  std::vector<std::string> key;
  bool json = false;
};

void add_locations(CLI::App& command, config::PipelineArguments& into, bool required, const char* first_name,
                   const char* first_help) {
  const auto keep = [&into](const std::string& location) { into.locations.push_back(location); };
  command.add_option_function<std::string>(first_name, keep, first_help)->type_name("")->required(required);
  command.add_option_function<std::string>("DEST", keep, "A DuckDB file, as in warehouse.duckdb")
      ->type_name("");
}

CLI::Option* add_assignments(CLI::App& command, std::string_view flag, const std::string& prefix,
                             config::PipelineArguments& into) {
  const auto keep = [&into, prefix](const std::string& value) { into.assignments.push_back(prefix + value); };
  return command.add_option_function<std::string>(std::string(flag), keep)
      ->trigger_on_parse()
      ->group("SETTINGS");
}

CLI::App& add_pipeline_command(CLI::App& app, const char* name, const char* help,
                               config::PipelineArguments& into) {
  auto& command = *app.add_subcommand(name, help);
  add_locations(command, into, true, "SOURCE",
                "A postgres:// URL, or a pipeline file in place of SOURCE and DEST");
  std::string other_keys;
  for (const auto& setting : config::all_settings()) {
    if (setting.flag.empty()) {
      other_keys += std::format("{}{}", other_keys.empty() ? "" : ", ", setting.key);
      continue;
    }
    add_assignments(command, setting.flag, std::format("{}=", setting.key), into)
        ->type_name(std::string(setting.value_name))
        ->description(setting.description() + (setting.is_list ? " (repeatable)" : ""));
  }
  add_assignments(command, "--set", "", into)
      ->type_name("KEY=VALUE")
      ->description("Any key of the pipeline file (repeatable). These have no flag: " + other_keys);
  return command;
}

CLI::App& add_read_command(CLI::App& app, const char* name, const char* help, ReadArguments& into) {
  auto& command = *app.add_subcommand(name, help);
  command.add_option("DEST", into.destination, "A DuckDB file, or a pipeline file")
      ->type_name("")
      ->required();
  return command;
}

void add_format(CLI::App& command, ReadArguments& into) {
  command.add_option("--format", into.format, "table (default), csv or json")->type_name("FORMAT");
  command.add_flag("--raw", into.raw, "In CSV, put no apostrophe before text that looks like a formula");
}

// The parser would take an empty value for none, and `--as-of "$UNSET"` would then give the present.
void add_time(CLI::App& command, const char* flag, const char* help, std::optional<std::string>& into) {
  command.add_option_function<std::string>(
             flag, [&into](const std::string& time) { into = time; }, help)
      ->type_name("TIME");
}

// One positional for each value, because the parser would split the value [a,b] if it were part of a list.
void add_key(CLI::App& command, std::vector<std::string>& into) {
  constexpr int most_key_columns = 32;
  const auto keep = [&into](const std::string& value) { into.push_back(value); };
  command.add_option_function<std::string>("KEY", keep, "A value for each column of the key")->type_name("");
  for (int column = 2; column <= most_key_columns; ++column) {
    command.add_option_function<std::string>(std::format("KEY{}", column), keep)->group("");
  }
  command.usage("varve log [OPTIONS] DEST TABLE KEY...");
}

void add_pipeline_commands(CLI::App& app, SyncArguments& given) {
  auto& sync =
      add_pipeline_command(app, "sync", "Load what is new and catch up with the source", given.pipeline);
  sync.add_flag("--follow", given.follow, "Keep following changes until stopped");
  sync.add_flag("--yes", given.yes, "Allow tables to leave the selection");
  sync.callback([&] { run_sync(given); });

  add_pipeline_command(app, "check", "List every problem that would stop a sync, and change nothing",
                       given.pipeline)
      .callback([&] { run_check(given.pipeline); });
  add_pipeline_command(app, "stop", "End a running sync", given.pipeline).callback([&] {
    run_stop(given.pipeline);
  });

  auto& drop = add_pipeline_command(app, "drop", "Remove what Varve holds on the source; the data stays",
                                    given.pipeline);
  drop.add_flag("--yes", given.yes, "With SOURCE alone: remove what every pipeline holds there");
  drop.callback([&] { run_drop(given.pipeline, given.yes); });

  auto& init = *app.add_subcommand("init", "Write a commented pipeline file, varve.yaml");
  add_locations(init, given.pipeline, false, "SOURCE", "A postgres:// URL");
  init.callback([&] { run_init(given.pipeline.locations); });
}

void add_read_commands(CLI::App& app, Parsed& given) {
  auto& status = add_read_command(app, "status", "Show each pipeline's lag, tables and counts", given.read);
  status.add_flag("--json", given.json, "Print JSON");
  status.callback([&] { run_status(given.read.destination, given.json); });

  auto& sql = add_read_command(app, "sql", "Run a query on the copy, now or as of an instant", given.read);
  sql.add_option("QUERY", given.subject, "One statement that only reads")->type_name("")->required();
  add_time(sql, "--as-of", "Read history tables as they were then; UTC if it has no zone", given.time);
  add_format(sql, given.read);
  sql.callback([&] { run_sql(given.read, given.subject, given.time); });

  constexpr const char* table_help = "Its name in the source or in the destination";
  auto& log = add_read_command(app, "log", "Show one row's versions, and what changed in each", given.read);
  log.add_option("TABLE", given.subject, table_help)->type_name("")->required();
  add_key(log, given.key);
  add_format(log, given.read);
  log.callback([&] { run_log(given.read, given.subject, given.key); });

  auto& diff = add_read_command(app, "diff", "Show what changed in a table between two instants", given.read);
  diff.add_option("TABLE", given.subject, table_help)->type_name("")->required();
  diff.add_option("--from", given.from, "The earlier instant; UTC if it has no zone")
      ->type_name("TIME")
      ->required();
  add_time(diff, "--to", "The later instant; by default the latest state", given.time);
  add_format(diff, given.read);
  diff.callback([&] { run_diff(given.read, given.subject, given.from, given.time); });
}

Error usage_error(const CLI::App& app, const CLI::ParseError& error,
                  const std::vector<std::string>& arguments) {
  const auto chosen = app.get_subcommands();
  if (chosen.empty() && !arguments.empty() && !arguments[0].starts_with('-')) {
    std::vector<std::string_view> names;
    for (const auto* command : app.get_subcommands({})) names.emplace_back(command->get_name());
    return {ErrorKind::usage, "unknown command " + config::in_quotes(arguments[0]),
            config::suggest(arguments[0], names)};
  }
  const auto& command = chosen.empty() ? app : *chosen.front();
  const auto see_help = std::format("See `varve {}--help`.", chosen.empty() ? "" : command.get_name() + " ");
  const auto extras = command.remaining();
  if (extras.empty()) return {ErrorKind::usage, error.what(), see_help};

  // Only the first is named, and no flag's value: what follows an unknown flag may be a password.
  const auto flag =
      std::ranges::find_if(extras, [](const std::string& extra) { return extra.starts_with('-'); });
  if (flag == extras.end())
    return {ErrorKind::usage, "unexpected argument " + config::in_quotes(extras[0]), see_help};
  const auto name = flag->substr(0, flag->starts_with("--") ? flag->find('=') : 2);
  std::vector<std::string> flags;
  for (const auto* option : command.get_options()) {
    if (option->nonpositional()) flags.push_back(option->get_name());
  }
  return {ErrorKind::usage, "unknown flag " + config::in_quotes(name),
          config::suggest(name, std::vector<std::string_view>(flags.begin(), flags.end()))};
}

void parse_and_run(const std::vector<std::string>& arguments) {
  CLI::App app(
      "Varve keeps a copy of a PostgreSQL database in a DuckDB file, with every past version of every row.",
      "varve");
  app.set_version_flag("--version", "varve " VARVE_VERSION);
  app.footer(examples);
  app.get_formatter()->enable_footer_formatting(false);
  app.require_subcommand(1);
  Parsed parsed;
  add_pipeline_commands(app, parsed.sync);
  add_read_commands(app, parsed);
  for (auto* command : app.get_subcommands({})) command->footer("");

  try {
    app.parse(std::vector(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::CallForVersion& version) {
    print(std::format("{}\n", version.what()));
  } catch (const CLI::Success&) {
    print(app.help());
  } catch (const CLI::ParseError& error) {
    if (arguments.empty()) tell(app.help());
    throw usage_error(app, error, arguments);
  }
}

void report(const Error& error, const std::vector<std::string>& arguments) {
  std::fflush(stdout);
  std::string message = error.what();
  for (const auto& argument : arguments) {
    // A query is not a location, and must be quoted as it was typed.
    if (argument.contains("://"))
      absl::StrReplaceAll({{argument, config::hide_passwords(argument)}}, &message);
  }
  tell(format_message("error", message, error.remedy()));
}

}  // namespace

int run(const std::vector<std::string>& arguments) {
  try {
    parse_and_run(arguments);
    flush_output();
    return 0;
  } catch (const PreflightFailed& failure) {
    report(failure, arguments);
    tell(format_findings(failure.problems));
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::stopped) return 0;
    report(error, arguments);
    if (error.kind() == ErrorKind::usage) return exit_usage;
  } catch (const std::exception& error) {
    report(Error(ErrorKind::bug, error.what()), arguments);
  }
  return exit_failed;
}

}  // namespace varve::cli
