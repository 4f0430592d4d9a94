#include "config/pipeline_file.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <format>
#include <fstream>
#include <optional>
#include <set>
#include <vector>

#include "config/location.h"
#include "config/password.h"
#include "config/setting_table.h"
#include "config/values.h"
#include "config/variables.h"

namespace varve::config {
namespace {

constexpr std::size_t largest_file = 1 << 20;
constexpr auto rule_keys = std::to_array<std::string_view>({"include", "exclude", "mode", "as_text"});

std::string read_text(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text(largest_file + 1, '\0');
  file.read(text.data(), std::ssize(text));
  if (!file && !file.eof()) {
    throw Error(ErrorKind::usage,
                std::format("cannot read the pipeline file {}: {}", in_quotes(path.string()),
                            std::generic_category().message(errno)),
                "Give SOURCE and DEST, or a pipeline file. `varve init` writes one.");
  }
  if (file)
    throw Error(ErrorKind::usage, in_quotes(path.string()) + " is over 1 MB: too large for a pipeline file");
  text.resize(static_cast<std::size_t>(file.gcount()));
  return text;
}

// The parser takes these characters for part of a value, and then complains of something else.
std::optional<Error> invisible_fault(std::string_view line) {
  const auto start = line.find_first_not_of(" \t\r");
  if (start == std::string_view::npos || line[start] == '#') return {};
  if (line.substr(0, start).contains('\t')) {
    return Error(ErrorKind::usage, "the line is indented with a tab", "YAML allows only spaces there.");
  }
  if (line.contains("\u00A0")) {
    return Error(ErrorKind::usage, "the line has a no-break space", "Type an ordinary space in its place.");
  }
  return {};
}

bool is_section(const std::string& key) {
  return std::ranges::any_of(all_settings(), [&](const Setting& s) { return s.key.starts_with(key + "."); });
}

// A list's items, or a lone value as a list of one.
std::vector<YAML::Node> items_of(const YAML::Node& node) {
  if (!node.IsSequence() || node.size() == 0) return {node};
  return {node.begin(), node.end()};
}

std::string text_of(const YAML::Node& node, std::string_view key) {
  if (node.IsScalar()) {
    auto text = expand_variables(node.Scalar());
    if (!text.empty()) return text;
  }
  if (node.size() == 0)
    throw Error(ErrorKind::usage, std::format("{} has no value", key), "Give one, or remove it.");
  throw Error(ErrorKind::usage, std::format("{} takes a single value, not a list or a section", key));
}

class FileReader {
 public:
  FileReader(std::filesystem::path path, FileKeys keys) : path_(std::move(path)), keys_(keys) {}

  Settings read() {
    const auto text = read_text(path_);
    try {
      read_document(text);
    } catch (const YAML::Exception& error) {
      line_ = error.mark.line;
      fail(Error(ErrorKind::usage, "not valid YAML: " + hide_passwords(error.msg),
                 "Write `key: value`, indent with spaces, and put quotes around a value that starts with * "
                 "or has "
                 "braces."),
           text);
    } catch (const Error& error) {
      fail(error, text);
    }
    return std::move(settings_);
  }

 private:
  [[noreturn]] void fail(const Error& error, std::string_view text) const {
    const auto at_line = [&](int index, const Error& fault) {
      return Error(ErrorKind::usage, std::format("{}:{}: {}", path_.string(), index + 1, fault.what()),
                   fault.remedy());
    };
    int index = 0;
    for (const std::string_view line : absl::StrSplit(text, '\n')) {
      if (index > line_ + 1) break;
      if (const auto fault = invisible_fault(line)) throw at_line(index, *fault);
      ++index;
    }
    throw at_line(std::max(line_, 0), error);
  }

  void read_document(const std::string& text) {
    auto documents = YAML::LoadAll(text);
    std::erase_if(documents, [](const YAML::Node& document) { return document.IsNull(); });
    if (documents.size() > 1) {
      line_ = documents[1].Mark().line;
      throw Error(ErrorKind::usage, "a second YAML document starts here", "Keep one pipeline in each file.");
    }
    if (documents.empty() || !documents[0].IsMap()) {
      throw Error(ErrorKind::usage, "this is not a pipeline file",
                  "One has lines such as `source: URL` and `destination: FILE`. `varve init` writes one.");
    }
    read_section(documents[0], "");
  }

  std::string visit_key(const YAML::Node& key) {
    line_ = key.Mark().line;
    return absl::AsciiStrToLower(key.Scalar());
  }

  static void require_first_use(std::set<std::string>& seen, std::string_view key) {
    if (!seen.emplace(key).second) throw Error(ErrorKind::usage, std::format("{} is given twice", key));
  }

  void read_section(const YAML::Node& section, const std::string& prefix) {
    for (const auto& entry : section) {
      const auto key = prefix + visit_key(entry.first);
      if (is_section(key) && (entry.second.IsMap() || entry.second.IsNull())) {
        require_first_use(seen_, key);
        read_section(entry.second, key + ".");
        continue;
      }
      const auto& setting = find_setting(key);
      require_first_use(seen_, setting.key);
      if (keys_ == FileKeys::all || setting.key == destination_key) read_setting(setting, entry.second);
    }
  }

  void read_setting(const Setting& setting, const YAML::Node& value) {
    for (const auto& item : setting.is_list ? items_of(value) : std::vector{value}) {
      if (setting.is_list && !item.IsNull()) line_ = item.Mark().line;
      if (setting.key == tables_key && item.IsMap()) {
        if (!settings_.tables) settings_.tables.emplace();
        settings_.tables->push_back(read_rule(item));
      } else {
        assign(settings_, setting, text_of(item, setting.key));
      }
    }
    if (setting.key == source_key) check_source(settings_.source);
    if (setting.key == destination_key) {
      if (location_kind(settings_.destination) == LocationKind::duckdb) {
        settings_.destination = path_.parent_path() / settings_.destination;
      }
      check_destination(settings_.destination);
    }
  }

  TableRule read_rule(const YAML::Node& node) {
    TableRule rule;
    std::set<std::string> seen;
    for (const auto& entry : node) {
      const auto key = visit_key(entry.first);
      if (!std::ranges::contains(rule_keys, key)) {
        throw Error(ErrorKind::usage, std::format("unknown key {} in a table rule", in_quotes(key)),
                    suggest(key, rule_keys));
      }
      require_first_use(seen, key);
      if (key == "mode") {
        const auto text = text_of(entry.second, key);
        rule.mode = with_context(key, [&] { return parse_enum<Mode>(text); });
      } else if (key == "as_text") {
        for (const auto& column : items_of(entry.second)) rule.as_text.push_back(text_of(column, key));
      } else {
        rule.pattern = text_of(entry.second, key);
        rule.include = key == "include";
      }
    }
    line_ = node.Mark().line;
    if (seen.contains("include") == seen.contains("exclude")) {
      throw Error(ErrorKind::usage, "a table rule needs either include or exclude",
                  "Start each rule with a dash, as in `- include: orders`.");
    }
    if (!rule.include && seen.size() > 1) {
      throw Error(ErrorKind::usage, "a rule that excludes tables cannot have mode or as_text");
    }
    return rule;
  }

  std::filesystem::path path_;
  FileKeys keys_;
  Settings settings_;
  std::set<std::string> seen_;
  int line_ = 0;  // Of what is being read, counting from 0.
};

}  // namespace

Settings read_pipeline_file(const std::filesystem::path& path, FileKeys keys) {
  return FileReader(path, keys).read();
}

}  // namespace varve::config
