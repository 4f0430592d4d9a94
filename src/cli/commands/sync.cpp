#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <format>
#include <thread>

#include "cli/channel/server.h"
#include "cli/commands/commands.h"
#include "cli/connectors.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "config/password.h"
#include "core/shell_word.h"
#include "destinations/warehouse/warehouse.h"
#include "pipeline/pipeline.h"

namespace varve::cli {
namespace {

// Must come before any other thread starts, so that all inherit the blocked signals.
std::stop_source stop_on_signal() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::stop_source stop;
  std::thread([signals, stop] {
    int number = 0;
    sigwait(&signals, &number);
    // Stop callbacks can wait for the network, and must not keep a second signal from being heard.
    std::thread([stop] { stop.request_stop(); }).detach();
    sigwait(&signals, &number);
    std::_Exit(128 + number);
  }).detach();
  return stop;
}

std::string drop_command(const config::PipelineArguments& arguments, const Settings& settings) {
  const bool is_all_in_file = arguments.locations.size() == 1 && arguments.assignments.empty();
  if (is_all_in_file) return "varve drop " + shell_word(arguments.locations[0]);
  return std::format("varve drop {} {}{}", shell_word(config::remove_passwords(settings.source)),
                     shell_word(settings.destination),
                     settings.name ? " --name " + shell_word(*settings.name) : "");
}

}  // namespace

void run_sync(const SyncArguments& arguments) {
  const auto settings = config::load_settings(arguments.pipeline);
  if (arguments.follow && settings.load == Load::initial) {
    throw Error(ErrorKind::usage, "--follow has nothing to follow when load is initial",
                "Leave out --follow for a single copy, or use --load both.");
  }
  const auto started = now();
  const auto stop = stop_on_signal();
  const auto source = open_source(settings.source, stop.get_token());
  const auto name = pipeline_name(settings, *source);
  const WarehouseFile file(settings.destination);
  const std::shared_ptr driver = file.writing_driver(settings);
  const auto progress = std::make_shared<Progress>();
  const auto status = [progress, name, address = source->address()] {
    auto live = progress->live();
    live.pipeline = name;
    live.source_address = address;
    live.pid = getpid();
    return live;
  };
  const channel::Server server(file.path(), name, {.driver = driver, .status = status, .stop = stop});

  const auto destination = warehouse::open_warehouse(*driver, file.dialect());
  const auto summary = sync_pipeline({*source, *destination, settings, *progress, stop.get_token()},
                                     {.follow = arguments.follow, .confirmed = arguments.yes});
  progress->erase_line();
  if (!summary.hold.empty()) {
    note(summary.hold,
         "When you are done with this pipeline, run: " + drop_command(arguments.pipeline, settings));
  }
  print(std::format("{} {} {} {}: {}, {} loaded, {} applied.\n", summary.stopped ? "Stopped" : "Synced",
                    printable(name), summary.stopped ? "after" : "in", format_duration(now() - started),
                    format_count(summary.tables, "table"), format_count(summary.rows_loaded, "row"),
                    format_count(summary.changes, "change")));
}

}  // namespace varve::cli
