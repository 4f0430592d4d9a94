#include "core/text_form.h"

#include <arrow/array/array_binary.h>
#include <gtest/gtest.h>

#include <initializer_list>
#include <string>

#include "support/values.h"

namespace varve::tests {
namespace {

std::string reprinted(const postgres::SourceType& source, std::string_view value) {
  const Column column = new_column(source);
  return text_form(*read_text(source, column, value), 0, column.type, column.open_decimal);
}

// Each value is written as PostgreSQL prints it.
void expect_reprinted(const postgres::SourceType& source, std::initializer_list<std::string_view> values) {
  for (const std::string_view value : values) EXPECT_EQ(reprinted(source, value), value);
}

TEST(TextForm, FloatsTurnScientificWherePostgresDoes) {
  expect_reprinted({oid::float8},
                   {"0", "-0", "NaN", "Infinity", "-Infinity", "0.1", "-1.5", "100", "0.0001", "1e-05",
                    "123456789012345", "100000000000000", "1e+15", "1.234567890123456e+15", "5e-324",
                    "1.7976931348623157e+308", "0.30000000000000004"});
  expect_reprinted({oid::float4},
                   {"0.1", "123456", "1e+06", "1.234567e+06", "0.00012", "1e-45", "3.4028235e+38"});
}

TEST(TextForm, FloatsAvoidDigitsThatLieHalfwayToANeighbour) {
  EXPECT_EQ(reprinted({oid::float8}, "1e23"), "9.999999999999999e+22");
  EXPECT_EQ(reprinted({oid::float4}, "9e9"), "8.999999e+09");
}

TEST(TextForm, DecimalsKeepTheirScaleUnlessOpen) {
  expect_reprinted(numeric(10, 2), {"0.00", "-0.05", "12345678.90"});
  expect_reprinted(numeric(38, 38), {"0.00000000000000000000000000000000000001"});
  expect_reprinted(numeric(38, 0), {"-99999999999999999999999999999999999999", "100"});
  expect_reprinted({oid::numeric}, {"0", "100", "-1.5", "0.000001"});
}

TEST(TextForm, DatesAndTimesCoverTheWholeCalendar) {
  expect_reprinted({oid::date}, {"1970-01-01", "0001-01-01", "0001-12-31 BC", "4714-11-24 BC",
                                 "5874897-12-31", "infinity", "-infinity"});
  expect_reprinted({oid::time}, {"00:00:00", "24:00:00", "10:20:30.04", "23:59:59.999999"});
  expect_reprinted({oid::timestamp}, {"1969-12-31 23:59:59.999999", "0044-03-15 12:00:00 BC", "-infinity",
                                      "294247-01-10 04:00:54.775806"});
  expect_reprinted({oid::timestamptz}, {"2027-01-02 03:04:00+00", "0044-03-15 12:00:00.5+00 BC", "infinity"});
}

TEST(TextForm, IntervalsSignEachPartAfterANegativeOne) {
  expect_reprinted({oid::interval},
                   {"00:00:00", "1 mon", "30 days", "1 year 2 mons 1 day 04:05:06.7", "-1 days",
                    "1 mon -2 days +00:00:00.000001", "-1 years -2 mons +3 days 04:00:00", "-00:00:01",
                    "2562047:47:16.854775", "-178956970 years -8 mons"});
}

TEST(TextForm, PlainTypesReadAsTheyWereSent) {
  expect_reprinted({oid::boolean}, {"t", "f"});
  expect_reprinted({oid::int2}, {"-32768"});
  expect_reprinted({oid::int4}, {"2147483647"});
  expect_reprinted({oid::int8}, {"-9223372036854775808"});
  expect_reprinted({oid::bytea}, {"\\x", "\\x00ff10"});
  expect_reprinted({oid::uuid}, {"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"});
  expect_reprinted({oid::json}, {R"({"a" : 1.0})"});
}

TEST(TextForm, ListsQuoteJustWhatPostgresQuotes) {
  expect_reprinted(array_of(oid::text), {"{}", "{NULL}", R"({"NULL","null",NULL,""})",
                                         R"({a;b,"a b","a,b","{","\"","\\",é})", "{\"\t\"}"});
  expect_reprinted(array_of(oid::bytea), {R"({"\\x00"})"});
  expect_reprinted(array_of(oid::date), {R"({2027-01-02,"0044-03-15 BC"})"});
  expect_reprinted(array_of(oid::jsonb), {R"({1,"null","{\"a\": 1}"})"});
}

TEST(TextForm, OldValuesOfAColumnThatBecameTextReadLikeNewOnes) {
  const auto expect_both = [](const postgres::SourceType& source, std::string_view sent,
                              std::string_view kept) {
    EXPECT_EQ(reprinted(source, sent), kept);
    const auto as_text = read_text(source, text_column(source), sent);
    EXPECT_EQ(static_cast<const arrow::StringArray&>(*as_text).GetView(0), kept);
  };
  expect_both({oid::numeric}, "1.500", "1.5");
  expect_both(array_of(oid::numeric), "{1.50,NULL,100,0.0}", "{1.5,NULL,100,0}");
  expect_both({oid::money}, "-$1,234.50", "-1234.50");
  expect_both({.oid = oid::money, .money_scale = 0}, "$12.34", "1234");
  expect_both(array_of(oid::money), R"({$0.05,"$1,000.00",NULL})", "{0.05,1000.00,NULL}");
}

}  // namespace
}  // namespace varve::tests
