#pragma once

#include <filesystem>
#include <memory>
#include <stop_token>
#include <string>

#include "core/settings.h"
#include "core/source.h"
#include "destinations/warehouse/dialect.h"
#include "destinations/warehouse/drivers/duckdb_driver.h"

// The one place that maps a location to the code behind it. The locations have passed config's checks.
namespace varve::cli {

std::unique_ptr<Source> open_source(const std::string& location, std::stop_token stop = {});

// A destination's location. Opening one touches nothing.
class WarehouseFile {
 public:
  explicit WarehouseFile(const std::string& location);

  // The same however the location is spelled.
  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] const warehouse::Dialect& dialect() const { return *dialect_; }

  // When it finds the file held, it asks the pipelines of other processes to let go.
  [[nodiscard]] std::unique_ptr<warehouse::DuckDbDriver> writing_driver(const Settings& settings) const;
  // Goes through a running pipeline if there is one, and otherwise opens the file read-only. Waits while it
  // is held.
  [[nodiscard]] std::unique_ptr<warehouse::Driver> reading_driver() const;

 private:
  std::filesystem::path path_;
  std::unique_ptr<warehouse::Dialect> dialect_;
};

}  // namespace varve::cli
