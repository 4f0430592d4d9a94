#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>

#include "destinations/warehouse/driver.h"

namespace varve::warehouse {

struct DuckDbOptions {
  std::filesystem::path path;
  bool read_only = false;
  std::optional<std::size_t> memory;  // In bytes, when writing.
  // Called each time the file turns out to be held by another process; a chance to ask for it.
  std::function<void()> on_held;
};

// DuckDB lets one process at a time open a file. This driver opens it for the first session, and closes it
// soon after the last has ended. While another process has it, `connect` throws a `retry` error that says
// which. Sessions start in the file's catalog, in UTC.
class DuckDbDriver : public Driver {
 public:
  // Closes the file as soon as no session is open, and leaves it alone for long enough that another process
  // can take it.
  virtual void yield() = 0;
};

std::unique_ptr<DuckDbDriver> duckdb_driver(DuckDbOptions options);

}  // namespace varve::warehouse
