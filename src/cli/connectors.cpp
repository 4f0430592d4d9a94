#include "cli/connectors.h"

#include <absl/strings/str_replace.h>

#include <utility>

#include "cli/channel/client.h"
#include "cli/shared_file.h"
#include "config/password.h"
#include "destinations/warehouse/dialects/duckdb_dialect.h"
#include "sources/postgres/postgres_source.h"

namespace varve::cli {
namespace {

std::filesystem::path real_path(const std::string& location) {
  auto path = std::filesystem::weakly_canonical(std::filesystem::absolute(location));
  // A link to a file that the first sync has yet to create.
  while (std::filesystem::is_symlink(path)) {
    path = std::filesystem::weakly_canonical(path.parent_path() / std::filesystem::read_symlink(path));
  }
  return path;
}

}  // namespace

std::unique_ptr<Source> open_source(const std::string& location, std::stop_token stop) {
  try {
    return postgres::open_source(location, std::move(stop));
  } catch (const Error& error) {  // A client library quotes the URL that it cannot parse.
    throw Error(error.kind(),
                absl::StrReplaceAll(error.what(), {{location, config::hide_passwords(location)}}),
                error.remedy());
  }
}

WarehouseFile::WarehouseFile(const std::string& location)
    : path_(real_path(location)), dialect_(warehouse::duckdb_dialect()) {}

std::unique_ptr<warehouse::DuckDbDriver> WarehouseFile::writing_driver(const Settings& settings) const {
  return warehouse::duckdb_driver({.path = path_, .memory = settings.memory, .on_held = [path = path_] {
                                     channel::ask_others_to_yield(path);
                                   }});
}

std::unique_ptr<warehouse::Driver> WarehouseFile::reading_driver() const {
  return patient(through_pipelines(path_, warehouse::duckdb_driver({.path = path_, .read_only = true})));
}

}  // namespace varve::cli
