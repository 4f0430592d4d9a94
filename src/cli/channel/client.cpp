#include "cli/channel/client.h"

#include <arrow/record_batch.h>

#include <chrono>

#include "cli/channel/encoding.h"
#include "cli/channel/folder.h"
#include "cli/output.h"

namespace varve::cli::channel {
namespace {

using Rows = std::shared_ptr<arrow::RecordBatch>;

// A process that takes longer to give its status is frozen.
constexpr auto status_patience = std::chrono::seconds(3);

std::string ask(const Socket& socket, Tag tag, std::string_view body = {},
                std::optional<std::chrono::milliseconds> patience = {}) {
  socket.send(tag, body);
  auto reply = socket.receive(patience);
  if (reply.tag == Tag::error) throw decode_error(reply.body);
  return std::move(reply.body);
}

// Asks for each batch when it is needed, so a result can be abandoned at any point.
class RemoteRows final : public arrow::RecordBatchReader {
 public:
  RemoteRows(const Socket& socket, std::shared_ptr<arrow::Schema> schema)
      : socket_(socket), schema_(std::move(schema)) {}

  [[nodiscard]] std::shared_ptr<arrow::Schema> schema() const override { return schema_; }

  arrow::Status ReadNext(Rows* batch) override {
    auto body = ask(socket_, Tag::next_rows);
    batch->reset();
    return body.empty() ? arrow::Status::OK() : decode_rows(std::move(body))->ReadNext(batch);
  }

 private:
  const Socket& socket_;
  std::shared_ptr<arrow::Schema> schema_;
};

class RemoteSession final : public warehouse::Session {
 public:
  explicit RemoteSession(Socket socket) : socket_(std::move(socket)) { ask(socket_, Tag::open_session); }

  std::int64_t execute(const std::string& sql) override {
    return std::stoll(ask(socket_, Tag::execute, sql));
  }

  std::shared_ptr<arrow::RecordBatchReader> query(const std::string& sql) override {
    return std::make_shared<RemoteRows>(socket_, decode_rows(ask(socket_, Tag::query, sql))->schema());
  }

  void append(const TableName& /*table*/, const Rows& /*rows*/) override { refuse_rows(); }
  void stage(const std::string& /*name*/, const Rows& /*rows*/) override { refuse_rows(); }
  void append_staged(const std::string& /*name*/, const Rows& /*rows*/) override { refuse_rows(); }

 private:
  [[noreturn]] static void refuse_rows() {
    throw Error(ErrorKind::bug, "rows cannot be loaded through a running pipeline");
  }

  Socket socket_;
};

}  // namespace

LiveStatus RunningPipeline::status() const {
  return decode_status(ask(socket_, Tag::status, {}, status_patience));
}

std::unique_ptr<warehouse::Session> RunningPipeline::open_session() && {
  // Opening the file can rightly take long, so the process first has to show that it is alive.
  ask(socket_, Tag::status, {}, status_patience);
  return std::make_unique<RemoteSession>(std::move(socket_));
}

void RunningPipeline::stop() const {
  try {
    ask(socket_, Tag::stop);
  } catch (const NoAnswer&) {
    return;  // The closed connection is the answer.
  }
}

void RunningPipeline::ask_to_yield() const {
  try {
    socket_.send(Tag::yield);
  } catch (const NoAnswer&) {
    return;  // A process that has ended holds nothing.
  }
}

std::optional<RunningPipeline> running_pipeline(const std::filesystem::path& file,
                                                const std::string& pipeline) {
  const auto folder = Folder::open(file);
  auto socket = folder ? folder->connect(Folder::socket_name(pipeline)) : std::nullopt;
  if (!socket) return {};
  return RunningPipeline(std::move(*socket));
}

std::vector<RunningPipeline> running_pipelines(const std::filesystem::path& file) {
  std::vector<RunningPipeline> found;
  try {
    const auto folder = Folder::open(file);
    if (!folder) return found;
    for (const auto& name : folder->socket_names()) {
      if (auto socket = folder->connect(name)) found.emplace_back(std::move(*socket));
    }
  } catch (const Error&) {
    return found;  // Another user's pipeline lets go of the file when idle.
  }
  return found;
}

std::vector<LiveStatus> live_statuses(const std::filesystem::path& file) {
  std::vector<LiveStatus> statuses;
  for (const auto& pipeline : running_pipelines(file)) {
    try {
      statuses.push_back(pipeline.status());
    } catch (const NoAnswer& silence) {
      note(silence.what());
    }
  }
  return statuses;
}

void ask_others_to_yield(const std::filesystem::path& file) {
  for (const auto& pipeline : running_pipelines(file)) {
    if (pipeline.pid() != getpid()) pipeline.ask_to_yield();
  }
}

}  // namespace varve::cli::channel
