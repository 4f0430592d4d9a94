#include "sources/postgres/pgoutput.h"

#include <algorithm>
#include <format>
#include <map>
#include <set>

#include "core/remedies.h"
#include "sources/postgres/continuity.h"

namespace varve::postgres {
namespace {

using namespace std::chrono_literals;

constexpr Instant postgres_epoch = std::chrono::sys_days(2000y / 1 / 1);

Error malformed(std::string_view what) { return {ErrorKind::bug, std::format("PostgreSQL sent {}", what)}; }

// Fills `columns`, or says why the table is no longer the one that was loaded.
std::string match(const Followed& followed, char identity, const std::vector<WireColumn>& wire,
                  std::vector<int>& columns) {
  const SourceTable& table = followed.table.source;
  std::vector<int> key;
  std::string_view unknown;
  for (const WireColumn& sent : wire) {
    const auto found = std::ranges::find(table.columns, sent.name, &Column::source_name);
    if (found == table.columns.end()) {
      unknown = sent.name;
      continue;
    }
    const auto index = static_cast<int>(found - table.columns.begin());
    const auto& field = followed.record.fields[index];
    if (sent.type != field.declared_type || sent.modifier != field.declared_modifier)
      return std::format("column {} has a new type", sent.name);
    columns.push_back(index);
    if (sent.in_key) key.push_back(index);
  }
  for (int index = 0; index < std::ssize(table.columns); ++index) {
    if (std::ranges::contains(columns, index)) continue;
    return std::format("column {} was dropped{}", table.columns[index].source_name,
                       unknown.empty() ? "" : std::format(", or renamed to {}", unknown));
  }
  if (!unknown.empty()) return std::format("column {} was added", unknown);
  // With no identity at all, the server allows only inserts.
  const bool identifies = identity == 'f' || key.empty() ||
                          (table.identity == Identity::key && std::ranges::is_permutation(key, table.key));
  return identifies ? "" : "its key or replica identity is no longer the same";
}

void read_tuple(ByteReader& message, const std::vector<int>& columns, std::vector<Cell>& cells) {
  if (message.read<std::uint16_t>() != columns.size())
    throw malformed("a row with the wrong number of columns");
  cells.resize(columns.size());
  for (const int column : columns) {
    const auto kind = static_cast<Cell::Kind>(message.read<char>());
    if (kind == Cell::Kind::binary || kind == Cell::Kind::text) {
      cells[column] = {kind, message.take(message.read<std::uint32_t>())};
    } else if (kind == Cell::Kind::null || kind == Cell::Kind::unchanged) {
      cells[column] = {kind};
    } else {
      throw malformed("a value of an unknown kind");
    }
  }
}

}  // namespace

Decoder::Decoder(const PipelineState& state, Lsn until, BatchBuilder& batches, FindRoot find_root)
    : batches_(batches),
      find_root_(std::move(find_root)),
      until_(until),
      own_publication_(state.choices.publication.empty()) {
  for (const Table& table : state.tables) {
    Followed* followed = table.state == TableState::streaming ? &tables_.emplace_back(table) : nullptr;
    const TableRecord record = record_of(table.source);
    owners_[record.oid] = followed;
    for (const auto& [oid, leaf] : record.leaves) owners_[oid] = followed;
  }
}

bool Decoder::wants_binary() const {
  return std::ranges::all_of(tables_, [](const Followed& followed) {
    return std::ranges::all_of(
        std::views::zip(followed.record.fields, followed.table.columns()),
        [](const auto& column) { return reads_binary(std::get<0>(column).type, std::get<1>(column)); });
  });
}

void Decoder::feed(std::string_view bytes) {
  ByteReader message(bytes);
  switch (const char type = message.read<char>()) {
    case 'B':
      return begin(message);
    case 'C':
      message.take(1 + sizeof(Lsn));
      if (!skipping_) batches_.commit(message.read<Lsn>());
      return;
    case 'R':
      return relation(message);
    case 'I':
      return row_change(Op::insert, message, bytes.size());
    case 'U':
      return row_change(Op::update, message, bytes.size());
    case 'D':
      return row_change(Op::remove, message, bytes.size());
    case 'T':
      return truncate(message);
    // An origin, a type's name, a message, and the abort of a transaction that was never sent: none holds
    // rows.
    case 'O':
    case 'Y':
    case 'M':
    case 'A':
      return;
    default:
      throw malformed(std::format("a message of the unknown type {:#04x}", static_cast<unsigned char>(type)));
  }
}

void Decoder::begin(ByteReader& message) {
  commit_start_ = message.read<Lsn>();
  const Instant time = postgres_epoch + Duration(message.read<std::int64_t>());
  transaction_id_ = message.read<std::uint32_t>();
  // A slot, and so a window, may start before what has been read.
  skipping_ = commit_start_ < batches_.position() || commit_start_ >= until_;
  if (commit_start_ >= until_) batches_.advance(until_);
  if (!skipping_) batches_.begin(commit_start_, time);
}

Followed* Decoder::owner_of(ObjectId oid, const std::vector<WireColumn>& wire) {
  if (const auto known = owners_.find(oid); known != owners_.end()) return known->second;
  const auto partitioned = [](const Followed& followed) { return followed.record.partitioned; };
  if (std::ranges::none_of(tables_, partitioned)) return nullptr;

  const auto root = find_root_(oid, transaction_id_);
  if (!root && own_publication_) {
    // Only a partition of a followed table can have got into Varve's own publication.
    for (const Followed& followed : tables_ | std::views::filter(partitioned)) {
      if (std::vector<int> columns; !match(followed, 'f', wire, columns).empty()) continue;
      throw schema_change(followed.table, "a partition was made, written and dropped again");
    }
  }
  const auto found = root ? owners_.find(*root) : owners_.end();
  Followed* followed = found != owners_.end() ? found->second : nullptr;
  // Any other table may yet be attached.
  if (followed != nullptr) owners_[oid] = followed;
  return followed;
}

void Decoder::relation(ByteReader& message) {
  const auto oid = message.read<ObjectId>();
  message.c_string();  // Its schema and name, which may change; the id does not.
  message.c_string();
  const char identity = message.read<char>();
  std::vector<WireColumn> wire(message.read<std::uint16_t>());
  for (WireColumn& column : wire) {
    column = {(message.read<std::uint8_t>() & 1U) != 0, message.c_string(), message.read<ObjectId>(),
              message.read<std::int32_t>()};
  }
  Layout layout{.followed = owner_of(oid, wire)};
  if (layout.followed != nullptr) {
    layout.fault = match(*layout.followed, identity, wire, layout.columns);
    // It comes after any DDL, and looks the same after a rewrite, or a column dropped and added again.
    if (layout.fault.empty()) batches_.suspect_drift();
  }
  layouts_[oid] = std::move(layout);
}

const Decoder::Layout* Decoder::layout_for_change(ObjectId oid) {
  if (skipping_) return nullptr;
  const auto found = layouts_.find(oid);
  if (found == layouts_.end() || !batches_.in_transaction()) throw malformed("a change out of order");
  const Layout& layout = found->second;
  if (!layout.fault.empty()) throw schema_change(layout.followed->table, layout.fault);
  return layout.followed != nullptr ? &layout : nullptr;
}

void Decoder::row_change(Op op, ByteReader& message, std::size_t bytes) {
  const Layout* layout = layout_for_change(message.read<ObjectId>());
  if (layout == nullptr) return;
  Followed& followed = *layout->followed;
  const SourceTable& table = followed.table.source;

  const char first = message.read<char>();
  const bool has_old = first != 'N';
  if (has_old) read_tuple(message, layout->columns, old_);
  if (op != Op::insert && table.identity == Identity::whole_row && first != 'O') {
    throw schema_change(followed.table, "its key or replica identity is no longer the same");
  }
  if (op == Op::remove) {
    if (!has_old) throw malformed("a delete with no row");
    return batches_.add(followed, {.op = op, .before = followed.rows.append(old_)}, bytes);
  }

  if (has_old) message.take(1);
  read_tuple(message, layout->columns, new_);
  fill_unchanged(followed, has_old);
  Change change{.op = op, .after = followed.rows.append(new_)};
  const auto differs = [&](int column) { return old_[column] != new_[column]; };
  if (has_old && (table.identity == Identity::whole_row || std::ranges::any_of(table.key, differs)))
    change.before = followed.rows.append(old_);
  batches_.add(followed, change, bytes);
}

void Decoder::fill_unchanged(Followed& followed, bool has_old) {
  const SourceTable& table = followed.table.source;
  for (std::int32_t column = 0; column < std::ssize(new_); ++column) {
    if (new_[column].kind != Cell::Kind::unchanged) [[likely]]
      continue;
    // A long value is never NULL, so a NULL in the old row only means that it was not logged.
    if (has_old && (old_[column].kind == Cell::Kind::binary || old_[column].kind == Cell::Kind::text)) {
      new_[column] = old_[column];
    } else if (table.identity == Identity::key && !std::ranges::contains(table.key, column)) {
      followed.pending.unchanged.push_back({followed.rows.size(), column});
    } else {
      throw Error(
          ErrorKind::needs_user,
          std::format("table {}: an update left out the long value in column {}, which identifies the row",
                      table.name.display(), table.columns[column].source_name),
          std::format("Update PostgreSQL to its latest minor release.\n{}", reload_remedy(followed.table)));
    }
  }
}

void Decoder::truncate(ByteReader& message) {
  const auto count = message.read<std::uint32_t>();
  message.take(1);
  std::map<Followed*, std::set<ObjectId>> truncated;
  for (std::uint32_t index = 0; index < count; ++index) {
    const auto oid = message.read<ObjectId>();
    if (const Layout* layout = layout_for_change(oid)) truncated[layout->followed].insert(oid);
  }
  // A partitioned table's truncate comes as one of each partition that it had.
  for (const auto& [followed, oids] : truncated) {
    const auto spared = [&](const auto& entry) {
      const auto& [oid, leaf] = entry;
      const bool existed =
          leaf.seen_at <= commit_start_ || static_cast<std::int32_t>(transaction_id_ - leaf.attached_by) > 0;
      return existed && !oids.contains(oid);
    };
    const auto written_and_spared = [&](const auto& entry) {
      return entry.second.followed == followed && entry.first != followed->record.oid &&
             !oids.contains(entry.first);
    };
    if (!oids.contains(followed->record.oid) && (std::ranges::any_of(followed->record.leaves, spared) ||
                                                 std::ranges::any_of(layouts_, written_and_spared))) {
      throw schema_change(followed->table, "some of its partitions were truncated, and not the others");
    }
    batches_.add(*followed, {.op = Op::truncate}, sizeof(Change));
  }
}

}  // namespace varve::postgres
