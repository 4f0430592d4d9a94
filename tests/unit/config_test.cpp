#include "config/config.h"

#include <absl/strings/str_replace.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "config/password.h"
#include "config/setting_table.h"
#include "config/values.h"
#include "config/variables.h"

namespace varve::config {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

constexpr const char* locations = "source: postgres://me:s3cret@db/shop\ndestination: w.duckdb\n";

// The message and remedy of the usage error that `step` throws.
template <class Step>
std::string refusal(const Step& step) {
  try {
    step();
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), ErrorKind::usage);
    return std::string(error.what()) + " | " + error.remedy();
  }
  return "accepted";
}

class PipelineFile : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(folder.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(folder); }

  Settings load(const std::string& text, std::vector<std::string> assignments = {}) {
    std::ofstream(folder + "/p.yaml") << text;
    return load_settings({.locations = {folder + "/p.yaml"}, .assignments = std::move(assignments)});
  }

  std::string folder = testing::TempDir() + "varve-config-XXXXXX";
};

TEST_F(PipelineFile, SetsEverySetting) {
  const auto settings = load(R"(
source: postgres://db/shop
destination: {url: w.duckdb, schema: shop, rename: "stg_*"}
name: main
mode: Soft_Delete
load: changes
publication: analytics
interval: 1m30s
readers: 3
batch_size: 2 kB
history: {preset: dbt, suffix: history}
tables:
  - orders
  - exclude: "tmp_*"
  - {include: events, mode: log, as_text: [a, b]}
exclude: sessions
as_text: [orders.total, "a.b, c.d"]
)");
  EXPECT_EQ(settings.source, "postgres://db/shop");
  EXPECT_EQ(settings.destination, folder + "/w.duckdb");
  EXPECT_EQ(settings.schema, "shop");
  EXPECT_EQ(settings.rename, "stg_*");
  EXPECT_EQ(settings.name, "main");
  EXPECT_EQ(settings.mode, Mode::soft_delete);
  EXPECT_EQ(settings.load, Load::changes);
  EXPECT_EQ(settings.publication, "analytics");
  EXPECT_EQ(settings.interval, 90s);
  EXPECT_EQ(settings.readers, 3);
  EXPECT_EQ(settings.batch_size, 2048);
  EXPECT_EQ(settings.preset, Preset::dbt);
  EXPECT_EQ(settings.suffix, HistorySuffix::history);
  EXPECT_THAT(settings.exclude, ElementsAre("sessions"));
  EXPECT_THAT(settings.as_text, ElementsAre("orders.total", "a.b", "c.d"));
  EXPECT_THAT(*settings.tables,
              ElementsAre(testing::FieldsAre("orders", true, std::nullopt, ElementsAre()),
                          testing::FieldsAre("tmp_*", false, std::nullopt, ElementsAre()),
                          testing::FieldsAre("events", true, Mode::log, ElementsAre("a", "b"))));
}

TEST_F(PipelineFile, LeavesUnsetWhatItDoesNotName) {
  const auto settings = load(locations);
  EXPECT_FALSE(settings.mode || settings.load || settings.tables || settings.schema || settings.rename ||
               settings.preset || settings.suffix || settings.publication || settings.name);
}

TEST_F(PipelineFile, GivesWayToTheCommandLine) {
  const auto settings = load(std::string(locations) + "mode: log\ntables: [a]\nexclude: [x]",
                             {"mode=history", "tables=b", "tables=c", "exclude=y"});
  EXPECT_EQ(settings.mode, Mode::history);
  EXPECT_THAT(*settings.tables, ElementsAre(testing::Field(&TableRule::pattern, "b"),
                                            testing::Field(&TableRule::pattern, "c")));
  EXPECT_THAT(settings.exclude, ElementsAre("x", "y"));
}

TEST_F(PipelineFile, FaultsNameTheLineAndNeverThePassword) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"mdoe: history", R"(p.yaml:3: unknown setting "mdoe" | Did you mean "mode"?)"},
      {"preset: dbt", R"(Did you mean "history.preset"?)"},
      {"mode: scd2",
       "p.yaml:3: mode: \"scd2\" is not allowed | Use one of: mirror, history, soft-delete, log."},
      {"mode: log\nMode: log", "p.yaml:4: mode is given twice"},
      {"mode:", "p.yaml:3: mode has no value"},
      {"mode: [log]", "takes a single value"},
      {"mode:\u00A0log", "p.yaml:3: the line has a no-break space"},
      {"history: true", "set mode to history"},
      {"history:\n\tpreset: dbt", "p.yaml:4: the line is indented with a tab"},
      {"tables:\n  - include: *", "p.yaml:4: not valid YAML"},
      {"tables:\n  - a\n  - inclde: b",
       R"(p.yaml:5: unknown key "inclde" in a table rule | Did you mean "include"?)"},
      {"tables: [{include: a, exclude: b}]", "either include or exclude"},
      {"tables: [{exclude: a, mode: log}]", "cannot have mode"},
      {"tables: &loop [*loop]", "takes a single value"},
      {"name: ${VARVE_TEST_NEVER_SET}", "p.yaml:3: the environment variable VARVE_TEST_NEVER_SET is not set"},
      {"interval: 5", "is not a duration"},
      {"batch_size: 0", "from 1B to 1GB"},
      {"batch_size: 17179869185GB", "from 1B to 1GB"},
      {"readers: 0", "from 1 to 64"},
      {"as_text: total", "is not TABLE.COLUMN"},
      {"mode: postgres://me:s3cret@db/shop", "postgres://me:***@db/shop"},
      {"postgres://me:s3cret@db/shop: 1", "unknown setting"},
      {"---\nmode: log", "a second YAML document"},
      {"#" + std::string(1 << 20, 'x'), "over 1 MB"},
  };
  for (const auto& [line, expected] : cases) {
    EXPECT_THAT(refusal([&] { load(locations + line); }),
                AllOf(HasSubstr(expected), Not(HasSubstr("s3cret"))));
  }
}

TEST_F(PipelineFile, ReadsAsWindowsSavesIt) {
  const auto text = absl::StrReplaceAll(std::string(locations) + "mode: history\n", {{"\n", "\r\n"}});
  EXPECT_EQ(load("\xEF\xBB\xBF" + text).mode, Mode::history);
  std::string utf16 = "\xFF\xFE";
  for (const char letter : text) utf16 += {letter, '\0'};
  EXPECT_EQ(load(utf16).mode, Mode::history);
}

// NOLINTBEGIN(concurrency-mt-unsafe): no other thread runs.
TEST_F(PipelineFile, AVariableCannotChangeTheStructure) {
  setenv("VARVE_TEST_VALUE", "x\nmode: log # ${OTHER}", 1);
  const auto settings = load(std::string(locations) + "name: ${VARVE_TEST_VALUE}");
  EXPECT_EQ(settings.name, "x\nmode: log # ${OTHER}");
  EXPECT_EQ(settings.mode, std::nullopt);
}

TEST_F(PipelineFile, TheStarterFileWorksWithEverySettingTurnedOn) {
  setenv("PG_PASSWORD", "p@ss", 1);
  auto text = starter_file({"postgres://me:s3cret@db/shop", folder + "/a: #b.duckdb"});
  EXPECT_EQ(load(text).source, "postgres://me:p%40ss@db/shop");
  EXPECT_EQ(load(text).destination, folder + "/a: #b.duckdb");
  for (const auto& setting : all_settings()) {
    const std::string name(setting.key.substr(setting.key.find('.') + 1));
    absl::StrReplaceAll({{"#" + name + ":", name + ":"}}, &text);
  }
  const auto settings = load(text);
  EXPECT_TRUE(settings.mode && settings.tables && settings.schema && settings.suffix && settings.readers);
}

TEST(Variables, AreEncodedOnlyWhereAUrlNeedsIt) {
  setenv("VARVE_TEST_VALUE", "a@/%#?&b", 1);
  EXPECT_EQ(expand_variables("postgres://me:${VARVE_TEST_VALUE}@db"),
            "postgres://me:a%40%2F%25%23%3F%26b@db");
  EXPECT_EQ(expand_variables("postgres://db/x?password=${VARVE_TEST_VALUE}"),
            "postgres://db/x?password=a%40%2F%25%23%3F%26b");
  EXPECT_EQ(expand_variables("${VARVE_TEST_VALUE} $${X} $1"), "a@/%#?&b ${X} $1");
  setenv("VARVE_TEST_VALUE", "db:5432/shop", 1);
  EXPECT_EQ(expand_variables("postgres://me@${VARVE_TEST_VALUE}"), "postgres://me@db:5432/shop");
}
// NOLINTEND(concurrency-mt-unsafe)

TEST(Passwords, AreHiddenEvenInMistypedLocations) {
  for (const auto* location :
       {"postgres://me:s3cret@db/shop", "postgres://me:a@s3cret@db/shop", "postgres://me:a/s3cret@db/shop",
        "postgres://me:a?b=s3cret@db/shop", "postgres:/me:s3cret@db", "me:s3cret@db",
        "host=db password='a s3cret'", "postgres://db/shop?sslmode=require&password=s3cret",
        "postgres://me:x@db?sslpassword=s3cret", "postgres://db:5432/shop?password=a@s3cret",
        "postgres://db:5432?password=a@s3cret"}) {
    EXPECT_THAT(hide_passwords(location), AllOf(HasSubstr("***"), Not(HasSubstr("s3cret")))) << location;
  }
  EXPECT_EQ(hide_passwords("postgres://db:5432/shop?user=a@b"), "postgres://db:5432/shop?user=a@b");
}

TEST(Passwords, AreRemovedLeavingAUrlThatWorks) {
  EXPECT_EQ(remove_passwords("postgres://me:x@db/shop"), "postgres://me@db/shop");
  EXPECT_EQ(remove_passwords("postgres://db/shop?password=x"), "postgres://db/shop");
  EXPECT_EQ(remove_passwords("postgres://db/shop?password=x&a=1&sslpassword=y&b=2"),
            "postgres://db/shop?a=1&b=2");
}

TEST(Instants, AreReadInEachCommonForm) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"2027-01-31", "2027-01-31 00:00:00.000000Z"},
      {"2027-01-31 14:30", "2027-01-31 14:30:00.000000Z"},
      {"2027-01-31T14:30:05.25Z", "2027-01-31 14:30:05.250000Z"},
      {"2027-01-31 14:30:05.000007+00", "2027-01-31 14:30:05.000007Z"},
      {"2027-01-31 14:30:05.9999999 UTC", "2027-01-31 14:30:05.999999Z"},
      {"2027-01-31T14:30+09:00", "2027-01-31 05:30:00.000000Z"},
      {"2027-01-31 14:30:05 -0530", "2027-01-31 20:00:05.000000Z"},
  };
  for (const auto& [text, expected] : cases) EXPECT_EQ(format_instant(parse_instant(text)), expected) << text;
  for (const auto* text : {"", "yesterday", "01-02-03", "01/02/2027", "2027-02-30", "2027-01-31-09",
                           "2027-01-31 25:00", "2027-01-31 14:30 PST", "infinite-future"}) {
    EXPECT_THAT(refusal([&] { parse_instant(text); }), HasSubstr("is not a time")) << text;
  }
}

}  // namespace
}  // namespace varve::config
