#include "inspect/status.h"

#include <algorithm>
#include <format>
#include <nlohmann/json.hpp>
#include <span>

#include "cli/commands/commands.h"
#include "cli/output.h"
#include "cli/reading.h"

namespace varve::cli {
namespace {

using Json = nlohmann::ordered_json;

struct Report {
  inspect::PipelineStatus stored;
  std::optional<LiveStatus> live;

  // Unless the pipeline is streaming now, all that is known is how old the copy is.
  [[nodiscard]] std::optional<Duration> lag() const {
    if (live && live->phase == Phase::streaming && live->stream) return live->stream->lag;
    return stored.state.synced_to.transform(
        [](Instant synced) { return std::max(now() - synced, Duration()); });
  }

  [[nodiscard]] std::optional<LoadProgress> load_of(const Table& table) const {
    if (!live || table.state != TableState::loading) return {};
    const auto found = std::ranges::find(live->loads, table.source.name.display(), &LoadProgress::table);
    return found == live->loads.end() ? std::nullopt : std::optional(*found);
  }

  [[nodiscard]] std::optional<inspect::RowCounts> rows_of(const Table& table) const {
    const auto found = stored.rows.find(table.id);
    return found == stored.rows.end() ? std::nullopt : std::optional(found->second);
  }
};

std::vector<Report> read_reports(const std::string& destination) {
  Reading reading(destination);
  reading.add_live_progress();
  std::vector<Report> reports;
  for (auto& status : inspect::read_status(reading.view())) reports.push_back({.stored = std::move(status)});
  for (const auto& live : reading.running()) {
    auto report =
        std::ranges::find(reports, live.pipeline, [](const Report& each) { return each.stored.state.name; });
    if (report == reports.end()) {  // It has committed nothing yet.
      report = reports.insert(
          report, {.stored = {.state = {.name = live.pipeline, .source_address = live.source_address}}});
    }
    report->live = live;
  }
  return reports;
}

Json instant_json(const std::optional<Instant>& instant) {
  return instant ? Json(format_instant(*instant)) : Json();
}
Json text_json(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json table_json(const Report& report, const Table& table) {
  const auto rows = report.rows_of(table);
  Json result{{"table", table.source.name.display()},
              {"target", table.target.display()},
              {"state", name_of(table.state)},
              {"mode", name_of(table.mode)},
              {"rows", rows ? Json(rows->current) : Json()},
              {"loaded", table.counts.loaded},
              {"inserts", table.counts.inserts},
              {"updates", table.counts.updates},
              {"deletes", table.counts.deletes},
              {"truncates", table.counts.truncates},
              {"known_from", instant_json(table.known_from)},
              {"known_until", instant_json(table.known_until)}};
  if (table.mode == Mode::history) result["versions"] = rows ? Json(rows->stored) : Json();
  if (const auto load = report.load_of(table))
    result["load"] = {{"rows", load->rows}, {"fraction", load->fraction}};
  return result;
}

Json pipeline_json(const Report& report) {
  const auto& state = report.stored.state;
  const auto& live = report.live;
  const auto lag = report.lag();
  Json result{{"name", state.name},
              {"id", text_json(state.id)},
              {"source", state.source_address},
              {"running", live.has_value()},
              {"pid", live ? Json(live->pid) : Json()},
              {"phase", live ? Json(name_of(live->phase)) : Json()},
              {"retry_error", live ? text_json(live->retry_error) : Json()},
              {"position", text_json(state.position)},
              {"synced_to", instant_json(state.synced_to)},
              {"lag_seconds", lag ? Json(std::chrono::duration<double>(*lag).count()) : Json()},
              {"bytes_behind", live && live->stream ? Json(live->stream->bytes_behind) : Json()},
              {"log_bytes_held", state.log_bytes_held},
              {"tables", Json::array()},
              {"events", Json::array()}};
  for (const auto& table : state.tables) result["tables"].push_back(table_json(report, table));
  for (const auto& event : report.stored.events) {
    result["events"].push_back({{"at", format_instant(event.at)},
                                {"kind", event.kind},
                                {"table", text_json(event.table)},
                                {"detail", event.detail}});
  }
  return result;
}

std::string overview(const Report& report) {
  const auto& state = report.stored.state;
  const auto& live = report.live;
  auto text = std::format("Pipeline {}: {}\n", printable(state.name),
                          live ? std::format("running (process {}), {}", live->pid, name_of(live->phase))
                               : "not running; figures are as of its last run");
  const auto add = [&](std::string_view label, const std::string& value) {
    if (!value.empty()) text += std::format("  {:<11}{}\n", label, printable(value));
  };
  if (live) add("Last error", live->retry_error);
  add("Source", state.source_address);
  add("Id", state.id);
  if (const auto lag = report.lag(); lag && state.synced_to) {
    add("Synced to", std::format("{} (lag {})", format_instant(*state.synced_to), format_duration(*lag)));
  }
  add("Position", state.position);
  add("Log held", state.position.empty() ? "none" : format_bytes(state.log_bytes_held) + " on the source");
  return text;
}

std::string table_grid(const Report& report) {
  std::vector<GridColumn> columns{{"table"}, {"target"}, {"state"}, {"mode"}};
  for (const auto* heading : {"rows", "versions", "loaded", "inserts", "updates", "deletes", "truncates"}) {
    columns.push_back({heading, true});
  }
  std::vector<std::vector<std::string>> lines;
  for (const auto& table : report.stored.state.tables) {
    const auto rows = report.rows_of(table);
    const auto load = report.load_of(table);
    const auto& counts = table.counts;
    auto& line = lines.emplace_back(std::vector<std::string>{
        table.source.name.display(), table.target.display(),
        load ? std::format("loading {:.0f}%", 100 * load->fraction) : std::string(name_of(table.state)),
        std::string(name_of(table.mode)), rows ? std::to_string(rows->current) : "-",
        rows && table.mode == Mode::history ? std::to_string(rows->stored) : "-"});
    for (const auto count : {load ? load->rows : counts.loaded, counts.inserts, counts.updates,
                             counts.deletes, counts.truncates}) {
      line.push_back(std::to_string(count));
    }
  }
  return format_grid(columns, std::move(lines));
}

std::string event_grid(const std::vector<Event>& events) {
  constexpr std::size_t most = 5;
  std::vector<std::vector<std::string>> lines;
  for (const auto& event : std::span(events).last(std::min(events.size(), most))) {
    lines.push_back({format_instant(event.at), event.kind, event.table, event.detail});
  }
  return format_grid({{"latest events"}, {"kind"}, {"table"}, {"detail"}}, std::move(lines));
}

}  // namespace

void run_status(const std::string& destination, bool as_json) {
  const auto reports = read_reports(destination);
  if (as_json) {
    Json result{{"pipelines", Json::array()}};
    for (const auto& report : reports) result["pipelines"].push_back(pipeline_json(report));
    print(result.dump(2, ' ', false, Json::error_handler_t::replace) + "\n");
    return;
  }
  if (reports.empty()) print("No pipeline has written here.\n");
  for (const auto& report : reports) {
    print((&report == reports.data() ? "" : "\n") + overview(report));
    if (!report.stored.state.tables.empty()) print("\n" + table_grid(report));
    if (!report.stored.events.empty()) print("\n" + event_grid(report.stored.events));
  }
}

}  // namespace varve::cli
