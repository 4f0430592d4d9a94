#include "cli/shared_file.h"

#include <chrono>
#include <optional>
#include <thread>
#include <utility>

#include "cli/channel/client.h"
#include "cli/output.h"

namespace varve::cli {
namespace {

using namespace std::chrono_literals;
using warehouse::Driver;
using warehouse::Session;

constexpr auto longest_wait = 30s;
constexpr auto silent_wait = 500ms;  // Pipelines that take turns hold the file for about this long.
constexpr auto pause = 50ms;

class ThroughPipelines final : public Driver {
 public:
  ThroughPipelines(std::filesystem::path file, std::unique_ptr<Driver> direct)
      : file_(std::move(file)), direct_(std::move(direct)) {}

  [[nodiscard]] bool exists() const override { return direct_->exists(); }

  std::unique_ptr<Session> connect() override {
    std::optional<Error> refusal;
    for (auto& pipeline : channel::running_pipelines(file_)) {
      try {
        return std::move(pipeline).open_session();
      } catch (const channel::NoAnswer&) {  // NOLINT(bugprone-empty-catch): the file may be free by now.
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::retry) throw;
        refusal = error;
      }
    }
    if (refusal) throw Error(*refusal);
    if (!exists()) {
      throw Error(ErrorKind::needs_user, file_.string() + " does not exist",
                  "Correct the path, or create the file with `varve sync`.");
    }
    return direct_->connect();
  }

 private:
  std::filesystem::path file_;
  std::unique_ptr<Driver> direct_;
};

class Patient final : public Driver {
 public:
  explicit Patient(std::unique_ptr<Driver> driver) : driver_(std::move(driver)) {}

  [[nodiscard]] bool exists() const override { return driver_->exists(); }

  std::unique_ptr<Session> connect() override {
    const auto start = std::chrono::steady_clock::now();
    for (bool told = false;; std::this_thread::sleep_for(pause)) {
      try {
        return driver_->connect();
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::retry) throw;
        const auto waited = std::chrono::steady_clock::now() - start;
        if (waited > longest_wait) throw Error(ErrorKind::needs_user, error.what(), error.remedy());
        if (waited > silent_wait && !std::exchange(told, true)) {
          tell(format_message("waiting", error.what(),
                              "Trying again for up to " + format_duration(longest_wait) + "."));
        }
      }
    }
  }

 private:
  std::unique_ptr<Driver> driver_;
};

}  // namespace

std::unique_ptr<Driver> through_pipelines(std::filesystem::path file, std::unique_ptr<Driver> direct) {
  return std::make_unique<ThroughPipelines>(std::move(file), std::move(direct));
}

std::unique_ptr<Driver> patient(std::unique_ptr<Driver> driver) {
  return std::make_unique<Patient>(std::move(driver));
}

}  // namespace varve::cli
