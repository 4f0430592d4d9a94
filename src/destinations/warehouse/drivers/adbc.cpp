// Arrow's definitions of the C data interface must come before ADBC's copy of them.
// clang-format off
#include <arrow/c/abi.h>
#include "destinations/warehouse/drivers/adbc.h"
// clang-format on

#include <arrow-adbc/adbc_driver_manager.h>
#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>

#include <algorithm>

#include "core/arrow_result.h"

namespace varve::warehouse::adbc {
namespace {

using Statement = Handle<AdbcStatement, AdbcStatementRelease>;

template <class Function, class... Arguments>
void call(Function function, Arguments... arguments) {
  AdbcError error{};
  const AdbcStatusCode status = function(arguments..., &error);
  const std::string message = error.message != nullptr ? error.message : AdbcStatusCodeMessage(status);
  if (error.release != nullptr) error.release(&error);
  if (status != ADBC_STATUS_OK) throw Error(ErrorKind::needs_user, message);
}

std::int64_t run(AdbcConnection* connection, Statement& statement, const std::string& sql,
                 ArrowArrayStream* result) {
  std::int64_t changed = 0;
  call(AdbcStatementNew, connection, statement.get());
  call(AdbcStatementSetSqlQuery, statement.get(), sql.c_str());
  call(AdbcStatementExecuteQuery, statement.get(), result, &changed);
  return std::max<std::int64_t>(changed, 0);
}

// Keeps a statement for as long as its rows are read.
class Result final : public arrow::RecordBatchReader {
 public:
  Result(AdbcConnection* connection, const std::string& sql) {
    ArrowArrayStream stream{};
    run(connection, statement_, sql, &stream);
    rows_ = must(arrow::ImportRecordBatchReader(&stream));
  }

  [[nodiscard]] std::shared_ptr<arrow::Schema> schema() const override { return rows_->schema(); }
  arrow::Status ReadNext(std::shared_ptr<arrow::RecordBatch>* batch) override {
    return rows_->ReadNext(batch);
  }

 private:
  Statement statement_;
  std::shared_ptr<arrow::RecordBatchReader> rows_;
};

}  // namespace

Database::Database(AdbcDriverInitFunc driver, const Options& options) {
  call(AdbcDatabaseNew, get());
  call(AdbcDriverManagerDatabaseSetInitFunc, get(), driver);
  for (const auto& [key, value] : options) call(AdbcDatabaseSetOption, get(), key.c_str(), value.c_str());
  call(AdbcDatabaseInit, get());
}

Connection::Connection(Database& database) {
  call(AdbcConnectionNew, handle_.get());
  call(AdbcConnectionInit, handle_.get(), database.get());
}

std::int64_t Connection::execute(const std::string& sql) {
  Statement statement;
  return run(handle_.get(), statement, sql, nullptr);
}

std::shared_ptr<arrow::RecordBatchReader> Connection::query(const std::string& sql) {
  return std::make_shared<Result>(handle_.get(), sql);
}

void Connection::cancel() { AdbcConnectionCancel(handle_.get(), nullptr); }

void Connection::ingest(const Options& options, const std::shared_ptr<arrow::RecordBatch>& rows) {
  Statement statement;
  call(AdbcStatementNew, handle_.get(), statement.get());
  for (const auto& [key, value] : options)
    call(AdbcStatementSetOption, statement.get(), key.c_str(), value.c_str());
  ArrowArrayStream stream{};
  must(arrow::ExportRecordBatchReader(must(arrow::RecordBatchReader::Make({rows})), &stream));
  call(AdbcStatementBindStream, statement.get(), &stream);
  call(AdbcStatementExecuteQuery, statement.get(), nullptr, nullptr);
}

}  // namespace varve::warehouse::adbc
