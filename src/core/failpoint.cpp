#include "core/failpoint.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <format>
#include <string>
#include <vector>

#include "core/error.h"

namespace varve {

void failpoint(std::string_view name) {
  static const std::vector<std::string> armed = [] {
    const char* setting =
        std::getenv("VARVE_FAILPOINT");  // NOLINT(concurrency-mt-unsafe): nothing sets variables
    return std::vector<std::string>(absl::StrSplit(setting != nullptr ? setting : "", ':'));
  }();
  static std::atomic<int> visits = 0;

  int wanted = 0;
  if (armed.size() != 3 || armed[0] != name || !absl::SimpleAtoi(armed[1], &wanted) || ++visits != wanted)
    return;
  if (armed[2] == "error")
    throw Error(ErrorKind::outcome_unknown, std::format("failpoint {} was reached", name));
  std::raise(armed[2] == "freeze" ? SIGSTOP : SIGKILL);
}

}  // namespace varve
