#include "fold/cells.h"

#include <arrow/array/data.h>
#include <arrow/util/bit_util.h>

#include <algorithm>

namespace varve {

ColumnCells::ColumnCells(const arrow::ArrayData& data) : offset_(data.offset) {
  if (data.MayHaveNulls()) validity_ = data.buffers[0]->data();
  switch (data.type->id()) {
    case arrow::Type::BOOL:
      bits_ = data.GetValues<std::uint8_t>(1, 0);
      break;
    case arrow::Type::LIST:
      offsets_ = data.GetValues<std::int32_t>(1);
      elements_ = std::make_unique<ColumnCells>(*data.child_data[0]);
      break;
    case arrow::Type::STRING:
    case arrow::Type::BINARY:
      offsets_ = data.GetValues<std::int32_t>(1);
      values_ = data.GetValues<char>(2, 0);
      break;
    default:
      width_ = data.type->byte_width();
      values_ = data.GetValues<char>(1, offset_ * data.type->byte_width());
  }
}

bool ColumnCells::is_null(std::int32_t row) const {
  return validity_ != nullptr && !arrow::bit_util::GetBit(validity_, offset_ + row);
}

std::string_view ColumnCells::bytes(std::int32_t row) const {
  if (offsets_ != nullptr) return {values_ + offsets_[row], values_ + offsets_[row + 1]};
  if (bits_ != nullptr) return arrow::bit_util::GetBit(bits_, offset_ + row) ? "t" : "f";
  return {values_ + (width_ * row), width_};
}

bool ColumnCells::equal(std::int32_t left, std::int32_t right) const {
  if (is_null(left) || is_null(right)) return is_null(left) == is_null(right);
  if (!elements_) return bytes(left) == bytes(right);

  const std::int32_t length = offsets_[left + 1] - offsets_[left];
  if (length != offsets_[right + 1] - offsets_[right]) return false;
  for (std::int32_t index = 0; index < length; ++index) {
    if (!elements_->equal(offsets_[left] + index, offsets_[right] + index)) return false;
  }
  return true;
}

std::size_t ColumnCells::hash(std::int32_t row) const {
  if (is_null(row)) return 0;
  if (!elements_) return absl::HashOf(bytes(row));

  std::size_t combined = 1;
  for (std::int32_t index = offsets_[row]; index < offsets_[row + 1]; ++index) {
    combined = absl::HashOf(combined, elements_->hash(index));
  }
  return combined;
}

std::size_t ColumnCells::size(std::int32_t row) const {
  if (!elements_) return bytes(row).size();
  std::size_t total = 0;
  for (std::int32_t index = offsets_[row]; index < offsets_[row + 1]; ++index)
    total += elements_->size(index);
  return total;
}

bool RowGroups::RowEqual::operator()(const Row& left, const Row& right) const {
  return left.hash == right.hash && std::ranges::all_of(columns, [&](const ColumnCells* cells) {
           return cells->equal(left.index, right.index);
         });
}

RowGroups::RowGroups(const std::vector<ColumnCells>& cells, const std::vector<int>& columns) {
  for (const int column : columns) equal_.columns.push_back(&cells[column]);
  groups_ = decltype(groups_)(0, RowHash(), equal_);
}

std::size_t RowGroups::of(std::int32_t row) {
  std::size_t hash = 0;
  for (const ColumnCells* cells : equal_.columns) hash = (hash * 31) + cells->hash(row);
  const auto next = static_cast<std::int32_t>(groups_.size());
  return groups_.try_emplace({row, static_cast<std::uint32_t>(hash)}, next).first->second;
}

bool RowGroups::same(std::int32_t left, std::int32_t right) const { return equal_({left, 0}, {right, 0}); }

}  // namespace varve
