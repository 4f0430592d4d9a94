#pragma once

#include <absl/container/flat_hash_map.h>
#include <arrow/type_fwd.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

namespace varve {

// Compares a column's cells by their bytes, so that NaN equals NaN and 0.0 differs from -0.0.
// The array must outlive it.
class ColumnCells {
 public:
  explicit ColumnCells(const arrow::ArrayData& data);

  [[nodiscard]] bool is_null(std::int32_t row) const;
  [[nodiscard]] bool equal(std::int32_t left, std::int32_t right) const;
  [[nodiscard]] std::size_t hash(std::int32_t row) const;
  [[nodiscard]] std::size_t size(std::int32_t row) const;  // In bytes, roughly.

 private:
  [[nodiscard]] std::string_view bytes(std::int32_t row) const;

  std::int64_t offset_;
  const std::uint8_t* validity_ = nullptr;
  const std::uint8_t* bits_ = nullptr;     // Booleans.
  const std::int32_t* offsets_ = nullptr;  // Text, bytes and lists.
  const char* values_ = nullptr;
  std::size_t width_ = 0;
  std::unique_ptr<ColumnCells> elements_;
};

// Numbers rows from 0 so that those equal in some columns get the same number.
class RowGroups {
 public:
  RowGroups(const std::vector<ColumnCells>& cells, const std::vector<int>& columns);

  std::size_t of(std::int32_t row);
  [[nodiscard]] bool same(std::int32_t left, std::int32_t right) const;

 private:
  struct Row {
    std::int32_t index;
    std::uint32_t hash;
  };
  struct RowHash {
    std::size_t operator()(const Row& row) const { return absl::HashOf(row.hash); }
  };
  struct RowEqual {
    std::vector<const ColumnCells*> columns;
    bool operator()(const Row& left, const Row& right) const;
  };

  RowEqual equal_;
  absl::flat_hash_map<Row, std::int32_t, RowHash, RowEqual> groups_;
};

}  // namespace varve
