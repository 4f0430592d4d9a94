#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/config.h"

// The subcommands. Each reports failure by throwing.
namespace varve::cli {

struct SyncArguments {
  config::PipelineArguments pipeline;
  bool follow = false;
  bool yes = false;
};
void run_sync(const SyncArguments& arguments);

void run_check(const config::PipelineArguments& arguments);
void run_stop(const config::PipelineArguments& arguments);
void run_drop(const config::PipelineArguments& arguments, bool yes);
void run_init(const std::vector<std::string>& locations);
void run_status(const std::string& destination, bool as_json);

// What the commands that print rows share.
struct ReadArguments {
  std::string destination;
  std::string format = "table";
  bool raw = false;
};
void run_sql(const ReadArguments& arguments, const std::string& query,
             const std::optional<std::string>& as_of);
void run_log(const ReadArguments& arguments, const std::string& table, const std::vector<std::string>& key);
void run_diff(const ReadArguments& arguments, const std::string& table, const std::string& from,
              const std::optional<std::string>& to);

}  // namespace varve::cli
