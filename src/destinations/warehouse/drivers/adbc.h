#pragma once

#include <arrow-adbc/adbc.h>
#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

// ADBC's handles, with owners. Failures are thrown with the driver's message.
namespace varve::warehouse::adbc {

using Options = std::vector<std::pair<std::string, std::string>>;

template <class Raw, AdbcStatusCode (*release)(Raw*, AdbcError*)>
class Handle {
 public:
  Handle() = default;
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() {
    AdbcError error{};
    if (raw_.private_data != nullptr) release(&raw_, &error);
    if (error.release != nullptr) error.release(&error);
  }

  Raw* get() { return &raw_; }

 private:
  Raw raw_{};
};

class Database {
 public:
  Database(AdbcDriverInitFunc driver, const Options& options);
  AdbcDatabase* get() { return handle_.get(); }

 private:
  Handle<AdbcDatabase, AdbcDatabaseRelease> handle_;
};

class Connection {
 public:
  explicit Connection(Database& database);

  std::int64_t execute(const std::string& sql);
  // The result must not outlive the connection.
  std::shared_ptr<arrow::RecordBatchReader> query(const std::string& sql);
  void cancel();
  // `options` are ADBC's ingest options: the target and the mode.
  void ingest(const Options& options, const std::shared_ptr<arrow::RecordBatch>& rows);

 private:
  Handle<AdbcConnection, AdbcConnectionRelease> handle_;
};

}  // namespace varve::warehouse::adbc
